#include "verification/judge/dense.h"

#include <algorithm>

#include "base/lists.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "verification/judge/policy.h"

namespace pippin {
namespace {

using Kind = Dense::Kind;

/// A lower logit is a mask's, which a conversion may have clamped.
constexpr float kMasked = -1e4F;
constexpr int64_t kMostPermutedAxes = 4;

/// A softmax ignores a shift of its logits. An error in a logit counts however small the logit is.
Power power_of(const Dense& want, const Tensor& got) {
  const auto* expected = want.tensor.data<float>();
  const auto* actual = got.data<float>();
  const bool competes = want.kind == Kind::kSoftmax;
  const int64_t length = competes ? want.tensor.dim(want.axis) : 1;
  const int64_t stride = competes ? strides_of(want.tensor.shape())[want.axis] : 1;
  Power power;
  for (int64_t row = 0; row < got.size() / length; ++row) {
    const int64_t first = row / stride * length * stride + row % stride;
    double centre = 0;
    double shift = 0;
    double count = 0;
    for (int64_t i = first; competes && i < first + length * stride; i += stride) {
      if (!(expected[i] > kMasked)) continue;
      centre += expected[i];
      shift += actual[i];
      ++count;
    }
    count = std::max(count, 1.0);
    for (int64_t i = first; i < first + length * stride; i += stride) {
      if (expected[i] > kMasked)
        power.add(expected[i] - centre / count, actual[i] - shift / count, 0);
    }
  }
  const double least_logit = power.count == 1 ? kLoneLogit : 1;
  if (want.kind <= Kind::kSoftmax)
    power.signal =
        std::max(power.signal, least_logit * least_logit * static_cast<double>(power.count));
  return power;
}

/// The tensor with its axes in each order that gives the shape, but for axes of size 1.
Tensors transposes_to(const Shape& shape, const Tensor& tensor) {
  const Tensor compact = tensor.reshaped(without_ones(tensor.shape()));
  Tensors found;
  Ints order = iota(0, compact.rank());
  do {
    if (pick(compact.shape(), order) != without_ones(shape)) continue;
    found.push_back(std::ranges::is_sorted(order) ? compact
                                                  : evaluate(Transpose{order}, {compact}).front());
  } while (compact.rank() <= kMostPermutedAxes && std::ranges::next_permutation(order).found);
  return found;
}

Tensor in_sorted_order(const Tensor& tensor) {
  std::vector<float> values = tensor.to_vector<float>();
  std::ranges::sort(values, [](float a, float b) { return std::strong_order(a, b) < 0; });
  return Tensor::vector(values);
}

DensePair best_fit(size_t index, const Dense& want, const std::vector<Tensor>& candidates) {
  constexpr double kPlainlyTheSame = 20;
  std::optional<DensePair> best;
  const auto offer = [&](const Tensor& got, const Power& power) {
    if (!best || power.noise < best->power.noise || std::isnan(best->power.noise))
      best = {index, want, got, power};
  };
  bool is_reshaped = false;
  for (const Tensor& candidate : candidates) {
    const Tensors transposes = transposes_to(want.tensor.shape(), candidate);
    is_reshaped = is_reshaped || transposes.empty();
    for (const Tensor& got : transposes.empty() ? Tensors{candidate} : transposes)
      offer(got.reshaped(want.tensor.shape()), power_of(want, got));
  }
  if (!is_reshaped || best.value().power.snr() > kPlainlyTheSame) return best.value();
  const Dense sorted{Kind::kThreshold, 0, in_sorted_order(want.tensor)};
  for (const Tensor& candidate : candidates)
    offer({}, power_of(sorted, in_sorted_order(candidate)));
  return best.value();
}

}  // namespace

std::vector<DensePair> pair_dense(const std::vector<Dense>& want, const std::vector<Dense>& got) {
  std::vector<DensePair> pairs;
  for (size_t i = 0; i < want.size(); ++i) {
    const auto is_alike = [&](const Dense& other) {
      return other.kind == want[i].kind && other.tensor.size() == want[i].tensor.size();
    };
    Tensors candidates;
    for (const Dense& other : got) {
      if (is_alike(other)) candidates.push_back(other.tensor.cast(DType::kFloat32));
    }
    if (want[i].tensor.size() == 0 ||
        std::ssize(candidates) != std::ranges::count_if(want, is_alike))
      continue;
    pairs.push_back(best_fit(i, {want[i].kind, want[i].axis, want[i].tensor.cast(DType::kFloat32)},
                             candidates));
  }
  return pairs;
}

}  // namespace pippin
