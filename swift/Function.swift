/// One function of a model, through all the files into which the model was split.
struct Function: Sendable {
    /// Each part's own share, or nil for a part that keeps none.
    typealias State = [CoreMLState?]

    let name: String
    let source: String
    private(set) var parts: [CoreMLFunction] = []
    /// Of what the caller gives, and not of what passes from part to part.
    private(set) var inputShapes: [String: [Int]] = [:]
    private(set) var outputNames: Set<String> = []
    /// The ports whose meaning the manifest tells.
    private(set) var inputs: [String: Manifest.Port] = [:]
    private(set) var outputs: [String: Manifest.Port] = [:]

    init(name: String, source: String) {
        self.name = name
        self.source = source
    }

    mutating func append(_ part: CoreMLFunction, described: Manifest.Function) {
        let made = Set(parts.flatMap(\.outputNames))
        let given = part.inputShapes.filter { !made.contains($0.key) }
        inputShapes.merge(given) { earlier, _ in earlier }
        outputNames = outputNames.subtracting(part.inputShapes.keys).union(part.outputNames)
        inputs.merge(described.inputs.filter { given[$0.key] != nil }) { earlier, _ in earlier }
        outputs.merge(described.outputs) { _, later in later }
        parts.append(part)
    }

    func predict(_ given: [String: Tensor], state: State) throws -> [String: Tensor] {
        guard Set(given.keys) == Set(inputShapes.keys) else {
            throw PippinError.badInput(
                "The model takes \(inputShapes.keys.sorted()), not \(given.keys.sorted()).")
        }
        var values = given
        for (part, share) in zip(parts, state) {
            let taken = values.filter { part.inputShapes[$0.key] != nil }
            values.merge(try part.predict(taken, state: share)) { _, made in made }
        }
        return values.filter { outputNames.contains($0.key) }
    }
}

extension [Function] {
    /// Of functions that are one model at several shapes, the first that suits these inputs.
    ///
    /// An axis on which they all agree may take a range of sizes, so Core ML is its judge.
    func function(for given: [String: Tensor]) throws -> Function {
        let suited = first { function in
            given.allSatisfy { name, tensor in
                let sizes = zip(function.inputShapes[name] ?? [], tensor.shape)
                return sizes.enumerated().allSatisfy { axis, size in
                    size.0 == size.1 || agree(on: axis, of: name)
                }
            }
        }
        guard let suited else {
            throw PippinError.badInput(
                "No function takes \(given.mapValues(\.shape)). They take \(map(\.inputShapes)).")
        }
        return suited
    }

    private func agree(on axis: Int, of input: String) -> Bool {
        Set(map { $0.inputShapes[input]?.dropFirst(axis).first }).count == 1
    }
}
