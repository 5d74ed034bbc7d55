import Foundation

/// Why Pippin could not do what was asked. Core ML's own errors pass through as they are.
public enum PippinError: Error, Equatable {
    /// The model is not of the kind that the call needs, or a part of it is missing.
    case unsuitableModel(String)
    /// An argument does not suit the model.
    case badInput(String)
    /// The model gave infinities or NaNs, from which no token can be chosen.
    case logitsNotFinite
}

extension PippinError: LocalizedError {
    public var errorDescription: String? {
        switch self {
        case .unsuitableModel(let reason), .badInput(let reason): reason
        case .logitsNotFinite: "The model's logits are not finite."
        }
    }
}
