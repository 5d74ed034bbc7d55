// The line to Pippin's executor. tests/swift/executor.py is the other end.
import Foundation

struct StandInError: Error, CustomStringConvertible {
    let description: String
}

struct Request: Encodable {
    let call: String
    var path: String?
    var function: String?
    var state: String?
    var inputs: [String: MLMultiArray]?
}

/// A request and its reply are each JSON, through a named pipe that is closed after it.
enum Executor {
    private struct Reply<Result: Decodable>: Decodable {
        let result: Result?
        let error: String?
    }

    private static let turn = NSLock()

    static func ask<Result: Decodable>(_ request: Request) throws -> Result {
        guard let folder = ProcessInfo.processInfo.environment["PIPPIN_SWIFT_CASES"] else {
            throw StandInError(
                description: "Linux has no Core ML. `make test-swift` runs its stand-in.")
        }
        let json = try turn.withLock {
            let requests = try FileHandle(forWritingTo: URL(fileURLWithPath: "\(folder)/requests"))
            try requests.write(contentsOf: JSONEncoder().encode(request))
            try requests.close()
            let replies = try FileHandle(forReadingFrom: URL(fileURLWithPath: "\(folder)/replies"))
            defer { try? replies.close() }
            return try replies.readToEnd() ?? Data()
        }
        let reply = try JSONDecoder().decode(Reply<Result>.self, from: json)
        guard let result = reply.result else { throw StandInError(description: reply.error ?? "") }
        return result
    }
}
