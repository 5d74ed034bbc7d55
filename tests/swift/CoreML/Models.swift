// A stand-in for Core ML's models, with only the members that the package calls.
import Foundation

public enum MLComputeUnits: Sendable {
    case cpuOnly, cpuAndGPU, all, cpuAndNeuralEngine
}

public final class MLModelConfiguration {
    public var computeUnits = MLComputeUnits.all
    public var functionName: String?

    public init() {}
}

public enum MLModelMetadataKey: Sendable {
    case creatorDefinedKey
}

public final class MLMultiArrayConstraint: Decodable {
    public let dataType: MLMultiArrayDataType
    let sizes: [Int]

    public var shape: [NSNumber] { sizes.map { NSNumber(value: $0) } }
}

public final class MLFeatureDescription: Decodable {
    public let multiArrayConstraint: MLMultiArrayConstraint?
}

public final class MLModelDescription: Decodable {
    public let inputDescriptionsByName: [String: MLFeatureDescription]
    public let outputDescriptionsByName: [String: MLFeatureDescription]
    public let stateDescriptionsByName: [String: MLFeatureDescription]
    let userDefined: [String: String]

    public var metadata: [MLModelMetadataKey: Any] { [.creatorDefinedKey: userDefined] }
}

public final class MLState: Sendable {
    let id = UUID().uuidString

    deinit {
        let _: Bool? = try? Executor.ask(Request(call: "release", state: id))
    }
}

public final class MLModel {
    public let modelDescription: MLModelDescription
    private let path: String
    private let function: String?

    public static func compileModel(at url: URL) async throws -> URL {
        URL(fileURLWithPath: try Executor.ask(Request(call: "compile", path: url.path)))
    }

    public init(contentsOf url: URL, configuration: MLModelConfiguration) throws {
        path = url.path
        function = configuration.functionName
        modelDescription = try Executor.ask(
            Request(call: "describe", path: path, function: function))
    }

    public func makeState() -> MLState { MLState() }

    public func prediction(from input: any MLFeatureProvider) throws -> any MLFeatureProvider {
        try predict(input, state: nil)
    }

    public func prediction(
        from input: any MLFeatureProvider, using state: MLState
    ) throws -> any MLFeatureProvider {
        try predict(input, state: state)
    }

    private func predict(_ input: any MLFeatureProvider, state: MLState?) throws
        -> any MLFeatureProvider
    {
        var arrays: [String: MLMultiArray] = [:]
        for name in input.featureNames {
            arrays[name] = input.featureValue(for: name)?.multiArrayValue
        }
        let outputs: [String: MLMultiArray] = try Executor.ask(
            Request(
                call: "predict", path: path, function: function, state: state?.id, inputs: arrays))
        return try MLDictionaryFeatureProvider(dictionary: outputs.mapValues(MLFeatureValue.init))
    }
}
