/// Between text and tokens. swift-transformers' `PreTrainedTokenizer` has these members as it is.
public protocol TextTokenizer: Sendable {
    var hasChatTemplate: Bool { get }
    /// The tokens of a chat, up to where the answer starts. A message has a `role` and a `content`.
    func applyChatTemplate(messages: [[String: any Sendable]]) throws -> [Int]
    func encode(text: String) -> [Int]
    func decode(tokens: [Int], skipSpecialTokens: Bool) -> String
}

/// One turn of a chat.
public struct ChatMessage: Sendable, Equatable {
    public enum Role: String, Sendable {
        case system, user, assistant
    }

    public var role: Role
    public var content: String

    public init(_ role: Role, _ content: String) {
        self.role = role
        self.content = content
    }
}

extension Conversation {
    /// The answer to a chat, piece by piece. Without a chat template, the texts follow each other.
    public nonisolated func answer(
        _ messages: [ChatMessage], tokenizer: any TextTokenizer,
        options: GenerationOptions = .init()
    ) throws -> Answer {
        let prompt =
            if tokenizer.hasChatTemplate {
                try tokenizer.applyChatTemplate(
                    messages: messages.map { ["role": $0.role.rawValue, "content": $0.content] })
            } else {
                tokenizer.encode(text: messages.map(\.content).joined())
            }
        return Answer(tokens: tokens(after: prompt, options: options), tokenizer: tokenizer)
    }
}

/// The text that a ``Conversation`` generates, without its special tokens.
public struct Answer: AsyncSequence, Sendable {
    /// What one token adds.
    public struct Piece: Sendable, Equatable {
        /// Empty for a stop token, and while a character is still incomplete.
        public let text: String
        /// Set on the last piece.
        public let ending: Ending?
    }

    let tokens: Tokens
    let tokenizer: any TextTokenizer

    public func makeAsyncIterator() -> Iterator {
        Iterator(tokens: tokens.makeAsyncIterator(), tokenizer: tokenizer)
    }

    public struct Iterator: AsyncIteratorProtocol {
        var tokens: Tokens.Iterator
        let tokenizer: any TextTokenizer
        var said: [Int] = []
        /// How many Unicode scalars have been given. A later one can join the last character.
        var given = 0

        public mutating func next() async throws -> Piece? {
            guard let token = try await tokens.next() else { return nil }
            if token.ending != .stopToken { said.append(token.id) }
            // A token's text depends on its neighbours, so the whole answer is decoded each time.
            var text = tokenizer.decode(tokens: said, skipSpecialTokens: true).unicodeScalars[...]
            while token.ending == nil, text.last == "\u{FFFD}" { text.removeLast() }
            let news = text.dropFirst(given)
            given += news.count
            return Piece(text: String(news), ending: token.ending)
        }
    }
}
