// A stand-in for Core ML's arrays and features, with only the members that the package calls.
import Foundation

public enum MLMultiArrayDataType: String, Codable, Sendable {
    case float16, float32, double, int32
}

public protocol MLShapedArrayScalar: BitwiseCopyable {
    static var multiArrayDataType: MLMultiArrayDataType { get }
    init(_ value: Double)
    var asDouble: Double { get }
}

extension Float: MLShapedArrayScalar {
    public static var multiArrayDataType: MLMultiArrayDataType { .float32 }
    public var asDouble: Double { Double(self) }
}

extension Int32: MLShapedArrayScalar {
    public static var multiArrayDataType: MLMultiArrayDataType { .int32 }
    public var asDouble: Double { Double(self) }
}

public struct MLShapedArray<Scalar: MLShapedArrayScalar> {
    public let scalars: [Scalar]
    public let shape: [Int]

    public init(scalars: [Scalar], shape: [Int]) {
        self.scalars = scalars
        self.shape = shape
    }

    public init(converting array: MLMultiArray) {
        scalars = array.doubles.withUnsafeBytes { $0.bindMemory(to: Double.self).map(Scalar.init) }
        shape = array.sizes
    }
}

public final class MLMultiArray: Codable {
    public let dataType: MLMultiArrayDataType
    let sizes: [Int]
    /// Doubles hold every type exactly. The executor rounds them to `dataType`.
    let doubles: Data

    public var shape: [NSNumber] { sizes.map { NSNumber(value: $0) } }

    public init<Scalar>(_ array: MLShapedArray<Scalar>) {
        dataType = Scalar.multiArrayDataType
        sizes = array.shape
        doubles = array.scalars.map(\.asDouble).withUnsafeBytes { Data($0) }
    }

    public init(concatenating arrays: [MLMultiArray], axis: Int, dataType: MLMultiArrayDataType) {
        precondition(arrays.count == 1, "The stand-in only converts")
        self.dataType = dataType
        sizes = arrays[0].sizes
        doubles = arrays[0].doubles
    }
}

public final class MLFeatureValue {
    public let multiArrayValue: MLMultiArray?

    public init(multiArray: MLMultiArray) {
        multiArrayValue = multiArray
    }
}

public protocol MLFeatureProvider {
    var featureNames: Set<String> { get }
    func featureValue(for name: String) -> MLFeatureValue?
}

public final class MLDictionaryFeatureProvider: MLFeatureProvider {
    private let values: [String: MLFeatureValue]

    public init(dictionary: [String: Any]) throws {
        guard let values = dictionary as? [String: MLFeatureValue] else {
            throw StandInError(description: "The stand-in takes only feature values")
        }
        self.values = values
    }

    public var featureNames: Set<String> { Set(values.keys) }
    public func featureValue(for name: String) -> MLFeatureValue? { values[name] }
}
