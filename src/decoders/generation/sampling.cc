#include "decoders/generation/sampling.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/option.h"

namespace pippin {

Sampler::Sampler(const Sampling& sampling)
    : sampling_(sampling), draws_(sampling.seed ? *sampling.seed : std::random_device()()) {
  const double temperature = sampling.temperature.value_or(1);
  require(temperature >= 0 && std::isfinite(temperature), "{} is a number from 0 on, not {}",
          Option{"temperature"}, temperature);
  require(sampling.top_k.value_or(1) >= 1, "{} is a number of tokens from 1 on", Option{"top-k"});
  const double share = sampling.top_p.value_or(1);
  require(0 < share && share <= 1, "{} is above 0 and at most 1, not {}", Option{"top-p"}, share);
}

int64_t Sampler::choose(std::span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  const auto is_nan = [](float logit) { return std::isnan(logit); };
  require(best != logits.end() && std::isfinite(*best) && std::ranges::none_of(logits, is_nan),
          "the model's logits are not finite");
  const double temperature =
      sampling_.temperature.value_or(sampling_.top_k || sampling_.top_p ? 1 : 0);
  if (temperature == 0) return best - logits.begin();

  Ints tokens = iota(0, std::ssize(logits));
  std::ranges::stable_sort(tokens, std::greater(), [&](int64_t token) { return logits[token]; });
  tokens.resize(
      std::min<int64_t>(sampling_.top_k.value_or(std::ssize(tokens)), std::ssize(tokens)));
  std::vector<double> totals;
  totals.reserve(tokens.size());
  for (const int64_t token : tokens)
    totals.push_back(std::exp((logits[token] - *best) / temperature));
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  const double kept =
      *std::ranges::lower_bound(totals, sampling_.top_p.value_or(1) * totals.back());
  // The standard's distributions differ between libraries, and a seed must not.
  const double draw = std::ldexp(static_cast<double>(draws_() >> 11), -53);
  return tokens[std::ranges::lower_bound(totals, draw * kept) - totals.begin()];
}

}  // namespace pippin
