/// The functions of a decoder with state, each of which takes a fixed number of tokens.
struct ChunkedDecoder: Sendable {
    struct Chunk {
        let length: Int
        let function: Function

        var newLengthName: String? { function.inputs.name(meaning: "new_length") }
    }

    let capacity: Int
    let stopTokens: Set<Int>
    let rules: TokenRules
    /// Whether it has a memory, as of a window or a convolution. Only a cache can be cut back.
    let hasMemory: Bool

    /// The shortest first.
    private let chunks: [Chunk]
    private let takesPadding: Bool
    private let vocabulary: ClosedRange<Double>
    private let tokensName: String
    private let pastLengthName: String
    private let logitsName: String

    init(_ functions: [Function], manifest: Manifest) throws {
        guard let decoding = manifest.decoding, let axis = decoding.chunkAxis,
            let first = functions.first, let pastLength = first.inputs.name(meaning: "past_length")
        else {
            throw PippinError.unsuitableModel(
                "This takes a decoder that was converted with --state.")
        }
        guard let tokens = first.inputs.name(meaning: "tokens"),
            let logits = first.outputs.name(meaning: "next_token")
        else {
            throw PippinError.unsuitableModel("The decoder does not go from tokens to logits.")
        }
        let all = try functions.map { function in
            guard let shape = function.inputShapes[tokens], shape.indices.contains(axis),
                shape[axis] == shape.reduce(1, *)
            else {
                throw PippinError.unsuitableModel("The decoder does not take one text at a time.")
            }
            return Chunk(length: shape[axis], function: function)
        }
        // Of two with one length, the later is for prompts, and computes only the last logits.
        let byLength = Dictionary(all.map { ($0.length, $0) }) { _, later in later }
        chunks = byLength.values.sorted { $0.length < $1.length }

        capacity = decoding.capacity
        stopTokens = Set(decoding.stopTokens ?? [])
        rules = manifest.tokenRules ?? TokenRules()
        takesPadding = decoding.isCausal ?? true
        vocabulary = 0...max(first.inputs[tokens]?.range?.last ?? Double(Int32.max), 0)
        tokensName = tokens
        pastLengthName = pastLength
        logitsName = logits
        hasMemory = chunks.allSatisfy { $0.newLengthName != nil }
    }

    /// Whether the state can hold a text of this length, with the padding of its last chunk.
    func fits(_ length: Int) -> Bool { length + chunks[0].length - 1 <= capacity }

    func check(prompt: [Int]) throws {
        guard !prompt.isEmpty else { throw PippinError.badInput("The prompt needs a token.") }
        guard fits(prompt.count) else {
            throw PippinError.badInput(
                "A prompt of \(prompt.count) tokens does not fit in a state of \(capacity).")
        }
        if let unknown = prompt.first(where: { !vocabulary.contains(Double($0)) }) {
            throw PippinError.badInput("The model has no token \(unknown).")
        }
    }

    /// The shortest that holds the `count` tokens after `past`, or else the longest that is usable.
    func chunk(for count: Int, after past: Int) throws -> Chunk {
        let usable = chunks.filter {
            past + $0.length <= capacity && (takesPadding || $0.length <= count)
        }
        guard let chunk = usable.first(where: { $0.length >= count }) ?? usable.last else {
            throw PippinError.unsuitableModel(
                "The decoder takes only whole chunks. Convert it with --chunk 1.")
        }
        return chunk
    }

    /// Runs one chunk, and gives the logits that follow its last token.
    func feed(
        _ tokens: ArraySlice<Int>, after past: Int, as chunk: Chunk,
        context: [String: Tensor], state: Function.State
    ) throws -> [Float] {
        let padded = tokens + repeatElement(0, count: chunk.length - tokens.count)
        var inputs = context
        inputs[tokensName] = Tensor(
            integers: Array(padded), shape: chunk.function.inputShapes[tokensName] ?? [])
        inputs[pastLengthName] = Tensor(integers: [past], shape: [1])
        if let name = chunk.newLengthName {
            inputs[name] = Tensor(integers: [tokens.count], shape: [1])
        }

        let outputs = try chunk.function.predict(inputs, state: state)
        guard let logits = outputs[logitsName], let width = logits.shape.last else {
            throw PippinError.unsuitableModel("The decoder gives no '\(logitsName)'.")
        }
        let rows = logits.floats
        if rows.count == width, chunk.newLengthName != nil { return rows }
        guard rows.count == width * chunk.length || tokens.count == chunk.length else {
            throw PippinError.unsuitableModel(
                "The decoder gives no logits for a padded chunk. Convert it with --chunk 1.")
        }
        return Array(rows.prefix(width * tokens.count).suffix(width))
    }
}
