# Compiles and links everything for Apple silicon, and checks what the Swift package is made of. Nothing can run.
require_packages clang-19 llvm-19
use_python_tools zig
build_preset macos-zig xnngraph_command xnngraph_runtime_shared xnngraph_tasks

# The headers, laid out as in the XCFramework, as a module and as C++.
cp -r runtime/include tasks/include "$scratch"
cp bindings/swift/module.modulemap "$scratch/include/xnngraph"
echo '#pragma clang module import XNNGraph
int main(void) { return (int)xnng_generate_options_init().struct_size; }' |
  clang-19 -x c -fsyntax-only -fmodules -fmodules-cache-path="$scratch/modules" -I "$scratch/include" -
echo '#include <xnngraph/text.hpp>' | cmake/toolchains/zig/c++ -x c++ -std=c++20 -I "$scratch/include" -c -o "$scratch/a.o" -

# Of the functions for which Apple wants a reason, we call only those that the privacy manifest covers.
python -c 'import plistlib, sys; plistlib.load(open(sys.argv[1], "rb"))' bindings/swift/PrivacyInfo.xcprivacy
called=$(llvm-nm-19 --undefined-only --just-symbol-name build/macos-zig/lib/libxnngraph{,_tasks}.dylib)
grep -qx _fstat <<< "$called"
grep -q CategoryFileTimestamp bindings/swift/PrivacyInfo.xcprivacy
if grep -xE '_(mach_absolute_time|f?statv?fs|f?getattrlist(at|bulk)?)' <<< "$called"; then
  echo "The privacy manifest does not cover the functions above." >&2
  exit 1
fi
