// Chooses a token from a decoder's logits.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>

namespace pippin {

/// The limits apply in this order. With none of the first three set, the likeliest token is taken.
struct Sampling {
  std::optional<double> temperature = {};  ///< 1 unless it is set. 0 takes the likeliest token.
  std::optional<int64_t> top_k = {};       ///< So many of the likeliest tokens remain,
  std::optional<double> top_p = {};        ///< and then the fewest that have this probability.
  std::optional<int64_t> seed = {};        ///< Without one, each sampler draws differently.
};

class Sampler {
 public:
  /// Fails on a setting that is out of range.
  explicit Sampler(const Sampling& sampling = {});

  int64_t choose(std::span<const float> logits);

 private:
  Sampling sampling_;
  std::mt19937_64 draws_;
};

}  // namespace pippin
