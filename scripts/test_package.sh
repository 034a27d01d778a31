#!/usr/bin/env bash
# Installs the release build, checks the shared runtime's size and exports, and builds programs against the package.
# With --subdirectory, also builds them with add_subdirectory, which compiles the runtime again.
source "$(dirname "$0")/common.sh"
require_build_tools
require_packages libstb-dev pkg-config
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
for name in xnnpack pcre2 xgrammar; do grep -q "==== $name:" "$scratch"/prefix/share/doc/xnngraph/THIRD_PARTY_NOTICES; done

# With pkg-config, and with the whole of another XNNPACK in the same program.
export PKG_CONFIG_PATH=${library%/*}/pkgconfig
other=$(< build/release/prefixes/xnnpack)/lib
read -r -a flags < <(pkg-config --static --cflags --libs xnngraph_tasks)
cc test/package/replay.c -o "$scratch/beside" -Wl,-u,xnng_generator_create \
  -Wl,--whole-archive "$other"/lib{XNNPACK,microkernels-prod,cpuinfo,pthreadpool}.a -Wl,--no-whole-archive -static "${flags[@]}" \
  2> >(grep -v "in statically linked\|in function" >&2)
"$scratch/beside" "$scratch/calls"

# A parent project's XNNPACK is taken only if it has the API that we use.
configure_beside() {
  cmake -S test/package -B "$scratch/parent" -G Ninja -DAS_SUBDIRECTORY=ON -DOWN_XNNPACK="$1" --fresh 2>&1
}
mkdir "$scratch/old"
cp "$other"/../include/{cpuinfo,pthreadpool,xnnpack}.h "$scratch/old"
configure_beside "$scratch/old" > /dev/null
sed -i 's/xnn_define_unary/xnn_define_abs_and_kin/' "$scratch/old/xnnpack.h"
grep -q "does not have the API" < <(configure_beside "$scratch/old")

# A source from git is the pinned commit, or nothing.
upstream() { git -C "$scratch/upstream" -c user.name=test -c user.email=test@localhost "$@"; }
fetch() { cmake -DREPOSITORY="$scratch/upstream" -DREVISION="$1" -DDESTINATION="$scratch/$1" -P test/package/git_source.cmake; }
git init --quiet "$scratch/upstream"
for version in pinned later; do
  echo $version > "$scratch/upstream/file"
  upstream add file
  upstream commit --quiet --no-gpg-sign --message $version
done
pinned=$(upstream rev-parse HEAD~)
fetch "$pinned"
[[ $(< "$scratch/$pinned/file") == pinned ]]
grep -q "Cannot obtain example" < <(fetch "$(tr 0-9a-f 1-9a-f0 <<< "$pinned")" 2>&1)

if [[ "${1:-}" == --subdirectory ]]; then
  build_project test/package subdirectory -DCALLS="$scratch/calls" -DAS_SUBDIRECTORY=ON
  ctest --test-dir "$scratch/subdirectory" --output-on-failure --no-tests=error
fi
