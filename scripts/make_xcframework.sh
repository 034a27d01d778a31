#!/usr/bin/env bash
# On a Mac with Xcode, makes the Swift package build/XNNGraph: the runtime and the tasks for iOS, its simulator and macOS.
source "$(dirname "$0")/common.sh"
command -v xcodebuild > /dev/null || { echo "This needs a Mac with Xcode." >&2; exit 1; }

package=build/XNNGraph
slices=()
for preset in ios ios-simulator macos; do
  stage=build/$preset/stage
  build_preset $preset
  rm -rf $stage
  cmake --install build/$preset --prefix $stage > /dev/null
  xcrun libtool -static -o $stage/libXNNGraph.a $stage/lib/libxnngraph{,_tasks}.a
  cp bindings/swift/module.modulemap $stage/include/xnngraph
  # The headers include each other as <xnngraph/...>, so they keep their folder.
  slices+=(-library $stage/libXNNGraph.a -headers $stage/include)
done

rm -rf $package
resources=$package/Sources/XNNGraphResources
mkdir -p $resources
xcodebuild -create-xcframework "${slices[@]}" -output $package/XNNGraph.xcframework
cp bindings/swift/Package.swift $package
cp bindings/swift/PrivacyInfo.xcprivacy LICENSE build/ios/THIRD_PARTY_NOTICES $resources
echo "// A target needs a source file." > $resources/Empty.swift
echo "Made $package"
