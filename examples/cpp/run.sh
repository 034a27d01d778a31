#!/usr/bin/env bash
# Classifies a photo with ResNet-50: run.sh PHOTO. The first run installs xnngraph under build/example, builds the
# example against it, and downloads, exports and lowers the model.
photo=$(realpath "${1:?usage: run.sh PHOTO}")
source "$(dirname "$0")/../../scripts/common.sh"
work="$PWD/build/example"

require_packages libstb-dev
install_package "$work/prefix"
cmake -S examples/cpp -B "$work/classify" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$work/prefix"
cmake --build "$work/classify"

if [[ ! -f "$work/resnet50.xnng" ]]; then
  python3 -c 'import torch, transformers' 2> /dev/null || use_python_tools export
  python3 examples/cpp/export.py "$work"
  "$work/prefix/bin/xnngraph" lower "$work/resnet50.pt2" -o "$work/resnet50.xnng"
fi
"$work/classify/classify" "$work/resnet50.xnng" "$work/labels.txt" "$photo"
