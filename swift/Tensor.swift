/// An array of numbers with a shape, in row-major order.
///
/// It is converted to the element type that the model declares, such as fp16, as it goes in.
public struct Tensor: Sendable, Equatable {
    public enum Scalars: Sendable, Equatable {
        case floats([Float])
        case integers([Int32])
    }

    public let scalars: Scalars
    public let shape: [Int]

    /// - Precondition: The shape has as many elements as `floats`.
    public init(floats: [Float], shape: [Int]) {
        precondition(floats.count == shape.reduce(1, *), "\(floats.count) numbers are not \(shape)")
        self.scalars = .floats(floats)
        self.shape = shape
    }

    /// - Precondition: The shape has as many elements as `integers`, and each fits in 32 bits.
    public init(integers: [some BinaryInteger], shape: [Int]) {
        precondition(
            integers.count == shape.reduce(1, *), "\(integers.count) numbers are not \(shape)")
        self.scalars = .integers(integers.map { Int32($0) })
        self.shape = shape
    }

    /// The elements, of whichever type, as floats.
    public var floats: [Float] {
        switch scalars {
        case .floats(let floats): floats
        case .integers(let integers): integers.map { Float($0) }
        }
    }

    /// With zeros after it, if `longer` differs only by a greater length of one example.
    func padded(to longer: [Int]) -> Tensor {
        let missing = longer.reduce(1, *) - shape.reduce(1, *)
        guard missing > 0, shape.first == 1, shape.dropFirst(2) == longer.dropFirst(2) else {
            return self
        }
        return switch scalars {
        case .floats(let floats):
            Tensor(floats: floats + repeatElement(0, count: missing), shape: longer)
        case .integers(let integers):
            Tensor(integers: integers + repeatElement(0, count: missing), shape: longer)
        }
    }
}
