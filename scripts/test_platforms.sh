#!/usr/bin/env bash
# test_platforms.sh [PART...] builds for the other platforms, and runs what can run on x86-64 Debian.
# The parts are macos, windows, web, android, slim, arm_gcc and wheel. From cold, on two cores, all take about an hour.
source "$(dirname "$0")/common.sh"
require_build_tools

parts=("$@")
[[ $# -gt 0 ]] || parts=(macos windows web android slim arm_gcc wheel)
for part in "${parts[@]}"; do
  [[ -f test/platforms/$part.sh ]] || { echo "There is no part $part." >&2; exit 2; }
  echo "== $part"
  scratch=$PWD/build/platforms/$part
  rm -rf "$scratch"
  mkdir -p "$scratch"
  (source "test/platforms/$part.sh")
done
