#!/usr/bin/env bash
# Cross-builds the runtime for 64-bit Arm, with Clang. Under qemu-user, runs its tests, and replays files lowered on this
# machine.
# Arguments, if any, are one more model to replay: MODEL.pt2 CALL.npz...
source "$(dirname "$0")/common.sh"
require_packages clang-19 crossbuild-essential-arm64 qemu-user
build_preset release xnngraph_command
build_preset aarch64-clang
use_python_tools test

export QEMU_CPU=cortex-a76
ctest --test-dir build/aarch64-clang --output-on-failure --no-tests=error --parallel "$(getconf _NPROCESSORS_ONLN)"
# XNNPACK has other kernels for other cores, and this one runs our loops for dot products and bfloat16 too.
for cpu in cortex-a53 max,sve=off; do
  QEMU_CPU=$cpu qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64-clang/test/runtime_test --gtest_brief=1 \
    --gtest_filter='Accuracy.*'
done

scratch=build/aarch64-clang/calls
rm -rf $scratch
digits_calls=(examples/digits/{digits.pt2,samples.npz})
write_raw_calls $scratch/decoder "${decoder_calls[@]}"
write_raw_calls $scratch/float "${digits_calls[@]}"
for scheme in int8 dynamic-int8 8da4w; do
  write_raw_calls $scratch/$scheme "${digits_calls[@]}" --quantize $scheme
done
if [[ $# -gt 0 ]]; then write_raw_calls $scratch/given "$@"; fi

# qemu's log names each function that it translates, which shows the kernels that really ran.
for cpu in cortex-a53 cortex-a76 max,sve=off; do
  for folder in $scratch/*/; do
    echo -n "$cpu: "
    qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu $cpu -d in_asm -D "$folder/${cpu%,*}.log" \
      build/aarch64-clang/test/replay "$folder"
  done
done

# expect_kernel yes|no LOG PATTERN
expect_kernel() {
  local kernel ran=no
  kernel=$(grep -m1 -oE "$3\w*" "$scratch/$2.log") && ran=yes
  echo "$2 ran $3: $ran $kernel"
  [[ $ran == "$1" ]]
}
for cpu in cortex-a53 cortex-a76; do
  expect_kernel yes float/$cpu 'xnn_f32_i?gemm\w*neon'
  expect_kernel yes decoder/$cpu 'runtime[0-9]+N_NEON'
done
expect_kernel yes int8/cortex-a76 'xnn_qs8\w*neondot'
expect_kernel yes dynamic-int8/cortex-a76 'xnn_qd8\w*neondot'
expect_kernel yes int8/max 'xnn_qs8\w*neoni8mm'
expect_kernel yes dynamic-int8/max 'xnn_qd8\w*neoni8mm'
expect_kernel no int8/cortex-a53 'neondot'
