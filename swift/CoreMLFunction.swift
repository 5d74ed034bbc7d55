// Every call to Core ML is in this file.
import CoreML
import Foundation

/// The processors on which Core ML may run a model.
public enum ComputeUnits: Sendable {
    case all, cpuOnly, cpuAndGPU, cpuAndNeuralEngine

    fileprivate var inCoreML: MLComputeUnits {
        switch self {
        case .all: .all
        case .cpuOnly: .cpuOnly
        case .cpuAndGPU: .cpuAndGPU
        case .cpuAndNeuralEngine: .cpuAndNeuralEngine
        }
    }
}

/// What the functions of one model file keep between calls.
typealias CoreMLState = MLState

/// The `.mlmodelc` of a model file. One that had to be compiled is deleted with this object.
final class CompiledFile: Sendable {
    let url: URL
    private let isTemporary: Bool

    init(_ file: URL) async throws {
        isTemporary = file.pathExtension != "mlmodelc"
        url = isTemporary ? try await MLModel.compileModel(at: file) : file
    }

    deinit {
        if isTemporary { try? FileManager.default.removeItem(at: url) }
    }
}

/// One function of one model file. Core ML wants one caller at a time, so threads take turns.
final class CoreMLFunction: @unchecked Sendable {
    let file: CompiledFile
    /// The default shape of each input. It is empty for one that is no array.
    let inputShapes: [String: [Int]]
    let outputNames: [String]
    let metadata: [String: String]

    private let model: MLModel
    private let turn = NSLock()

    /// Without a name, it is the file's default function.
    init(_ file: CompiledFile, name: String?, computeUnits: ComputeUnits) throws {
        let configuration = MLModelConfiguration()
        configuration.computeUnits = computeUnits.inCoreML
        configuration.functionName = name
        self.file = file
        model = try MLModel(contentsOf: file.url, configuration: configuration)

        let description = model.modelDescription
        inputShapes = description.inputDescriptionsByName.mapValues {
            $0.multiArrayConstraint?.shape.map(\.intValue) ?? []
        }
        outputNames = description.outputDescriptionsByName.keys.sorted()
        metadata = description.metadata[.creatorDefinedKey] as? [String: String] ?? [:]
    }

    var hasState: Bool { !model.modelDescription.stateDescriptionsByName.isEmpty }

    /// Zeros, which serve every function of the file.
    func makeState() -> CoreMLState { turn.withLock { model.makeState() } }

    func predict(_ inputs: [String: Tensor], state: CoreMLState?) throws -> [String: Tensor] {
        var values: [String: Any] = [:]
        for (name, tensor) in inputs {
            values[name] = MLFeatureValue(multiArray: try array(of: tensor, for: name))
        }
        let features = try MLDictionaryFeatureProvider(dictionary: values)
        return try turn.withLock {
            let results =
                if let state, hasState {
                    try model.prediction(from: features, using: state)
                } else {
                    try model.prediction(from: features)
                }
            let outputs = try outputNames.map { ($0, try tensor(named: $0, in: results)) }
            return Dictionary(uniqueKeysWithValues: outputs)
        }
    }

    private func array(of tensor: Tensor, for name: String) throws -> MLMultiArray {
        let input = model.modelDescription.inputDescriptionsByName[name]
        guard let dataType = input?.multiArrayConstraint?.dataType else {
            throw PippinError.unsuitableModel(
                "The input '\(name)' is no array. Vision takes pictures.")
        }
        let array =
            switch tensor.scalars {
            case .floats(let floats):
                MLMultiArray(MLShapedArray<Float>(scalars: floats, shape: tensor.shape))
            case .integers(let integers):
                MLMultiArray(MLShapedArray<Int32>(scalars: integers, shape: tensor.shape))
            }
        if array.dataType == dataType { return array }
        // This converts to fp16 even on Intel Macs, where Swift has no Float16.
        return MLMultiArray(concatenating: [array], axis: 0, dataType: dataType)
    }

    private func tensor(named name: String, in results: any MLFeatureProvider) throws -> Tensor {
        guard let array = results.featureValue(for: name)?.multiArrayValue else {
            throw PippinError.unsuitableModel("The output '\(name)' is no array.")
        }
        let shape = array.shape.map(\.intValue)
        if array.dataType == .int32 {
            return Tensor(integers: MLShapedArray<Int32>(converting: array).scalars, shape: shape)
        }
        return Tensor(floats: MLShapedArray<Float>(converting: array).scalars, shape: shape)
    }
}
