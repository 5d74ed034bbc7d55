import Foundation

/// A Core ML model that Pippin converted, with all its functions and all its parts.
///
/// It keeps nothing between calls, so any number of tasks, ``Session``s and ``Conversation``s can
/// share one.
public struct Model: Sendable {
    let functions: [Function]
    let manifest: Manifest

    /// Loads a `.mlpackage`, which it compiles first, or a compiled `.mlmodelc`.
    ///
    /// For a model in parts, `url` is the first. The others lie beside it, in the same form.
    public init(contentsOf url: URL, computeUnits: ComputeUnits = .all) async throws {
        let first = try await Part(url, computeUnits: computeUnits)
        var parts = [first]
        for name in first.manifest.parts ?? [] {
            try Task.checkCancellation()
            let file = Self.file(ofPart: name, beside: url)
            parts.append(try await Part(file, computeUnits: computeUnits))
        }
        manifest = first.manifest
        functions = try manifest.functions.map { described in
            var function = Function(name: described.name, source: described.source ?? "")
            for part in parts { try part.append(to: &function) }
            return function
        }
    }

    /// Copies the compiled model to `url`, a new `.mlmodelc`, and any further parts beside it.
    /// Loading that takes no compilation.
    public func saveCompiled(to url: URL) throws {
        guard url.pathExtension == "mlmodelc" else {
            throw PippinError.badInput("The name of a compiled model ends in .mlmodelc.")
        }
        let destinations = [url] + (manifest.parts ?? []).map { Self.file(ofPart: $0, beside: url) }
        // The first part comes last, so that a model that is there is whole.
        for (part, destination) in zip(functions[0].parts, destinations).reversed() {
            try FileManager.default.copyItem(at: part.file.url, to: destination)
        }
    }

    /// The default shape of an input in each function that takes it.
    public func shapes(of input: String) -> [[Int]] {
        functions.compactMap { $0.inputShapes[input] }
    }

    /// Runs the function that takes inputs of these shapes. Any state starts as zeros.
    ///
    /// - Parameter function: The name of a function, or of the source from which several were made,
    ///   such as `encoder`. By default it is the model's first source.
    public func predict(
        _ inputs: [String: Tensor], function: String? = nil
    ) throws -> [String: Tensor] {
        try variants(of: function).function(for: inputs).predict(inputs, state: makeState())
    }

    func variants(of name: String?) throws -> [Function] {
        if let named = functions.first(where: { $0.name == name }) { return [named] }
        let variants = functions.filter { $0.source == name ?? functions[0].source }
        guard !variants.isEmpty else {
            throw PippinError.badInput(
                "The model has no function '\(name ?? "")'. It has \(functions.map(\.name)).")
        }
        return variants
    }

    /// All the functions that keep any state declare the same, so one state serves them all.
    func makeState() -> Function.State {
        functions[0].parts.indices.map { index in
            functions.map { $0.parts[index] }.first(where: \.hasState)?.makeState()
        }
    }

    /// Xcode compiles `Chat_2.mlpackage` to `Chat_2.mlmodelc`, so a part has the first's extension.
    private static func file(ofPart name: String, beside first: URL) -> URL {
        let stem = URL(fileURLWithPath: name).deletingPathExtension().lastPathComponent
        return first.deletingLastPathComponent().appendingPathComponent(stem)
            .appendingPathExtension(first.pathExtension)
    }
}

/// One file of a model, with its functions loaded.
private struct Part {
    let url: URL
    let manifest: Manifest
    /// In the manifest's order.
    let functions: [CoreMLFunction]

    init(_ url: URL, computeUnits: ComputeUnits) async throws {
        guard FileManager.default.fileExists(atPath: url.path) else {
            throw PippinError.unsuitableModel("\(url.path) is missing.")
        }
        let file = try await CompiledFile(url)
        let main = try CoreMLFunction(file, name: nil, computeUnits: computeUnits)
        self.url = url
        manifest = try Manifest(metadata: main.metadata)
        let others = try manifest.functions.dropFirst().map {
            try CoreMLFunction(file, name: $0.name, computeUnits: computeUnits)
        }
        functions = [main] + others
    }

    func append(to function: inout Function) throws {
        guard let index = manifest.functions.firstIndex(where: { $0.name == function.name }) else {
            throw PippinError.unsuitableModel("\(url.path) is a part of another model.")
        }
        function.append(functions[index], described: manifest.functions[index])
    }
}
