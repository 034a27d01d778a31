# Builds for WebAssembly. Runs the runtime's tests in Node, and the library and the page in Chromium.
require_packages chromium
use_python_tools platform
use_emscripten
build_preset release xnngraph_command
scripts/make_web.sh -DXNNGRAPH_BUILD_TESTS=ON
cmake --build build/wasm --target {runtime,golden}_test
# It has no threads, no cache folder, and addresses of 32 bits.
node build/wasm/test/runtime_test.js --gtest_brief=1 \
  --gtest_filter='-Cache.*:Concurrency.*:Threads.*:DynamicFile.*:*Cancel*:Delegate.MemoryFollows*:RealSizes.AGather*'
node build/wasm/test/golden_test.js test/golden/*.xnng
python -m pytest --quiet -p no:cacheprovider test/bindings/web
echo "xnngraph_wasm.wasm is $(wc -c < build/web/xnngraph_wasm.wasm) bytes, and $(gzip -9 < build/web/xnngraph_wasm.wasm | wc -c) in gzip"
