/// Generates tokens from a decoder that was converted with `--state`, on a state of its own.
///
/// Each prompt is the whole text so far. Where it starts like the last one, only the rest is
/// computed.
public actor Conversation {
    nonisolated let decoder: ChunkedDecoder
    private let state: Function.State
    /// What the decoder takes of its encoder.
    private let context: [String: Tensor]
    /// The tokens that the state holds.
    private var held: [Int] = []

    /// An encoder-decoder first runs its encoder on `encoderInputs`.
    public init(_ model: Model, encoderInputs: [String: Tensor] = [:]) async throws {
        let decoders = model.functions.filter(\.isDecoder)
        let variants = decoders.filter { $0.source == decoders.first?.source }
        guard let first = variants.first else {
            throw PippinError.unsuitableModel(
                "This takes a decoder that was converted with --state.")
        }
        let state = model.makeState()
        let context = try Self.encode(encoderInputs, with: model, for: first, state: state)
        self.decoder = try ChunkedDecoder(variants, manifest: model.manifest)
        self.state = state
        self.context = context
    }

    /// The tokens that follow `prompt`, each computed when it is asked for.
    ///
    /// For an encoder-decoder, the prompt is what starts the decoder.
    public nonisolated func tokens(after prompt: [Int], options: GenerationOptions = .init())
        -> Tokens
    {
        Tokens(conversation: self, prompt: prompt, options: options)
    }

    /// The logits of the token that follows `text`. A task that is cancelled stops between chunks.
    public func logits(after text: [Int]) throws -> [Float] {
        try decoder.check(prompt: text)
        let shared = zip(text.dropLast(), held).prefix { $0 == $1 }.count
        held = decoder.hasMemory && shared < held.count ? [] : Array(held.prefix(shared))

        var logits: [Float] = []
        while held.count < text.count {
            try Task.checkCancellation()
            let past = held.count
            let chunk = try decoder.chunk(for: text.count - past, after: past)
            let tokens = text[past...].prefix(chunk.length)
            held = []  // If the call fails, it is not known what the state holds.
            logits = try decoder.feed(
                tokens, after: past, as: chunk, context: context, state: state)
            held = Array(text[..<tokens.endIndex])
        }
        return logits
    }

    /// The encoder fills the state. This gives its mask or its output, if the decoder takes them.
    private static func encode(
        _ inputs: [String: Tensor], with model: Model, for decoder: Function, state: Function.State
    ) throws -> [String: Tensor] {
        guard let source = model.functions.first(where: { !$0.isDecoder })?.source else {
            guard inputs.isEmpty else { throw PippinError.badInput("The model has no encoder.") }
            return [:]
        }
        let encoder = try model.functions.filter { $0.source == source }.function(for: inputs)
        let encoded = try encoder.predict(inputs, state: state).values.filter {
            $0.shape.count == 3
        }

        var context: [String: Tensor] = [:]
        for (name, shape) in decoder.inputShapes {
            if decoder.inputs[name]?.meaning == "mask" {
                context[name] = encoder.inputs.name(meaning: "mask").flatMap { inputs[$0] }
            } else if shape.count == 3, encoded.count == 1 {
                context[name] = encoded[0]
            }
            // The decoder takes both at the encoder's greatest length.
            context[name] = context[name]?.padded(to: shape)
        }
        return context
    }
}

extension Function {
    fileprivate var isDecoder: Bool { inputs.name(meaning: "past_length") != nil }
}
