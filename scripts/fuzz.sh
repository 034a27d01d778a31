#!/usr/bin/env bash
# Runs one fuzzer under ASan and UBSan: fuzz.sh runtime|exchange|pt2|onnx|text [SECONDS [FOLDER...]]
# Its first inputs come from the models in test/ and in the further folders. A finding is saved in build/fuzz/findings,
# and `build/fuzz/test/fuzz/NAME_fuzzer FILE` repeats it.
source "$(dirname "$0")/common.sh"
name=${1:?which fuzzer: runtime, exchange, pt2, onnx or text?}
seconds=${2:-600}

require_packages clang libclang-rt-dev llvm
build_preset release xnngraph_command
build_preset fuzz "${name}_fuzzer"
python3 test/fuzz/make_seeds.py build/release/bin/xnngraph build/fuzz/corpus test "${@:3}"
mkdir -p build/fuzz/findings
"build/fuzz/test/fuzz/${name}_fuzzer" "build/fuzz/corpus/$name" -max_total_time="$seconds" -max_len=32768 -timeout=60 \
  -rss_limit_mb=4096 -artifact_prefix="build/fuzz/findings/$name-" -print_funcs=0 -print_final_stats=1
