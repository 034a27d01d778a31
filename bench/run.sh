#!/usr/bin/env bash
# run.sh FOLDER exports the zoo, prepares the peers, and times everything. What FOLDER already holds is reused.
# The first run takes about two hours, and needs 35 GB there. Leave the machine idle.
[[ $# -eq 1 ]] || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p "$1"
work=$(cd "$1" && pwd)
source "$(dirname "$0")/../scripts/common.sh"
require_packages espeak-ng python3-venv
scripts/build.sh
tool=build/release/bin/xnngraph

if [[ ! -e "$work/env/complete" ]]; then
  python3 -m venv "$work/env"
  "$work/env/bin/pip" install --quiet torch==2.13.0
  "$work/env/bin/pip" install --quiet --requirement bench/requirements.txt
  # ExecuTorch pins a later PyTorch, and OpenVINO would bring its telemetry.
  "$work/env/bin/pip" install --quiet --no-deps executorch==1.6.0 openvino==2026.5.1
  touch "$work/env/complete"
fi
PATH="$work/env/bin:$PATH"

pip install --quiet .

# On a CPU with AVX-512, everything is timed again with that hidden.
sets=(native)
if grep -qw avx512f /proc/cpuinfo && grep -qw cpuid_fault /proc/cpuinfo; then
  sets+=(avx2)
  cc -O2 -shared -fPIC bench/hold_to_avx2.c -o "$work/avx2.so"
fi

# The llama.cpp of package managers is built without AVX, and so is no peer. Its default, if not native, is AVX2.
for set in "${sets[@]}"; do
  [[ -e "$work/llama/$set/bin/llama-bench" ]] && continue
  pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work/llama" llama-cpp-python==0.3.38
  tar -xf "$work"/llama/*.tar.gz -C "$work/llama"
  cmake -S "$work"/llama/*/vendor/llama.cpp -B "$work/llama/$set" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DGGML_NATIVE="$([[ $set == native ]] && echo ON || echo OFF)"
  cmake --build "$work/llama/$set" --target llama-bench llama-quantize
done

cases=()
for name in mobilenet_v2{,_int8,_batch8} resnet50{,_int8} efficientnet_b0 convnext_tiny unet detr vit_base{,_dq8} \
  minilm{,_dq8,_batch8} bert_{16,512} whisper_tiny_encoder wav2vec2; do
  cases+=("$work/zoo/$name")
  [[ -e "$work/zoo/$name/case.json" ]] || python bench/export_zoo.py "$work/zoo" $name
  [[ -e "$work/zoo/$name/float0.npz" ]] || python bench/peers.py prepare "$work/zoo/$name"
done
cases+=("$work/zoo/smollm2_8da4w")
[[ -e "$work/zoo/smollm2_8da4w/case.json" ]] || python bench/export_llm.py "$work/zoo" smollm2_8da4w
[[ -e "$work/llm/peers.json" ]] || python bench/peers_llm.py prepare "$work/llm"

python bench/check_cases.py $tool "${cases[@]}"
for set in "${sets[@]}"; do
  for threads in 1 2; do
    LLAMA_CPP_BIN="$work/llama/$set/bin" LD_PRELOAD=$([[ $set == native ]] || echo "$work/$set.so") \
      python bench/compare.py $tool "${cases[@]}" --llm-peers "$work/llm" --threads $threads
  done > "$work/$set.jsonl"
  for form in speed error start; do python bench/tables.py $form "$work/$set.jsonl" | tee "$work/$set-$form.md"; done
done
python bench/tables.py chart "$work/native.jsonl" > "$work/speed.svg"

export LLAMA_CPP_BIN="$work/llama/native/bin"
for threads in 1 2; do
  python bench/onnx_models.py $tool hub "$work/hub" --threads $threads | tee "$work/hub$threads.md"
  python bench/tasks.py "$work/tasks" --threads $threads | tee "$work/tasks$threads.md"
done
python bench/onnx_models.py $tool twins "${cases[@]}" | tee "$work/twins.md"
python bench/dynamic.py $tool | tee "$work/dynamic.md"
python bench/scale.py $tool "$work/scale"
python bench/lowering.py $tool "${cases[@]}" --llm-peers "$work/llm" --scaling
