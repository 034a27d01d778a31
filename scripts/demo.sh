#!/usr/bin/env bash
# Builds the command, lowers a small digit classifier, and prints its predictions and its latency.
source "$(dirname "$0")/common.sh"
scripts/build.sh

show() {
  printf '\n$ xnngraph %s\n' "$*"
  build/release/bin/xnngraph "$@"
}

mkdir -p build/demo
show lower examples/digits/digits.pt2 -o build/demo/digits.xnng
printf '\nThe rows are ten handwritten digits that training never saw, from 0 to 9. Each shows the likeliest two.\n'
show run build/demo/digits.xnng examples/digits/samples.npz -o build/demo --top 2
show bench build/demo/digits.xnng examples/digits/samples.npz --seconds 1
