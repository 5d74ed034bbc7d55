// The models that tests/swift/run.py converts, and what each should give.
import Foundation
import Pippin
import XCTest

struct StoredTensor: Decodable {
    let shape: [Int]
    let values: [Float]

    var tensor: Tensor { Tensor(floats: values, shape: shape) }
}

struct DecoderCase: Decodable {
    struct Text: Decodable {
        let prompt: [Int]
        let maxTokens: Int?
        let stop: Set<Int>?
        let temperature: Double?
        let topK: Int?
        let topP: Double?
        let seed: UInt64?
        let tokens: [Int]
        let ending: String

        var options: GenerationOptions {
            let sampling = Sampling(temperature: temperature, topK: topK, topP: topP, seed: seed)
            return GenerationOptions(maxTokens: maxTokens, stopTokens: stop, sampling: sampling)
        }
    }

    let texts: [Text]
    let encoderInputs: [String: StoredTensor]
}

struct StepsCase: Decodable {
    struct Step: Decodable {
        let input: StoredTensor
        let output: StoredTensor
    }

    let steps: [Step]
}

func file(_ name: String) throws -> URL {
    let folder = ProcessInfo.processInfo.environment["PIPPIN_SWIFT_CASES"]
    return URL(fileURLWithPath: try XCTUnwrap(folder, "Run `make test-swift`."))
        .appendingPathComponent(name)
}

func expected<Case: Decodable>(_ name: String) throws -> Case {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    return try decoder.decode(Case.self, from: Data(contentsOf: file("\(name).json")))
}

func load(_ name: String) async throws -> Model {
    try await Model(contentsOf: file("\(name).mlpackage"), computeUnits: .cpuOnly)
}

extension AsyncSequence {
    func all() async throws -> [Element] { try await reduce(into: []) { $0.append($1) } }
}

/// Within what fp16 allows.
func assertClose(_ got: [Float]?, _ want: StoredTensor, line: UInt = #line) {
    XCTAssertEqual(got?.count, want.values.count, line: line)
    for (got, want) in zip(got ?? [], want.values) {
        XCTAssertEqual(got, want, accuracy: 0.02, line: line)
    }
}

func assertFails(saying words: String, line: UInt = #line, _ work: () async throws -> Any) async {
    do {
        _ = try await work()
        XCTFail("It did not fail with '\(words)'.", line: line)
    } catch {
        let message = (error as? PippinError)?.errorDescription ?? ""
        XCTAssert(message.contains(words), "\(error)", line: line)
    }
}

/// A token is a word such as `w7`. The chat template only joins the messages.
struct WordTokenizer: TextTokenizer {
    var hasChatTemplate = true

    func applyChatTemplate(messages: [[String: any Sendable]]) throws -> [Int] {
        try messages.flatMap { encode(text: try XCTUnwrap($0["content"] as? String)) }
    }

    func encode(text: String) -> [Int] {
        text.split(separator: " ").compactMap { Int($0.dropFirst()) }
    }

    func decode(tokens: [Int], skipSpecialTokens: Bool) -> String {
        tokens.map { "w\($0)" }.joined(separator: " ")
    }
}
