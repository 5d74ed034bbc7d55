#include "verification/judge/snr.h"

#include <cmath>

namespace pippin {
namespace {

using Loss = Policy::Loss;

/// With fewer elements, one run's signal can be small by chance.
constexpr int64_t kFewestInRun = 16;
/// fp16 has few digits below its smallest normal number. A part that small, and this much smaller
/// than the whole, is a dimension that training has switched off.
constexpr double kSmallestNormalHalf = 0x1p-14;
constexpr double kDeadShare = 1e-3;

}  // namespace

SnrTally::SnrTally(const OutputTraits& traits, Loss loss)
    : loss_(loss),
      zero_level_(traits.zero_level.value_or(0)),
      holds_probabilities_(traits.holds_probabilities && loss != Loss::kNone) {
  // The step between the smallest numbers that the model can give.
  if (holds_probabilities_) ignored_error_ = loss == Loss::kQuantised ? 1.0 / 255 : 0x1p-22;
  if (traits.zero_level) ignored_error_ = 1;
}

void SnrTally::add(const Tensor& want, const Tensor& got) {
  std::vector<double> expected = want.to_doubles();
  std::vector<double> actual = got.to_doubles();
  for (size_t i = 0; i < expected.size(); ++i)
    exact_.add(expected[i] -= zero_level_, actual[i] -= zero_level_, 0);
  PartTally& tally = tallies_.try_emplace(want.shape(), want.shape(), ignored_error_).first->second;
  const Power own = tally.add(expected, actual);
  if (is_fine_grained() && own.count >= kFewestInRun)
    runs_.push_back({fmt::format("run {}", runs_.size() + 1), own, false});
}

Verdict SnrTally::verdict_on(const Part& part, double allowance, const Policy& policy) const {
  const Power& power = part.power;
  if (holds_probabilities_ && 0 < power.largest && power.largest <= 1)
    allowance += std::max(20 * std::log10(kTellingProbability / power.rms()), 0.0);
  const double bar = std::max(policy.snr - std::min(allowance, kMinorAllowance),
                              std::min(kLeastSignal, policy.snr));
  return {Measure::kSnr, power.snr(), bar, part.name.empty() ? "" : "in " + part.name};
}

Verdict SnrTally::verdict(const Policy& policy) const {
  Power whole;
  std::vector<Part> parts;
  for (const auto& [shape, tally] : tallies_) {
    whole.add(tally.whole());
    for (const Part& part : tally.parts(/*singly=*/is_fine_grained())) parts.push_back(part);
  }
  Verdict worst = policy.is_given ? Verdict(Measure::kSnr, exact_.snr(), policy.snr)
                                  : verdict_on({"", whole, false}, 0, policy);
  for (const Part& run : runs_) {
    // Rounding does not shrink with the result, as for a picture in which there is nothing to find.
    const double quietness = std::fmax(20 * std::log10(whole.rms() / run.power.rms()), 0.0);
    const Verdict own = verdict_on(run, kMajorAllowance + quietness / 2, policy);
    if (own.strain() > worst.strain()) worst = own;
  }
  for (const Part& part : parts) {
    const bool is_dead = loss_ != Loss::kNone &&
                         part.power.rms() < std::min(kSmallestNormalHalf, kDeadShare * whole.rms());
    if (part.is_minor && (is_dead || !is_fine_grained())) continue;
    const Verdict own = verdict_on(part, part.is_minor ? kMinorAllowance : kMajorAllowance, policy);
    if (own.strain() > worst.strain()) worst = own;
  }
  return worst;
}

}  // namespace pippin
