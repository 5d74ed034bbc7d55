#include "verification/judge/judge.h"

#include <cmath>
#include <cstring>
#include <map>

#include "base/lists.h"
#include "verification/judge/parts.h"

namespace pippin {
namespace {

using Loss = Bar::Loss;

// How many dB a part may lie below the bar.
constexpr double kMajorAllowance = 6;
constexpr double kMinorAllowance = 24;
/// No allowance saves what is no better than zeros would be.
constexpr double kLeastSignal = 3;
/// The error of a smaller probability counts against this one.
constexpr double kTellingProbability = 0.1;
/// With fewer elements, one outcome's signal can be small by chance.
constexpr int64_t kFewestInOutcome = 16;

/// For each position of a decision, how far its score is from the nearest rival's, as a share of
/// how far the best stands out.
std::vector<double> margins(const Tensor& scores, const Decision& decision, int64_t indices) {
  const std::vector<double> values = scores.to_doubles();
  const int64_t length = scores.dim(decision.axis);
  const int64_t inner = strides_of(scores.shape())[decision.axis];
  const int64_t rows = scores.size() / length;
  const int64_t picked = indices / rows;
  std::vector<double> found(indices, INFINITY);
  for (int64_t row = 0; row < rows && picked <= length; ++row) {
    std::vector<double> ranked;
    double mean = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double score = values[(row / inner * length + i) * inner + row % inner];
      if (std::isfinite(score)) ranked.push_back(decision.largest ? score : -score);
    }
    std::ranges::sort(ranked, std::greater());
    for (const double score : ranked) mean += score / static_cast<double>(ranked.size());
    for (int64_t i = 0; i < std::min<int64_t>(picked, std::ssize(ranked)); ++i) {
      const double above = i > 0 ? ranked[i - 1] - ranked[i] : INFINITY;
      const double below = i + 1 < std::ssize(ranked) ? ranked[i] - ranked[i + 1] : INFINITY;
      // Among few scores the best stands out by no more than its lead, so its size counts too.
      const double scale = std::max(ranked[0] - mean, std::abs(ranked[0]) / 4);
      found[(row / inner * picked + i) * inner + row % inner] = std::min(above, below) / scale;
    }
  }
  return found;
}

/// What the converted model gave, with the source's choice wherever its scores all but tie.
Tensor with_ties_settled(const Outcome& outcome, const Decision& decision, const Bar& bar) {
  const Tensor got = outcome.got.cast(outcome.want.dtype());
  if (outcome.scores.size() == 0 || got.size() == 0 || got == outcome.want) return outcome.got;
  const double tie = std::pow(10, -(bar.snr + 10) / 20);
  const std::vector<double> leads = margins(outcome.scores, decision, got.size());
  Tensor settled = Tensor::from_bytes(got.dtype(), got.shape(), got.bytes());
  const int64_t size = byte_size(got.dtype());
  for (int64_t i = 0; i < got.size(); ++i) {
    // An exact tie between exact models must go the same way.
    if (leads[i] <= tie && (leads[i] > 0 || bar.loss != Loss::kNone))
      std::memcpy(&settled.mutable_bytes()[i * size], &outcome.want.bytes()[i * size], size);
  }
  return settled;
}

class Judge {
 public:
  Judge(const std::string& name, const Bar& bar, const OutputTraits& traits)
      : bar_(bar), traits_(traits), check_{.name = name, .judged_snr = INFINITY} {}

  void add(const Outcome& outcome) {
    const Tensor& want = outcome.want;
    if (want.shape() != outcome.got.shape()) {
      check_.max_error = INFINITY;
      return reject(fmt::format("shape {}, expected {}", outcome.got.shape(), want.shape()));
    }
    const bool has_ties = traits_.decision && outcome.scores;
    const Tensor got = has_ties ? with_ties_settled(outcome, *traits_.decision, bar_) : outcome.got;
    const OutputCheck plain = compare(check_.name, want, got, -INFINITY);
    check_.max_error = std::max(check_.max_error, plain.max_error);
    // What compression does to decisions is judged over all the inputs together.
    if (has_ties && bar_.loss == Loss::kCompressed && !bar_.is_given) return;
    const bool are_levels = traits_.zero_level && bar_.loss != Loss::kNone;
    if (!plain.problem.empty() && (!are_levels || std::isinf(plain.max_error)))
      reject(plain.problem);
    if (std::isinf(plain.max_error) || want.dtype() == DType::kString) return;

    const std::vector<double> expected = reals(want);
    const std::vector<double> actual = reals(got);
    for (size_t i = 0; i < expected.size(); ++i) plain_.add(expected[i], actual[i], 0);
    PartTally& tally =
        tallies_.try_emplace(want.shape(), want.shape(), ignored_error()).first->second;
    const Power own = tally.add(expected, actual);
    if (is_fine_grained() && own.count >= kFewestInOutcome)
      each_.push_back({fmt::format("the result for draw {}", each_.size() + 1), own, false});
  }

  OutputCheck verdict() {
    check_.snr = std::isinf(check_.max_error) ? -INFINITY : plain_.snr();
    if (!check_.problem.empty()) return check_;
    Power whole;
    for (const auto& [shape, tally] : tallies_) whole.add(tally.whole());
    check_.judged_snr = bar_.is_given ? check_.snr : with_allowance(whole, 0);
    if (check_.judged_snr < bar_.snr) check_.problem = fmt::format("below {:g} dB", bar_.snr);
    for (const Part& part : each_) weigh(part);
    for (const auto& [shape, tally] : tallies_) {
      for (const Part& part : tally.parts(/*singly=*/is_fine_grained())) weigh(part);
    }
    return check_;
  }

 private:
  /// Few levels, or few bits in the weights, hit single channels and single inputs unevenly.
  bool is_fine_grained() const { return bar_.loss <= Loss::kHalf; }

  std::vector<double> reals(const Tensor& tensor) const {
    std::vector<double> values = tensor.to_doubles();
    for (double& value : values) value -= traits_.zero_level.value_or(0);
    return values;
  }

  /// The step between the smallest numbers that the model can give.
  double ignored_error() const {
    if (traits_.zero_level) return 1;
    if (!traits_.holds_probabilities || bar_.loss == Loss::kNone) return 0;
    return bar_.loss == Loss::kQuantised ? 1.0 / 255 : 0x1p-22;
  }

  double with_allowance(const Power& power, double allowance) const {
    if (traits_.holds_probabilities && bar_.loss != Loss::kNone && 0 < power.largest &&
        power.largest <= 1)
      allowance += std::max(20 * std::log10(kTellingProbability / power.rms()), 0.0);
    return power.snr() + (power.snr() < kLeastSignal ? 0 : std::min(allowance, kMinorAllowance));
  }

  void weigh(const Part& part) {
    if (part.is_minor && !is_fine_grained()) return;
    const double snr =
        with_allowance(part.power, part.is_minor ? kMinorAllowance : kMajorAllowance);
    check_.judged_snr = std::min(check_.judged_snr, snr);
    if (snr < bar_.snr && check_.problem.empty())
      check_.problem = fmt::format("the SNR is {:.1f} dB in {}", part.power.snr(), part.name);
  }

  void reject(const std::string& problem) {
    if (check_.problem.empty()) check_.problem = problem;
    check_.judged_snr = -INFINITY;
  }

  const Bar& bar_;
  const OutputTraits& traits_;
  OutputCheck check_;
  Power plain_;
  std::map<Shape, PartTally> tallies_;
  std::vector<Part> each_;
};

}  // namespace

OutputCheck judge(const std::string& name, const std::vector<Outcome>& outcomes, const Bar& bar,
                  const OutputTraits& traits) {
  Judge one(name, bar, traits);
  for (const Outcome& outcome : outcomes) one.add(outcome);
  return one.verdict();
}

}  // namespace pippin
