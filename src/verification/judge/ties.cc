#include "verification/judge/ties.h"

#include <algorithm>
#include <cmath>

#include "ops/reduce.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// For each choice, how far its score is from the nearest rival's, as a share of
/// how far the best stands out.
std::vector<double> margins(const Tensor& scores, OutputTraits::Ranking ranking, int64_t count) {
  const std::vector<double> values = scores.to_doubles();
  const int64_t length = scores.dim(ranking.axis);
  const int64_t inner = strides_of(scores.shape())[ranking.axis];
  const int64_t rows = scores.size() / length;
  const int64_t picked = count / rows;
  std::vector<double> found(count, INFINITY);
  for (int64_t row = 0; row < rows && picked <= length; ++row) {
    std::vector<double> ranked;
    double mean = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double score = values[(row / inner * length + i) * inner + row % inner];
      if (std::isfinite(score)) ranked.push_back(ranking.largest ? score : -score);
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

template <class T>
std::vector<bool> differences(const std::vector<T>& want, const std::vector<T>& got) {
  std::vector<bool> differs(want.size());
  for (size_t i = 0; i < want.size(); ++i) differs[i] = want[i] != got[i];
  return differs;
}

}  // namespace

Reading changed_choices(const OutputValue& want, const Tensor& got, OutputTraits::Ranking ranking,
                        const Policy& policy) {
  Reading changed{Measure::kChangedLabels, 0, 0};
  const bool are_names = want.tensor.dtype() == DType::kString;
  const std::vector<bool> differs = are_names
                                        ? differences(want.tensor.to_strings(), got.to_strings())
                                        : differences(want.tensor.to_doubles(), got.to_doubles());
  const std::vector<double> leads = margins(want.scores, ranking, got.size());
  const double tie = policy.is_compressed() && !policy.is_given ? 2 * kSureLead : policy.tie();
  for (size_t i = 0; i < differs.size(); ++i) {
    // An exact tie between exact models must go the same way.
    if (leads[i] <= tie && (leads[i] > 0 || policy.loss != Policy::Loss::kNone)) continue;
    changed.distance += differs[i] ? 1 : 0;
    ++changed.count;
  }
  return changed;
}

OutputValue choices_behind(OutputValue value, OutputTraits::Ranking ranking) {
  const auto kind = ranking.largest ? ArgReduce::Kind::kMax : ArgReduce::Kind::kMin;
  value.tensor = evaluate(ArgReduce{kind, ranking.axis}, {value.scores}).front();
  return value;
}

}  // namespace pippin
