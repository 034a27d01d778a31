#!/usr/bin/env bash
# Runs the tests under ASan and UBSan, and those of the runtime that use threads under TSan.
source "$(dirname "$0")/common.sh"
require_packages clang libclang-rt-dev llvm
require_build_tools
cmake --preset release  # For its dependencies.

# Older sanitizers cannot start if the kernel randomizes addresses as widely as newer kernels do.
fixed_addresses=()
if setarch -R true 2> /dev/null; then fixed_addresses=(setarch -R); fi

build_preset asan
# The test left out counts to a template's limits, which takes minutes when instrumented.
GTEST_FILTER=-ChatTemplate.IsBoundedInTimeMemoryAndDepth UBSAN_OPTIONS=print_stacktrace=1 "${fixed_addresses[@]}" \
  ctest --test-dir build/asan --output-on-failure --no-tests=error --parallel "$(getconf _NPROCESSORS_ONLN)"

build_preset tsan runtime_test
TSAN_OPTIONS=halt_on_error=1 "${fixed_addresses[@]}" \
  build/tsan/test/runtime_test --gtest_brief=1 --gtest_filter='Concurrency.*:Cache.WritersMayRace'
