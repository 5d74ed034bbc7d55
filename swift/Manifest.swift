import Foundation

/// What Pippin stored in a model's metadata. docs/manifest.md describes the fields.
struct Manifest: Decodable {
    struct Function: Decodable {
        let name: String
        /// Functions with the same source are one model at several shapes.
        let source: String?
        var inputs: [String: Port]
        var outputs: [String: Port]
    }

    struct Port: Decodable {
        let meaning: String
        /// The lowest and the highest value of an input.
        let range: [Double]?
    }

    struct Decoding: Decodable {
        let capacity: Int
        let chunkAxis: Int?
        let stopTokens: [Int]?
        let isCausal: Bool?

        private enum CodingKeys: String, CodingKey {
            case capacity
            case chunkAxis = "chunk_axis"
            case stopTokens = "stop_tokens"
            case isCausal = "is_causal"
        }
    }

    /// The default first.
    var functions: [Function]
    let parts: [String]?
    let decoding: Decoding?
    let tokenRules: TokenRules?

    private enum CodingKeys: String, CodingKey {
        case functions, parts, decoding
        case tokenRules = "token_rules"
    }
}

extension Manifest {
    private static let newestVersion = 1

    private struct Header: Decodable {
        let version: Int
    }

    /// By a port's name in the source, its name in the file.
    private struct Names: Decodable {
        let inputs: [String: String]
        let outputs: [String: String]
    }

    /// Ports go by their names in the file, where the stored form has the source's.
    init(metadata: [String: String]) throws {
        guard let stored = metadata["com.pippin.manifest"], let names = metadata["com.pippin.names"]
        else {
            throw PippinError.unsuitableModel(
                "The model has no manifest. Convert it with Pippin 0.2 or later.")
        }
        let version = try Self.decode(Header.self, from: stored).version
        guard version <= Self.newestVersion else {
            throw PippinError.unsuitableModel(
                "The model's manifest is of version \(version), which needs a later Pippin.")
        }
        self = try Self.decode(Manifest.self, from: stored)
        guard !functions.isEmpty else {
            throw PippinError.unsuitableModel("The model's manifest lists no functions.")
        }
        let renamed = try Self.decode(Names.self, from: names)
        for index in functions.indices {
            functions[index].inputs = functions[index].inputs.renamed(by: renamed.inputs)
            functions[index].outputs = functions[index].outputs.renamed(by: renamed.outputs)
        }
    }

    private static func decode<Value: Decodable>(_ type: Value.Type, from json: String) throws
        -> Value
    {
        try JSONDecoder().decode(type, from: Data(json.utf8))
    }
}

extension [String: Manifest.Port] {
    /// The name of a port with this meaning.
    func name(meaning: String) -> String? {
        filter { $0.value.meaning == meaning }.keys.min()
    }

    fileprivate func renamed(by names: [String: String]) -> Self {
        Dictionary(map { (names[$0.key] ?? $0.key, $0.value) }) { first, _ in first }
    }
}
