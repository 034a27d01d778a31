# Builds the runtime for Arm and for one int8 network, and runs it under qemu-user.
# SLIM_MODEL may name another .pt2 and its .npz calls.
require_packages clang-19 crossbuild-essential-arm64 qemu-user
use_python_tools test
build_preset release xnngraph_command
read -r -a model <<< "${SLIM_MODEL:-examples/digits/digits.pt2 examples/digits/samples.npz --quantize int8}"
write_raw_calls "$scratch/calls" "${model[@]}"
write_raw_calls "$scratch/other" "${decoder_calls[@]}"

cmake --preset aarch64-clang -B build/aarch64-slim -DXNNGRAPH_BUILD_TESTS=OFF -DXNNGRAPH_ONLY_FOR="$scratch/calls/model.xnng"
cmake --build build/aarch64-slim
cmake --install build/aarch64-slim --prefix "$scratch" --strip > /dev/null
bytes=$(wc -c < "$scratch/lib/libxnngraph.so")
echo "libxnngraph.so is $bytes bytes stripped; the limit is 1000000"
[[ $bytes -lt 1000000 ]]

aarch64-linux-gnu-gcc test/package/replay.c -I "$scratch/include" -L "$scratch/lib" -lxnngraph -o "$scratch/replay"
replay() { qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH="$scratch/lib" -cpu "$1" "$scratch/replay" "$scratch/$2"; }
for cpu in cortex-a53 cortex-a76 max,sve=off; do replay $cpu calls; done
grep -q "built with XNNGRAPH_ONLY_FOR for other files, and lacks: .*Scatter" < <(replay cortex-a76 other 2>&1)
