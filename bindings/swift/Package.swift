// swift-tools-version:5.9
import PackageDescription

let package = Package(
  name: "XNNGraph",
  platforms: [.iOS(.v15), .macOS("13.3")],
  products: [.library(name: "XNNGraph", targets: ["XNNGraph", "XNNGraphResources"])],
  targets: [
    .binaryTarget(name: "XNNGraph", path: "XNNGraph.xcframework"),
    // A static library cannot carry the privacy manifest and the licences into an app.
    .target(
      name: "XNNGraphResources",
      resources: [.copy("PrivacyInfo.xcprivacy"), .copy("LICENSE"), .copy("THIRD_PARTY_NOTICES")],
      linkerSettings: [.linkedLibrary("c++")]),
  ]
)
