// The Swift in docs/ is taken from this file, which tests/library/test_swift_guides.py checks.
import Foundation
import Pippin
import XCTest

final class GuideTests: XCTestCase {
    func testLoading() async throws {
        let url = try file("split.mlpackage")
        let saved = try file("saved.mlmodelc")

        if !FileManager.default.fileExists(atPath: saved.path) {
            try await Model(contentsOf: url).saveCompiled(to: saved)
        }
        let model = try await Model(contentsOf: saved, computeUnits: .cpuAndGPU)

        let text = (try expected("split") as DecoderCase).texts[0]
        let tokens = try await Conversation(model).tokens(after: text.prompt, options: text.options)
            .all()
        XCTAssertEqual(tokens.map(\.id), text.tokens)
    }

    func testChat() async throws {
        let url = try file("plain.mlpackage")
        let tokenizer = WordTokenizer()
        let text = (try expected("plain") as DecoderCase).texts[0]
        let question = tokenizer.decode(tokens: text.prompt, skipSpecialTokens: true)

        let conversation = try await Conversation(Model(contentsOf: url))
        var messages = [ChatMessage(.user, question)]
        var reply = ""
        for try await piece in try conversation.answer(messages, tokenizer: tokenizer) {
            reply += piece.text
        }
        messages.append(ChatMessage(.assistant, reply))

        XCTAssert(tokenizer.encode(text: messages[1].content).starts(with: text.tokens))
    }

    func testSampling() async throws {
        let conversation = try await Conversation(load("plain"))
        let prompt = [4]
        var ids: [Int] = []

        let sampling = Sampling(temperature: 0.7, topP: 0.9, seed: 1)
        let options = GenerationOptions(maxTokens: 8, sampling: sampling)
        for try await token in conversation.tokens(after: prompt, options: options) {
            ids.append(token.id)
        }

        let again = try await conversation.tokens(after: prompt, options: options).all()
        XCTAssertEqual(ids.count, 8)
        XCTAssertEqual(ids, again.map(\.id))
    }

    func testSpeech() async throws {
        let url = try file("speech.mlpackage")
        let speech: DecoderCase = try expected("speech")
        let sound = try XCTUnwrap(speech.encoderInputs["input_features"]).tensor
        let start = speech.texts[0].prompt

        let model = try await Model(contentsOf: url)
        let conversation = try await Conversation(model, encoderInputs: ["input_features": sound])
        var ids: [Int] = []
        for try await token in conversation.tokens(after: start) {
            ids.append(token.id)
        }

        XCTAssert(ids.starts(with: speech.texts[0].tokens))
    }

    func testEmbedding() async throws {
        func embedding(of ids: [Int], by model: Model) throws -> [Float]? {
            let lengths = model.shapes(of: "input_ids").map { $0[1] }
            guard let length = lengths.filter({ $0 >= ids.count }).min() else { return nil }
            let padding = Array(repeating: 0, count: length - ids.count)
            let mask = ids.map { _ in 1 } + padding
            let outputs = try model.predict([
                "input_ids": Tensor(integers: ids + padding, shape: [1, length]),
                "attention_mask": Tensor(integers: mask, shape: [1, length]),
            ])
            return outputs["embedding"]?.floats
        }

        let model = try await load("embedder")
        for step in (try expected("embedder") as StepsCase).steps {
            assertClose(
                try embedding(of: step.input.values.map { Int($0) }, by: model), step.output)
        }
    }

    func testStreaming() async throws {
        let url = try file("stream.mlpackage")
        let steps = (try expected("stream") as StepsCase).steps
        let frames = steps.map(\.input.values)
        var levels: [Tensor?] = []

        let session = try await Session(Model(contentsOf: url))
        for frame in frames {
            let input = Tensor(floats: frame, shape: [1, frame.count])
            let outputs = try await session.step(["frame": input])
            levels.append(outputs["level"])
        }

        for (level, step) in zip(levels, steps) { assertClose(level?.floats, step.output) }
    }
}
