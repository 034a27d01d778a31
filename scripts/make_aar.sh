#!/usr/bin/env bash
# make_aar.sh NDK [ABI...] [-DOPTION...] makes build/xnngraph.aar, with the runtime and the tasks.
# The ABIs are arm64-v8a and x86_64 by default. Options go to CMake.
[[ -f ${1:-}/build/cmake/android.toolchain.cmake ]] || { echo "usage: $0 NDK_FOLDER [ABI...] [-DOPTION...]" >&2; exit 2; }
ANDROID_NDK_HOME=$(cd "$1" && pwd)
export ANDROID_NDK_HOME
source "$(dirname "$0")/common.sh"
require_build_tools
command -v javac > /dev/null || require_packages default-jdk-headless

abis=()
options=(-DXNNGRAPH_INSTALL=OFF)
for argument in "${@:2}"; do
  if [[ $argument == -* ]]; then options+=("$argument"); else abis+=("$argument"); fi
done
[[ ${#abis[@]} -gt 0 ]] || abis=(arm64-v8a x86_64)

stage=build/aar
rm -rf $stage build/xnngraph.aar
mkdir -p $stage/classes/META-INF/xnngraph $stage/contents
for abi in "${abis[@]}"; do
  build=build/android-${abi%-v8a}
  cmake --preset android-arm64 -B "$build" -DANDROID_ABI="$abi" "${options[@]}"
  cmake --build "$build" --target xnngraph_jni
  cmake --install "$build" --component jni --prefix "$stage/contents/jni/$abi" --strip > /dev/null
done

# What is in classes.jar reaches the app, so the licences go there too.
cp LICENSE "$build/THIRD_PARTY_NOTICES" $stage/classes/META-INF/xnngraph
cp LICENSE "$build/THIRD_PARTY_NOTICES" bindings/java/AndroidManifest.xml $stage/contents
cp bindings/java/proguard-rules.pro $stage/contents/proguard.txt
touch $stage/contents/R.txt
javac --release 8 -Xlint:-options -encoding UTF-8 -d $stage/classes bindings/java/src/org/xnngraph/*.java
jar --create --no-manifest --file $stage/contents/classes.jar -C $stage/classes .
jar --create --no-manifest --file build/xnngraph.aar -C $stage/contents .
echo "Made build/xnngraph.aar"
