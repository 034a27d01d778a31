#!/usr/bin/env bash
# Under qemu-user, runs the runtime's tests of accuracy and the golden files on x86 CPUs that lack AVX2, or AVX too.
source "$(dirname "$0")/common.sh"
[[ $(uname -m) == x86_64 ]] || exit 0
require_packages qemu-user
build_preset release runtime_test golden_test

for cpu in Penryn SandyBridge,-x2apic,-tsc-deadline; do
  echo "$cpu"
  qemu-x86_64 -cpu $cpu build/release/test/runtime_test --gtest_brief=1 --gtest_filter='Accuracy.*:Delegate.*'
  qemu-x86_64 -cpu $cpu build/release/test/golden_test test/golden/*.xnng
done
