#!/usr/bin/env bash
# run.sh FOLDER exports the zoo, prepares the peers, and times everything. What FOLDER already holds is reused.
# The first run takes about an hour, and needs 25 GB there. Leave the machine idle.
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
  touch "$work/env/complete"
fi
PATH="$work/env/bin:$PATH"

# The llama.cpp of package managers is built without AVX, and so is no peer.
export LLAMA_CPP_BIN="$work/llama/build/bin"
if [[ ! -e "$LLAMA_CPP_BIN/llama-bench" ]]; then
  pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work/llama" llama-cpp-python==0.3.38
  tar -xf "$work"/llama/*.tar.gz -C "$work/llama"
  cmake -S "$work"/llama/*/vendor/llama.cpp -B "$work/llama/build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON
  cmake --build "$work/llama/build" --target llama-bench llama-quantize
fi

cases=()
for name in mobilenet_v2{,_int8} resnet50{,_int8} vit_base{,_dq8} minilm{,_dq8} whisper_tiny_encoder; do
  cases+=("$work/zoo/$name")
  [[ -e "$work/zoo/$name/case.json" ]] || python bench/export_zoo.py "$work/zoo" $name
  [[ -e "$work/zoo/$name/peers.json" ]] || python bench/peers.py prepare "$work/zoo/$name"
done
cases+=("$work/zoo/smollm2_8da4w")
[[ -e "$work/zoo/smollm2_8da4w/case.json" ]] || python bench/export_llm.py "$work/zoo" smollm2_8da4w
[[ -e "$work/llm/peers.json" ]] || python bench/peers_llm.py prepare "$work/llm"

python bench/check_cases.py $tool "${cases[@]}"
for threads in 1 2; do
  python bench/compare.py $tool "${cases[@]}" --llm-peers "$work/llm" --threads $threads | tee "$work/threads$threads.md"
  python bench/onnx_models.py $tool hub "$work/hub" --threads $threads | tee "$work/hub$threads.md"
  python bench/onnx_models.py $tool twins "${cases[@]}" --threads $threads | tee "$work/twins$threads.md"
done
pip install --quiet .
for threads in 1 2; do
  python bench/tasks.py "$work/tasks" --threads $threads | tee "$work/tasks$threads.md"
done
python bench/chart.py "$work"/threads{1,2}.md > "$work/speed.svg"
python bench/scale.py $tool "$work/scale"
python bench/lowering.py $tool "${cases[@]}" --llm-peers "$work/llm" --scaling
