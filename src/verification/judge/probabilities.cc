#include "verification/judge/probabilities.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "runtime/simd/floats.h"
#include "runtime/simd/lines.h"
#include "verification/judge/policy.h"

namespace pippin {
namespace {

using Row = std::span<const float>;

/// With fewer rows, a class that wins most of them is not yet a background.
constexpr int64_t kFewestSparseRows = 16;
/// A prediction that leaves less than this to the other classes is saturated.
constexpr double kLeastUncertainty = 0.02;

Row row_at(const Tensor& rows, int64_t index) {
  return {rows.data<float>() + index * rows.dim(1), static_cast<size_t>(rows.dim(1))};
}

int64_t best_of(Row row) { return std::ranges::max_element(row) - row.begin(); }

Tensor with_classes_last(const Tensor& tensor, std::optional<int64_t> axis) {
  if (!axis) return tensor.reshaped({tensor.size(), 1});
  const int64_t classes = tensor.dim(*axis);
  const int64_t inner = strides_of(tensor.shape())[*axis];
  const Tensor cube = tensor.reshaped({tensor.size() / classes / inner, classes, inner});
  const Tensor moved = inner == 1 ? cube : evaluate(Transpose{{0, 2, 1}}, {cube}).front();
  return moved.reshaped({tensor.size() / classes, classes});
}

/// A language model has millions of logits a run, for which the plain kernel is too slow.
Tensor softmax_of_rows(const Tensor& logits) {
  const int64_t width = logits.dim(1);
  Tensor shares(DType::kFloat32, logits.shape());
  parallel_for(logits.dim(0), 4 * width, [&](int64_t first, int64_t last) {
    std::vector<float> line(width + simd::kSlack);
    for (int64_t i = first; i < last; ++i) {
      std::ranges::copy(row_at(logits, i), line.begin());
      simd::softmax(line.data(), line.data(), width);
      std::copy_n(line.begin(), width, shares.mutable_data<float>() + i * width);
    }
  });
  return shares;
}

std::optional<int64_t> axis_that_sums_to_one(const Tensor& probabilities) {
  const auto is_one = [](float sum) { return !(std::abs(sum - 1) > 0.05F); };
  for (int64_t axis = probabilities.rank() - 1; axis >= 0; --axis) {
    if (probabilities.dim(axis) == 1) continue;
    const Tensor sums = evaluate(Reduce{Reduce::Kind::kSum, {axis}}, {probabilities}).front();
    if (std::ranges::all_of(sums.to_vector<float>(), is_one)) return axis;
  }
  return {};
}

/// The last axis that is longer than 1. A mask's classes are the fewer of its first and its last.
std::optional<int64_t> axis_of_logits(const Shape& shape, const PortInfo& info) {
  if (info.meaning == Meaning::kMask) {
    if (shape.size() != 4 || info.origin < Origin::kSource) return {};
    const int64_t axis = shape[1] <= shape[3] ? 1 : 3;
    return shape[axis] > 1 ? std::optional(axis) : std::nullopt;
  }
  const bool has_trailing_ones = shape.size() == 4;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) return axis;
    if (!has_trailing_ones) break;
  }
  return {};
}

/// Kullback-Leibler's, in the form that also holds where the probabilities do not sum to one.
double divergence_of_row(Row want, Row got, double resolution) {
  const auto term = [&](double p, double q) {
    if (p == q || !std::isfinite(p) || std::max(p, q) < resolution) return 0.0;
    const double d = (std::max(q, 0.0) - p) / (p + resolution);
    // The series of d - log(1 + d) is several times as fast, and loses no digits.
    const double gap =
        std::abs(d) < 0.1 ? d * d * (0.5 - d * (1.0 / 3 - d * (0.25 - d / 5))) : d - std::log1p(d);
    return (p + resolution) * gap;
  };
  double sum = want.size() == 1 ? term(1 - want[0], 1 - got[0]) : 0;
  for (size_t i = 0; i < want.size(); ++i) sum += term(want[i], got[i]);
  return std::max(sum, 0.0);
}

double total_divergence(const Predictions& p) {
  constexpr int64_t kCostOfLogarithm = 20;
  std::vector<double> by_row(p.want.dim(0));
  parallel_for(p.want.dim(0), kCostOfLogarithm * p.want.dim(1), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      by_row[i] = divergence_of_row(row_at(p.want, i), row_at(p.got, i), p.resolution);
  });
  return std::accumulate(by_row.begin(), by_row.end(), 0.0);
}

/// The class that wins most rows, as a detector's background or a speech model's blank does.
std::optional<int64_t> background_of(const Tensor& want) {
  if (want.dim(0) < kFewestSparseRows || want.dim(1) == 1) return {};
  Ints wins(want.dim(1));
  for (int64_t i = 0; i < want.dim(0); ++i) ++wins[best_of(row_at(want, i))];
  const auto most = std::ranges::max_element(wins);
  return 2 * *most > want.dim(0) ? std::optional(most - wins.begin()) : std::nullopt;
}

TaskReadings read_labels(const Predictions& p) {
  const auto rows = static_cast<double>(p.want.dim(0));
  Reading changed{Measure::kChangedLabels, 0, 0};
  Reading same{Measure::kSameTopLabel, 0, rows, Weight::kInforms};
  double uncertainty = 0;
  for (int64_t i = 0; i < p.want.dim(0); ++i) {
    const Row want = row_at(p.want, i);
    const int64_t best = best_of(want);
    const bool differs = best != best_of(row_at(p.got, i));
    const bool is_sure =
        std::ranges::count_if(want, [&](float x) { return x > want[best] - kSureLead; }) == 1;
    same.distance += differs ? 1 : 0;
    changed.distance += differs && is_sure ? 1 : 0;
    changed.count += is_sure ? 1 : 0;
    uncertainty += 1 - want[best];
  }
  return {{{Measure::kDivergence, total_divergence(p), rows}, changed, same},
          uncertainty > kLeastUncertainty * rows};
}

/// The divergence is for each unit of probability that is no background, so that a thousand empty
/// rows do not dilute it.
TaskReadings read_detections(const Predictions& p, std::optional<int64_t> background,
                             bool is_mask) {
  TaskReadings found{.is_sparse = true};
  for (const double threshold : kDetectionThresholds)
    found.readings.push_back({is_mask ? Measure::kOverlap : Measure::kMissedDetections, 0, 0,
                              Weight::kDecides, fmt::format("at a score of {}", threshold)});
  Reading divergence{Measure::kDivergence, total_divergence(p), 0,
                     is_mask ? Weight::kInforms : Weight::kDecides};
  for (int64_t i = 0; i < p.want.size(); ++i) {
    const float want = p.want.data<float>()[i];
    const float got = p.got.data<float>()[i];
    if ((background && i % p.want.dim(1) == *background) || !std::isfinite(want)) continue;
    divergence.count += want;
    for (size_t level = 0; level < kDetectionThresholds.size(); ++level) {
      const double threshold = kDetectionThresholds[level];
      const bool crosses = std::max(want, got) > threshold + kDetectionMargin &&
                           std::min(want, got) < threshold - kDetectionMargin;
      found.readings[level].distance += crosses ? 1 : 0;
      found.readings[level].count += want > threshold || (is_mask && crosses) ? 1 : 0;
    }
  }
  found.is_telling = found.readings.front().count > 0;
  for (Reading& overlap : found.readings) {
    if (is_mask)
      overlap.count = std::max(overlap.count, kLeastMaskShare * static_cast<double>(p.want.dim(0)));
  }
  found.readings.push_back(divergence);
  return found;
}

}  // namespace

Predictions Predictions::of_logits(const Dense& want, const Tensor& got) {
  const bool competes = want.kind == Dense::Kind::kSoftmax;
  const auto probabilities = [&](const Tensor& logits) {
    const Tensor rows =
        with_classes_last(logits, competes ? std::optional(want.axis) : std::nullopt);
    return competes ? softmax_of_rows(rows)
                    : evaluate(Unary{Unary::Kind::kSigmoid}, {rows}).front();
  };
  return {.want = probabilities(want.tensor), .got = probabilities(got), .logits = want};
}

Predictions Predictions::of(const Tensor& want, const Tensor& got, const OutputTraits& traits) {
  const auto is_probability = [](float x) { return !(x < 0 || x > 1.001F); };
  const bool may_be_probabilities =
      std::ranges::all_of(Row(want.data<float>(), want.size()), is_probability);
  const std::optional<int64_t> axis =
      may_be_probabilities ? axis_that_sums_to_one(want) : std::nullopt;
  const bool is_declared =
      traits.info.origin >= Origin::kSource && traits.info.meaning == Meaning::kMask;
  if (may_be_probabilities && (axis || traits.holds_probabilities || is_declared))
    return {with_classes_last(want, axis), with_classes_last(got, axis), traits.probability_step};
  const std::optional<int64_t> classes = axis_of_logits(want.shape(), traits.info);
  return of_logits(
      {classes ? Dense::Kind::kSoftmax : Dense::Kind::kSigmoid, classes.value_or(0), want}, got);
}

TaskReadings Predictions::read(bool is_mask) const {
  const std::optional<int64_t> background = background_of(want);
  const bool has_labels = want.dim(1) > 1 && !background && !is_mask;
  return has_labels ? read_labels(*this) : read_detections(*this, background, is_mask);
}

Readings Predictions::read_text(const Tensor& tokens) const {
  const auto rows = static_cast<double>(want.dim(0));
  Reading same{Measure::kSameTopLabel, 0, rows, Weight::kInforms};
  for (int64_t i = 0; i < want.dim(0); ++i)
    same.distance += best_of(row_at(want, i)) != best_of(row_at(got, i)) ? 1 : 0;
  Readings readings{{Measure::kDivergence, total_divergence(*this), rows}, same};
  if (!tokens || tokens.size() != want.dim(0) || tokens.size() < 2) return readings;

  const Ints text = tokens.to_ints();
  const auto surprise = [&](Measure measure, const Tensor& predicted) {
    Reading sum{measure, 0, rows - 1, Weight::kInforms};
    for (int64_t i = 1; i < std::ssize(text); ++i)
      sum.distance -= std::log(
          row_at(predicted, i - 1)[std::clamp<int64_t>(text[i], 0, want.dim(1) - 1)] + 1e-30);
    return sum;
  };
  return chain(readings,
               {surprise(Measure::kSourcePerplexity, want), surprise(Measure::kPerplexity, got)});
}

}  // namespace pippin
