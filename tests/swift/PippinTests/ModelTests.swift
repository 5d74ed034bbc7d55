import Foundation
import Pippin
import XCTest

final class ModelTests: XCTestCase {
    func testSessionsOwnTheirState() async throws {
        let model = try await load("stream")
        let stream: StepsCase = try expected("stream")
        let sessions = [Session(model), Session(model)]
        for _ in 0..<2 {
            for step in stream.steps {
                for session in sessions {
                    let outputs = try await session.step(["frame": step.input.tensor])
                    assertClose(outputs["level"]?.floats, step.output)
                }
            }
            for session in sessions { await session.reset() }
        }
    }

    func testAPredictionKeepsNothing() async throws {
        let model = try await load("stream")
        let first = (try expected("stream") as StepsCase).steps[0]
        for _ in 0..<2 {
            assertClose(
                try model.predict(["frame": first.input.tensor])["level"]?.floats, first.output)
        }
    }

    func testInputsThatNoFunctionTakes() async throws {
        let model = try await load("embedder")
        XCTAssertEqual(model.shapes(of: "input_ids"), [[1, 4], [1, 8]])
        let five = Tensor(integers: [1, 1, 1, 1, 1], shape: [1, 5])
        let four = Tensor(integers: [1, 1, 1, 1], shape: [1, 4])
        await assertFails(saying: "No function takes") {
            try model.predict(["input_ids": five, "attention_mask": five])
        }
        await assertFails(saying: "attention_mask") { try model.predict(["input_ids": four]) }
        await assertFails(saying: "no function 'other'") {
            try model.predict([:], function: "other")
        }
    }

    func testAMissingPartIsNamed() async throws {
        let folder = try file("alone")
        try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: false)
        let first = folder.appendingPathComponent("split.mlpackage")
        try FileManager.default.copyItem(at: file("split.mlpackage"), to: first)
        await assertFails(saying: "split_2.mlpackage is missing") {
            try await Model(contentsOf: first)
        }
    }
}
