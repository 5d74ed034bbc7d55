#include "verification/inputs/input_profile.h"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/lists.h"
#include "base/words.h"
#include "ops/classical.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

using Kind = InputProfile::Kind;
using Nodes = std::vector<const Node*>;
using Numbers = std::vector<double>;

constexpr int64_t kSmallestPicture = 16;
constexpr size_t kMostCopies = 256;
constexpr int64_t kLongestList = 1 << 16;
/// Normalised values mostly lie within so many deviations.
constexpr double kDeviations = 2;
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
class Normalisation {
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
  explicit Profiler(const Graph& graph) {
    for_each_node(graph, [&](const Node& node) {
      for (const Value input : node.inputs) {
        if (input && input.constant() == nullptr && node.as<ShapeOf>() == nullptr)
          readers_[input].push_back(&node);
      }
    });
  }

  InputProfile profile(const Port& port, Value input) {
    if (!input.type().is_ranked() || input.dtype() == DType::kString) return {};
    const std::vector<Use> uses = uses_of(input);
    const std::optional<bool> channels_last = picture_has_channels_last(input.type());
    if (input.size() != 1 && !port.is_image() && is_mask(port.name_in_source(), input, uses))
      return {Kind::kMask};
    if (input.dtype() == DType::kBool && input.size() == 1)
      return {.kind = Kind::kSwitch, .choices = {0, 1}};
    InputProfile found = is_float(input.dtype()) ? of_floats(input, channels_last.has_value())
                                                 : of_integers(input, uses);
    const bool holds_pixels = is_float(input.dtype()) || bit_width(input.dtype()) == 8;
    if (port.is_image() || (channels_last && holds_pixels)) {
      found.kind = Kind::kPicture;
      found.channels_last = !port.is_image() && channels_last.value_or(false);
    }
    if (port.is_image()) found.spreads = {Spread::between(0, 255)};
    return found;
  }

 private:
  /// A node that reads the input, or a copy of it.
  struct Use {
    const Node* node;
    Value copy;
  };

  std::vector<Use> uses_of(Value input) {
    std::vector<Use> uses;
    Values copies{input};
    for (size_t i = 0; i < copies.size() && i < kMostCopies; ++i) {
      for (const Node* node : readers_[copies[i]]) {
        const bool copies_it = node->op.only_moves() && node->input(0) == copies[i];
        if (copies_it) copies.push_back(node->output());
        uses.push_back({node, copies[i]});
      }
    }
    return uses;
  }

  static bool is_mask(const std::string& name, Value input, const std::vector<Use>& uses) {
    const auto is_added = [](const Use& use) { return is_kind(*use.node, Binary::Kind::kAdd); };
    const auto indexes = [](const Use& use) {
      return use.node->input(1) == use.copy && !use.node->facts().indexed.empty();
    };
    const auto is_read_as_truth = [](const Use& use) {
      const bool is_inverted =
          is_kind(*use.node, Binary::Kind::kSub) && use.node->input(0).scalar() == 1;
      return is_inverted ||
             (use.node->as<Cast>() != nullptr && use.node->output().dtype() == DType::kBool);
    };
    if (mentions(name, {"mask"}) && !mentions(name, {"masked"}))
      return !is_float(input.dtype()) || std::ranges::none_of(uses, is_added);
    return is_integer(input.dtype()) && bit_width(input.dtype()) > 8 &&
           std::ranges::none_of(uses, indexes) && std::ranges::any_of(uses, is_read_as_truth);
  }

  static InputProfile of_integers(Value input, const std::vector<Use>& uses) {
    int64_t table_size = Dim::kUnbounded;
    Numbers compared;
    for (const auto& [node, copy] : uses) {
      const std::optional<double> other = node->input(1) ? node->input(1).scalar() : std::nullopt;
      if (is_kind(*node, Binary::Kind::kEqual) && other && !contains(compared, *other))
        compared.push_back(*other);
      if (node->input(1) != copy) continue;
      for (const Dim& size : node->facts().indexed)
        table_size = std::min(table_size, size.lowest());
    }
    const auto between = [](double lowest, double highest) {
      return InputProfile{.spreads = {Spread::between(lowest, highest)}};
    };
    if (table_size < Dim::kUnbounded) return between(0, std::max<double>(table_size - 1, 0));
    if (!compared.empty() && input.size() == 1)
      return {.kind = Kind::kSwitch, .choices = chain(compared, {std::ranges::max(compared) + 1})};
    if (bit_width(input.dtype()) > 8) return between(1, 4);
    return between(lowest_value(input.dtype()), highest_value(input.dtype()));
  }

  InputProfile of_floats(Value input, bool is_picture) {
    Normalisation normalisation;
    Value x = input;
    bool is_unchanged = true;
    while (readers_[x].size() == 1 && normalisation.follow(*readers_[x].front(), x)) {
      is_unchanged = is_unchanged && readers_[x].front()->as<Binary>() == nullptr;
      x = readers_[x].front()->output();
    }
    const Spread implied = normalisation.spread();
    const Node* first = readers_[x].empty() ? nullptr : readers_[x].front();
    if (is_picture)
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
    if (reach <= 8) return {.spreads = usual};
    // Far from a mean that the model takes off, results are huge, and would drown the real ones.
    if (!all_equal(implied.centre, 0.0)) return {.spreads = {implied}};
    return {.spreads = {implied, usual[0], implied, usual[1]}};
  }

  static std::vector<Spread> of_pixels(const Spread& implied, bool has_weak_filters) {
    const Spread bytes = Spread::between(0, 255);
    const Spread fractions = Spread::between(0, 1);
    const double centre = mean_of(implied.centre);
    if (centre > 30 || mean_of(implied.radius) > 60) return {bytes};
    if (0.2 < centre && centre < 0.8) return {fractions};
    if (has_weak_filters) return {bytes, fractions};
    return {fractions, Spread::between(-1, 1), Spread::between(-2.1, 2.6)};
  }

  std::unordered_map<Value, Nodes> readers_;
};

}  // namespace

std::vector<InputProfile> profile_inputs(const Model& model) {
  Profiler profiler(model.graph);
  std::vector<InputProfile> profiles;
  for (const Value input : model.graph.parameters())
    profiles.push_back(profiler.profile(model.signature.inputs[profiles.size()], input));
  return profiles;
}

std::optional<bool> picture_has_channels_last(const Type& type) {
  if (!type.is_ranked() || type.rank() < 3 || type.rank() > 4) return {};
  const Dims sizes = sublist(type.shape(), type.rank() - 3);
  const auto are_channels = [&](const Dim& size) {
    return size == 3 || (size == 1 && type.rank() == 4);
  };
  const auto is_side = [](const Dim& size) { return size.highest() >= kSmallestPicture; };
  if (are_channels(sizes[0]) && is_side(sizes[1]) && is_side(sizes[2])) return false;
  if (is_side(sizes[0]) && is_side(sizes[1]) && are_channels(sizes[2])) return true;
  return {};
}

}  // namespace pippin
