# Makes the AAR with a compiler for Arm Linux in the NDK's place, and checks what it holds.
require_packages clang-19 crossbuild-essential-arm64 llvm-19 unzip
command -v javac > /dev/null || require_packages default-jdk-headless
cmake --preset aarch64-clang -B build/aarch64-tasks -DXNNGRAPH_BUILD_TASKS=ON -DXNNGRAPH_BUILD_TESTS=OFF

ndk=$PWD/build/stand-in-ndk
mkdir -p "$ndk/build/cmake"
echo "include(\"$PWD/cmake/toolchains/aarch64-linux-clang.cmake\")" > "$ndk/build/cmake/android.toolchain.cmake"
headers=$(dirname "$(realpath "$(command -v javac)")")/../include  # An NDK has its own jni.h.
scripts/make_aar.sh "$ndk" arm64-v8a -DXNNGRAPH_DEPENDENCIES_FROM="$PWD/build/aarch64-tasks" \
  -DJAVA_INCLUDE_PATH="$headers" -DJAVA_INCLUDE_PATH2="$headers/linux"
rm -r build/android-arm64/CMakeCache.txt  # Or a real NDK would be passed over.

unzip -q build/xnngraph.aar -d "$scratch"
rm build/xnngraph.aar
cd "$scratch"
ls AndroidManifest.xml R.txt proguard.txt > /dev/null
unzip -p classes.jar META-INF/xnngraph/THIRD_PARTY_NOTICES > notices
grep -q "==== pcre2:" notices
library=jni/arm64-v8a/libxnngraph_jni.so
grep -q AArch64 < <(llvm-readelf-19 --file-header $library)

# The library exports each native method of the classes, and nothing else.
for class in Native NativeTasks; do
  javap -private -classpath classes.jar org.xnngraph.$class | sed -nE "s/.* native .* (\w+)\(.*/Java_org_xnngraph_${class}_\1/p"
done | sort > declared
llvm-nm-19 --dynamic --defined-only --just-symbol-name $library | sort > exported
grep -q NativeTasks declared
diff declared exported
echo "$library is $(wc -c < $library) bytes"
