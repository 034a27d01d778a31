#!/usr/bin/env bash
# Installs the release build, checks the shared runtime's size and exports, and builds programs against the package.
# With --subdirectory, also builds them with add_subdirectory, which compiles the runtime again.
source "$(dirname "$0")/common.sh"
require_build_tools
require_packages libstb-dev
use_python_tools test

scratch="$PWD/build/package"
rm -rf "$scratch"
install_package "$scratch/prefix"

library=$(find "$scratch/prefix" -name libxnngraph.so)
bytes=$(wc -c < "$library")
most_bytes=3000000
echo "libxnngraph.so is $bytes bytes stripped; the limit is $most_bytes"
[[ $bytes -le $most_bytes ]]
if nm --dynamic --defined-only "$library" | grep -v ' xnng_'; then
  echo "libxnngraph.so exports the symbols above, which are not of the C API" >&2
  exit 1
fi

# build_project SOURCE NAME [CMAKE ARGUMENT...]
build_project() {
  cmake -S "$1" -B "$scratch/$2" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DCMAKE_PREFIX_PATH="$scratch/prefix" --log-level=WARNING "${@:3}"
  cmake --build "$scratch/$2"
}

write_raw_calls "$scratch/calls" "${decoder_calls[@]}"
build_project examples/cpp example
[[ -n $(echo Hello | "$scratch/example/chat" test/tasks/generation/fixtures/float.xnng) ]]
build_project test/package installed -DCALLS="$scratch/calls"
ctest --test-dir "$scratch/installed" --output-on-failure --no-tests=error
if [[ "${1:-}" == --subdirectory ]]; then
  build_project test/package subdirectory -DCALLS="$scratch/calls" -DAS_SUBDIRECTORY=ON
  ctest --test-dir "$scratch/subdirectory" --output-on-failure --no-tests=error
fi
