import Foundation

/// How a token is chosen. With no temperature and no limit, the likeliest is taken.
public struct Sampling: Sendable {
    /// 1 where only a limit is set. 0 takes the likeliest token.
    public var temperature: Double?
    /// So many of the likeliest tokens remain,
    public var topK: Int?
    /// and then the fewest that have this probability.
    public var topP: Double?
    /// Makes the draws repeatable. They are then those of `pippin run --seed`.
    public var seed: UInt64?

    public init(
        temperature: Double? = nil, topK: Int? = nil, topP: Double? = nil, seed: UInt64? = nil
    ) {
        self.temperature = temperature
        self.topK = topK
        self.topP = topP
        self.seed = seed
    }

    func check() throws {
        if let temperature, !(temperature >= 0 && temperature.isFinite) {
            throw PippinError.badInput("The temperature is a number from 0 on, not \(temperature).")
        }
        if let topK, topK < 1 {
            throw PippinError.badInput("topK is a number of tokens from 1 on, not \(topK).")
        }
        if let topP, !(topP > 0 && topP <= 1) {
            throw PippinError.badInput("topP is above 0 and at most 1, not \(topP).")
        }
    }
}

struct Sampler {
    private let sampling: Sampling
    private var draws: MersenneTwister

    init(_ sampling: Sampling) {
        self.sampling = sampling
        draws = MersenneTwister(seed: sampling.seed ?? .random(in: .min ... .max))
    }

    mutating func choose(from logits: [Float]) throws -> Int {
        guard let best = logits.max(), best.isFinite, !logits.contains(where: \.isNaN),
            let likeliest = logits.firstIndex(of: best)
        else { throw PippinError.logitsNotFinite }
        let hasLimit = sampling.topK != nil || sampling.topP != nil
        let temperature = sampling.temperature ?? (hasLimit ? 1 : 0)
        if temperature == 0 { return likeliest }

        let ranked = logits.indices.sorted { logits[$0] > logits[$1] }.prefix(sampling.topK ?? .max)
        var total = 0.0
        let totals = ranked.map { token in
            total += exp(Double(logits[token] - best) / temperature)
            return total
        }
        let kept = totals.first { $0 >= (sampling.topP ?? 1) * total } ?? total
        let draw = Double(draws.next() >> 11) * 0x1p-53
        return ranked[totals.firstIndex { $0 >= draw * kept } ?? 0]
    }
}
