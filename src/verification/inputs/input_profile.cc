#include "verification/inputs/input_profile.h"

#include <cmath>
#include <numeric>

#include "base/lists.h"
#include "meanings/inference.h"
#include "meanings/uses.h"
#include "ops/classical.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/norm.h"

namespace pippin {
namespace {

using Numbers = std::vector<double>;

constexpr int64_t kLongestList = 1 << 16;
/// Normalised values mostly lie within so many deviations.
constexpr double kDeviations = 2;
/// A model that scales down larger values takes them in natural units.
constexpr double kLargestUsualValue = 8;
/// A trained first layer with filters this weak reads pixels up to 255.
constexpr double kWeakFilter = 0.04;

double mean_of(const Numbers& numbers) {
  return std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
}

double entry(const Numbers& numbers, size_t index) { return numbers[index % numbers.size()]; }

bool is_kind(const Node& node, Binary::Kind kind) {
  return node.as<Binary>() != nullptr && node.as<Binary>()->kind == kind;
}

/// Follows x * scale + shift through the nodes with which a model normalises its input.
class LeadingAffine {
 public:
  /// Returns whether the node is one of them.
  bool follow(const Node& node, Value x) {
    if (node.op.only_moves() && node.input(0) == x) {
      keeps_axes_ = keeps_axes_ && node.as<Cast>() != nullptr;
      return true;
    }
    if (node.as<Impute>() != nullptr) return true;
    if (node.as<BatchNorm>() != nullptr) return follow_statistics(node);
    if (node.as<Binary>() == nullptr) return false;
    const bool comes_first = node.input(0) == x;
    Numbers numbers = listed(node.input(comes_first ? 1 : 0));
    if (numbers.empty()) return false;
    if (is_kind(node, Binary::Kind::kAdd)) return apply({1}, numbers);
    if (is_kind(node, Binary::Kind::kMul)) return apply(numbers, {0});
    const bool subtracts = is_kind(node, Binary::Kind::kSub);
    if (!comes_first || (!subtracts && !is_kind(node, Binary::Kind::kDiv))) return false;
    for (double& number : numbers) number = subtracts ? -number : 1 / number;
    return subtracts ? apply({1}, numbers) : apply(numbers, {0});
  }

  /// The values that it takes to the usual ones.
  Spread spread() const {
    Spread found{.axes_after = axes_after_};
    for (size_t i = 0; i < scale_.size(); ++i) {
      const double centre = -shift_[i] / scale_[i];
      const bool is_usable = std::isfinite(centre) && std::isfinite(scale_[i]);
      found.centre.push_back(is_usable ? centre : 0);
      found.radius.push_back(is_usable ? kDeviations / std::abs(scale_[i]) : 1);
    }
    return found;
  }

 private:
  /// A constant's numbers if they run along one axis of the input, or else their mean.
  Numbers listed(Value operand, std::optional<int64_t> axes_after = {}) {
    const Constant* constant = operand.constant();
    if (constant == nullptr || constant->size() == 0 || constant->size() > kLongestList ||
        !is_number(constant->dtype()))
      return {};
    const Numbers numbers = constant->load().to_doubles();
    const Shape& shape = constant->shape();
    const int64_t after = axes_after.value_or(
        std::find(shape.rbegin(), shape.rend(), constant->size()) - shape.rbegin());
    const bool is_same_axis =
        scale_.size() == 1 || (after == axes_after_ && numbers.size() == scale_.size());
    if (!keeps_axes_ || without_ones(shape).size() != 1 || !is_same_axis) return {mean_of(numbers)};
    axes_after_ = after;
    return numbers;
  }

  bool follow_statistics(const Node& node) {
    Numbers shift = listed(node.input(1), node.input(0).rank() - 2);
    Numbers scale = listed(node.input(2), node.input(0).rank() - 2);
    if (shift.empty() || scale.empty()) return false;
    for (double& mean : shift) mean = -mean;
    for (double& variance : scale) variance = 1 / std::sqrt(variance);
    apply({1}, shift);
    apply(scale, {0});
    return false;
  }

  bool apply(const Numbers& factors, const Numbers& terms) {
    const size_t size = std::max({scale_.size(), factors.size(), terms.size()});
    scale_.resize(size, scale_.front());
    shift_.resize(size, shift_.front());
    for (size_t i = 0; i < size; ++i) {
      scale_[i] *= entry(factors, i);
      shift_[i] = shift_[i] * entry(factors, i) + entry(terms, i);
    }
    return true;
  }

  Numbers scale_{1};
  Numbers shift_{0};
  int64_t axes_after_ = 0;
  bool keeps_axes_ = true;
};

/// A little beyond each feature's lowest and highest threshold.
Spread around_thresholds(const TreeEnsemble& trees, int64_t features) {
  Numbers lowest(features, INFINITY);
  Numbers highest(features, -INFINITY);
  for (size_t node = 0; node < trees.tests.size(); ++node) {
    const int64_t feature = trees.features[node];
    if (trees.tests[node] == TreeEnsemble::kLeaf || feature >= features ||
        !std::isfinite(trees.thresholds[node]))
      continue;
    lowest[feature] = std::min(lowest[feature], trees.thresholds[node]);
    highest[feature] = std::max(highest[feature], trees.thresholds[node]);
  }
  Spread spread{Numbers(features, 0), Numbers(features, 1)};
  for (int64_t i = 0; i < features; ++i) {
    if (lowest[i] > highest[i]) continue;
    spread.centre[i] = (lowest[i] + highest[i]) / 2;
    if (lowest[i] < highest[i]) spread.radius[i] = 0.6 * (highest[i] - lowest[i]);
  }
  return spread;
}

/// The span of each column.
Spread around_rows(const Tensor& rows) {
  const Numbers values = rows.to_doubles();
  const int64_t width = rows.dim(1);
  Spread spread;
  for (int64_t column = 0; column < width; ++column) {
    Numbers own;
    for (int64_t at = column; at < rows.size(); at += width) own.push_back(values[at]);
    const auto [lowest, highest] = std::ranges::minmax(own);
    spread.centre.push_back((lowest + highest) / 2);
    spread.radius.push_back((highest - lowest) / 2);
  }
  return spread;
}

bool has_weak_filters(const Node& node) {
  const Constant* weights = node.as<Conv>() != nullptr ? node.input(1).constant() : nullptr;
  if (weights == nullptr || weights->size() == 0 || weights->size() > kLongestList) return false;
  double power = 0;
  for (const double weight : weights->load().to_doubles()) power += weight * weight;
  return std::sqrt(power / static_cast<double>(weights->shape()[0])) < kWeakFilter;
}

class Profiler {
 public:
  explicit Profiler(const Graph& graph) : uses_(graph) {}

  InputProfile profile(const Port& port, Value input) const {
    const PortInfo& info = port.info;
    if (!input.type().is_ranked() || input.dtype() == DType::kString)
      return {{Spread::between(0, 1)}};
    if (info.range.is_finite() && info.range_origin != Origin::kAssumed)
      return {{Spread::between(info.range.lowest, info.range.highest)}};
    if (port.is_image()) return {{Spread::between(0, 255)}};
    if (info.normalisation) return {{after(*info.normalisation, input.type())}};
    return is_float(input.dtype()) ? of_floats(input, info.meaning)
                                   : of_integers(input, info.meaning);
  }

 private:
  static Spread after(const Normalisation& normalisation, const Type& type) {
    constexpr double kMiddleGrey = 127.5;
    Spread spread{.axes_after = picture_has_channels_last(type).value_or(false) ? 0 : 2};
    for (size_t i = 0; i < normalisation.scale.size(); ++i) {
      spread.centre.push_back(kMiddleGrey * normalisation.scale[i] + normalisation.bias[i]);
      spread.radius.push_back(kMiddleGrey * std::abs(normalisation.scale[i]));
    }
    return spread;
  }

  InputProfile of_integers(Value input, Meaning meaning) const {
    // Wide integers that index no table are most often counts or small codes.
    const Spread usual =
        bit_width(input.dtype()) > 8
            ? Spread::between(1, 4)
            : Spread::between(lowest_value(input.dtype()), highest_value(input.dtype()));
    if (meaning != Meaning::kSwitch) return {{usual}};
    Numbers compared;
    for (const Use& use : uses_.of(input)) {
      const std::optional<double> other =
          is_kind(*use.node, Binary::Kind::kEqual) ? use.node->input(1).scalar() : std::nullopt;
      if (other && !contains(compared, *other)) compared.push_back(*other);
    }
    if (compared.empty() || input.dtype() == DType::kBool) return {{Spread::between(0, 1)}, {0, 1}};
    return {{usual}, chain(compared, {std::ranges::max(compared) + 1})};
  }

  InputProfile of_floats(Value input, Meaning meaning) const {
    LeadingAffine normalisation;
    Value x = input;
    bool is_unchanged = true;
    while (uses_.readers(x).size() == 1 && normalisation.follow(*uses_.readers(x).front(), x)) {
      is_unchanged = is_unchanged && uses_.readers(x).front()->as<Binary>() == nullptr;
      x = uses_.readers(x).front()->output();
    }
    const Spread implied = normalisation.spread();
    const Node* first = uses_.readers(x).empty() ? nullptr : uses_.readers(x).front();
    if (meaning == Meaning::kImage)
      return {.spreads = of_pixels(implied, is_unchanged && first && has_weak_filters(*first))};
    if (first != nullptr && is_unchanged && x.rank() == 2 && x.dim(1).is_static() &&
        x.dim(1) != 0) {
      if (const auto* trees = first->as<TreeEnsemble>())
        return {.spreads = {around_thresholds(*trees, x.dim(1).value())}};
      const Constant* vectors = first->as<Svm>() ? first->input(Svm::kVectors).constant() : nullptr;
      if (vectors != nullptr && vectors->size() > 0)
        return {.spreads = {around_rows(vectors->load())}};
    }
    const std::vector<Spread> usual{Spread::between(-1, 1), Spread::between(0, 1),
                                    Spread::between(-4, 4), Spread::between(-0.1, 0.1)};
    double reach = 0;
    for (size_t i = 0; i < implied.centre.size(); ++i)
      reach = std::max(reach, std::abs(implied.centre[i]) + implied.radius[i]);
    constexpr double kSixteenBits = 32768;
    if (meaning == Meaning::kSound)
      return {{reach >= kSixteenBits ? Spread::between(-kSixteenBits, kSixteenBits) : usual[0]}};
    if (reach <= kLargestUsualValue) return {.spreads = usual};
    // Far from a mean that the model takes off, results are huge, and would drown the real ones.
    if (!all_equal(implied.centre, 0.0)) return {.spreads = {implied}};
    return {.spreads = {implied, usual[0], implied, usual[1]}};
  }

  static std::vector<Spread> of_pixels(const Spread& implied, bool has_weak_filters) {
    const Spread bytes = Spread::between(0, 255);
    const Spread fractions = Spread::between(0, 1);
    const double centre = mean_of(implied.centre);
    // It subtracts a mean, or divides by a deviation, that only bytes can have.
    constexpr double kDarkestMeanByte = 30;
    if (centre > kDarkestMeanByte || mean_of(implied.radius) > kDeviations * kDarkestMeanByte)
      return {bytes};
    if (0.2 < centre && centre < 0.8) return {fractions};
    if (has_weak_filters) return {bytes, fractions};
    return {fractions, Spread::between(-1, 1), Spread::between(-2.1, 2.6)};
  }

  Uses uses_;
};

}  // namespace

std::vector<InputProfile> profile_inputs(const Model& model) {
  const Profiler profiler(model.graph);
  std::vector<InputProfile> profiles;
  for (const Value input : model.graph.parameters())
    profiles.push_back(profiler.profile(model.signature.inputs[profiles.size()], input));
  return profiles;
}

Interval Spread::span() const {
  Interval all{centre[0], centre[0]};
  for (size_t i = 0; i < centre.size(); ++i)
    all = hull(all, {centre[i] - radius[i], centre[i] + radius[i]});
  return all;
}

}  // namespace pippin
