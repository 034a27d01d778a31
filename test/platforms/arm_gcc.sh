# Builds the runtime for Arm with GCC, as a Raspberry Pi does, and runs the golden files under qemu-user.
require_packages clang-19 crossbuild-essential-arm64 qemu-user
cmake --preset aarch64-clang
cmake --preset aarch64 -DXNNGRAPH_DEPENDENCIES_FROM="$PWD/build/aarch64-clang"
cmake --build build/aarch64 --target golden_test
QEMU_CPU=cortex-a76 ctest --test-dir build/aarch64 --output-on-failure --no-tests=error -R golden
