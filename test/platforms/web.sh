# Builds for WebAssembly. Runs the runtime's tests in Node, and the library and the page in Chromium.
require_packages chromium
use_python_tools platform
use_emscripten
build_preset release xnngraph_command
scripts/make_web.sh -DXNNGRAPH_BUILD_TESTS=ON
cmake --build build/wasm --target {runtime,golden}_test
ctest --test-dir build/wasm --output-on-failure --no-tests=error -R 'runtime|golden'
python -m pytest --quiet -p no:cacheprovider test/bindings/web
echo "xnngraph_wasm.wasm is $(wc -c < build/web/xnngraph_wasm.wasm) bytes, and $(gzip -9 < build/web/xnngraph_wasm.wasm | wc -c) in gzip"
