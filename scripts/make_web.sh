#!/usr/bin/env bash
# Makes build/web: the JavaScript library and the example page. Arguments go to CMake.
source "$(dirname "$0")/common.sh"
require_build_tools
command -v tsc > /dev/null || require_packages node-typescript
use_emscripten

emcmake cmake --preset wasm "$@"
cmake --build build/wasm --target xnngraph_wasm
rm -rf build/web
tsc --project bindings/web --outDir build/web
cp build/wasm/bindings/web/xnngraph_wasm.{js,wasm} build/wasm/THIRD_PARTY_NOTICES LICENSE examples/web/* build/web
echo '{"name": "xnngraph", "type": "module", "main": "xnngraph.js"}' > build/web/package.json
echo "Made build/web. To try it: python3 -m http.server --bind 127.0.0.1 --directory build/web"
