/// What a model's publisher asks of each token. docs/language-models.md describes the rules.
struct TokenRules: Decodable, Sendable {
    var repetitionPenalty: Float?
    var noRepeatNgramSize: Int?
    var minLength: Int?
    var minNewTokens: Int?
    var forcedStart: Int?
    var badWords: [[Int]]?
    var suppressed: [Int]?
    var suppressedAtFirst: [Int]?

    private enum CodingKeys: String, CodingKey {
        case repetitionPenalty = "repetition_penalty"
        case noRepeatNgramSize = "no_repeat_ngram_size"
        case minLength = "min_length"
        case minNewTokens = "min_new_tokens"
        case forcedStart = "forced_bos_token_id"
        case badWords = "bad_words_ids"
        case suppressed = "suppress_tokens"
        case suppressedAtFirst = "begin_suppress_tokens"
    }

    /// The logits of the token after `text`, with minus infinity for each that may not come.
    func applied(to logits: [Float], after text: [Int], promptLength: Int, stopTokens: Set<Int>)
        -> [Float]
    {
        if let forcedStart, text.count == 1 {
            return logits.indices.map { $0 == forcedStart ? 0 : -.infinity }
        }
        var logits = logits
        if let penalty = repetitionPenalty {
            for token in Set(text) where logits.indices.contains(token) {
                let logit = logits[token]
                logits[token] = logit < 0 ? logit * penalty : logit / penalty
            }
        }
        let banned = banned(after: text, promptLength: promptLength, stopTokens: stopTokens)
        for token in banned where logits.indices.contains(token) { logits[token] = -.infinity }
        return logits
    }

    private func banned(after text: [Int], promptLength: Int, stopTokens: Set<Int>) -> [Int] {
        let made = text.count - promptLength
        let forced = forcedStart != nil && promptLength == 1 ? 1 : 0
        let isTooShort = minNewTokens.map { made < $0 } ?? (text.count < minLength ?? 0)
        var banned = suppressed ?? []
        if made == forced { banned += suppressedAtFirst ?? [] }
        if isTooShort { banned += stopTokens }

        var phrases = (badWords ?? []).filter { $0.count != 1 || !stopTokens.contains($0[0]) }
        if let size = noRepeatNgramSize, size > 0, size <= text.count {
            phrases += (0...text.count - size).map { Array(text[$0..<$0 + size]) }
        }
        let nearlySaid = phrases.filter { text.reversed().starts(with: $0.dropLast().reversed()) }
        return banned + nearlySaid.compactMap(\.last)
    }
}
