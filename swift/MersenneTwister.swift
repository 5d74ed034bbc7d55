/// MT19937-64, as C++'s `std::mt19937_64`. Swift's own generator takes no seed.
struct MersenneTwister: RandomNumberGenerator {
    private static let size = 312
    private static let shift = 156
    private static let lowBits: UInt64 = 0x7FFF_FFFF

    private var words: [UInt64]
    private var index = 0

    init(seed: UInt64) {
        words = [seed]
        for position in 1..<Self.size {
            let last = words[position - 1]
            words.append(6_364_136_223_846_793_005 &* (last ^ (last >> 62)) &+ UInt64(position))
        }
    }

    mutating func next() -> UInt64 {
        let following = (index + 1) % Self.size
        let joined = (words[index] & ~Self.lowBits) | (words[following] & Self.lowBits)
        let twist: UInt64 = joined.isMultiple(of: 2) ? 0 : 0xB502_6F5A_A966_19E9
        var word = words[(index + Self.shift) % Self.size] ^ (joined >> 1) ^ twist
        words[index] = word
        index = following

        word ^= (word >> 29) & 0x5555_5555_5555_5555
        word ^= (word << 17) & 0x71D6_7FFF_EDA6_0000
        word ^= (word << 37) & 0xFFF7_EEE0_0000_0000
        return word ^ (word >> 43)
    }
}
