/// When generation ends, and how each token is chosen.
public struct GenerationOptions: Sendable {
    public var maxTokens: Int?
    /// By default, the model's own.
    public var stopTokens: Set<Int>?
    public var sampling: Sampling

    public init(maxTokens: Int? = nil, stopTokens: Set<Int>? = nil, sampling: Sampling = .init()) {
        self.maxTokens = maxTokens
        self.stopTokens = stopTokens
        self.sampling = sampling
    }
}

/// Why a text ended.
public enum Ending: String, Sendable {
    case stopToken = "stop_token"
    case maxTokens = "max_tokens"
    /// The state is full.
    case capacity
}

public struct Token: Sendable, Equatable {
    public let id: Int
    /// Set on the last token of a text.
    public let ending: Ending?
}

/// The tokens that a ``Conversation`` generates, up to and with a stop token.
///
/// It throws `CancellationError` once its task is cancelled. The conversation stays usable.
public struct Tokens: AsyncSequence, Sendable {
    let conversation: Conversation
    let prompt: [Int]
    let options: GenerationOptions

    public func makeAsyncIterator() -> Iterator {
        Iterator(request: self, text: prompt, sampler: Sampler(options.sampling))
    }

    public struct Iterator: AsyncIteratorProtocol {
        let request: Tokens
        var text: [Int]
        var sampler: Sampler
        var hasEnded = false

        public mutating func next() async throws -> Token? {
            if hasEnded { return nil }
            hasEnded = true  // An error ends it too.
            if let most = request.options.maxTokens, most <= 0 { return nil }
            try request.options.sampling.check()
            let logits = request.conversation.decoder.rules.applied(
                to: try await request.conversation.logits(after: text), after: text,
                promptLength: request.prompt.count, stopTokens: stopTokens)
            let id = try sampler.choose(from: logits)
            text.append(id)
            let token = Token(id: id, ending: ending(at: id))
            hasEnded = token.ending != nil
            return token
        }

        private var stopTokens: Set<Int> {
            request.options.stopTokens ?? request.conversation.decoder.stopTokens
        }

        private func ending(at token: Int) -> Ending? {
            if stopTokens.contains(token) { return .stopToken }
            if text.count - request.prompt.count == request.options.maxTokens { return .maxTokens }
            return request.conversation.decoder.fits(text.count) ? nil : .capacity
        }
    }
}
