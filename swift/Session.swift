/// Steps a streaming model, such as a voice detector, on a state of its own.
public actor Session {
    private let model: Model
    private var state: Function.State

    /// The state starts as zeros.
    public init(_ model: Model) {
        self.model = model
        state = model.makeState()
    }

    /// Runs one step, and keeps the state for the next. The function is chosen as in
    /// ``Model/predict(_:function:)``.
    public func step(_ inputs: [String: Tensor], function: String? = nil) throws -> [String: Tensor]
    {
        try model.variants(of: function).function(for: inputs).predict(inputs, state: state)
    }

    /// Sets the state back to zeros.
    public func reset() {
        state = model.makeState()
    }
}
