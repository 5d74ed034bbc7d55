import Pippin
import XCTest

final class GenerationTests: XCTestCase {
    /// One conversation takes all the texts in turn, so each meets the state that the last left.
    private func assertGivesItsTokens(_ name: String, model: Model) async throws {
        let decoder: DecoderCase = try expected(name)
        let heard = decoder.encoderInputs.mapValues(\.tensor)
        let conversation = try await Conversation(model, encoderInputs: heard)
        for text in decoder.texts {
            let tokens = try await conversation.tokens(after: text.prompt, options: text.options)
                .all()
            XCTAssertEqual(tokens.map(\.id), text.tokens, "\(text)")
            XCTAssertEqual(tokens.compactMap(\.ending?.rawValue), [text.ending], "\(text)")
        }
    }

    func testPlainDecoder() async throws {
        try await assertGivesItsTokens("plain", model: load("plain"))
    }

    func testHybridDecoder() async throws {
        try await assertGivesItsTokens("hybrid", model: load("hybrid"))
    }

    func testEncoderDecoder() async throws {
        try await assertGivesItsTokens("speech", model: load("speech"))
    }

    func testEncoderOfSeveralLengths() async throws {
        try await assertGivesItsTokens("translator", model: load("translator"))
    }

    func testSlidingWindows() async throws {
        try await assertGivesItsTokens("windows", model: load("windows"))
    }

    func testFunctionForPrompts() async throws {
        try await assertGivesItsTokens("prompts", model: load("prompts"))
    }

    func testDecoderInParts() async throws {
        try await assertGivesItsTokens("split", model: load("split"))
    }

    func testThePublishersRules() async throws {
        try await assertGivesItsTokens("rules", model: load("rules"))
    }

    func testConversationsShareAModel() async throws {
        let model = try await load("hybrid")
        let decoder: DecoderCase = try expected("hybrid")
        try await withThrowingTaskGroup(of: Void.self) { group in
            for text in decoder.texts {
                group.addTask {
                    let tokens = try await Conversation(model)
                        .tokens(after: text.prompt, options: text.options).all()
                    XCTAssertEqual(tokens.map(\.id), text.tokens)
                }
            }
            try await group.waitForAll()
        }
    }

    func testCancellationLeavesTheConversationUsable() async throws {
        let conversation = try await Conversation(load("hybrid"))
        let text = (try expected("hybrid") as DecoderCase).texts[0]
        let tokens = conversation.tokens(after: text.prompt, options: text.options)
        let made = try await Task {
            var made: [Int] = []
            do {
                for try await token in tokens {
                    made.append(token.id)
                    withUnsafeCurrentTask { $0?.cancel() }
                }
                XCTFail("It went on to the end.")
            } catch is CancellationError {}
            return made
        }.value
        XCTAssertEqual(made, [text.tokens[0]])
        let again = try await tokens.all()
        XCTAssertEqual(again.map(\.id), text.tokens)
    }

    func testAnAnswerLeavesOutItsStopToken() async throws {
        let conversation = try await Conversation(load("plain"))
        let texts = (try expected("plain") as DecoderCase).texts
        let text = try XCTUnwrap(texts.first { $0.ending == "stop_token" })
        for tokenizer in [WordTokenizer(), WordTokenizer(hasChatTemplate: false)] {
            let question = ChatMessage(
                .user, tokenizer.decode(tokens: text.prompt, skipSpecialTokens: true))
            let pieces = try await conversation.answer(
                [question], tokenizer: tokenizer, options: text.options
            ).all()
            XCTAssertEqual(
                tokenizer.encode(text: pieces.map(\.text).joined()), text.tokens.dropLast())
            XCTAssertEqual(pieces.last?.ending, .stopToken)
        }
    }

    func testACharacterComesWhole() async throws {
        /// The nth token is the nth byte of a text.
        struct ByteTokenizer: TextTokenizer {
            let hasChatTemplate = false
            func applyChatTemplate(messages: [[String: any Sendable]]) -> [Int] { [] }
            func encode(text: String) -> [Int] { [1] }
            func decode(tokens: [Int], skipSpecialTokens: Bool) -> String {
                String(decoding: "e\u{301}€".utf8.prefix(tokens.count), as: UTF8.self)
            }
        }
        let pieces = try await Conversation(load("plain"))
            .answer([], tokenizer: ByteTokenizer(), options: GenerationOptions(maxTokens: 6)).all()
        XCTAssertEqual(pieces.map(\.text), ["e", "", "\u{301}", "", "", "€"])
    }

    func testBadRequests() async throws {
        let conversation = try await Conversation(load("plain"))
        let requests: [([Int], Sampling, String)] = [
            ([], Sampling(), "needs a token"),
            (Array(repeating: 1, count: 25), Sampling(), "25 tokens does not fit"),
            ([50], Sampling(), "no token 50"),
            ([-1], Sampling(), "no token -1"),
            ([1], Sampling(temperature: -1), "temperature"),
            ([1], Sampling(topK: 0), "topK"),
            ([1], Sampling(topP: 0), "topP"),
        ]
        for (prompt, sampling, words) in requests {
            let tokens = conversation.tokens(
                after: prompt, options: GenerationOptions(sampling: sampling))
            await assertFails(saying: words) { try await tokens.all() }
        }
        await assertFails(saying: "input_features") { try await Conversation(load("speech")) }
        await assertFails(saying: "--state") { try await Conversation(load("stream")) }
    }
}
