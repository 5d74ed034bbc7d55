// swift-tools-version: 6.0
import PackageDescription

#if os(Linux)
    // Linux has no Core ML, so a module of that name hands each call to Pippin's executor.
    let standIns: [Target] = [.target(name: "CoreML", path: "tests/swift/CoreML")]
#else
    let standIns: [Target] = []
#endif

let package = Package(
    name: "Pippin",
    platforms: [.iOS(.v18), .macOS(.v15)],
    products: [.library(name: "Pippin", targets: ["Pippin"])],
    targets: standIns + [
        .target(
            name: "Pippin", dependencies: standIns.map { .target(name: $0.name) }, path: "swift"),
        .testTarget(name: "PippinTests", dependencies: ["Pippin"], path: "tests/swift/PippinTests"),
    ]
)
