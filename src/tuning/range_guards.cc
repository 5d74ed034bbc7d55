#include "tuning/range_guards.h"

#include <unordered_set>

#include "meanings/uses.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/sizes.h"
#include "passes/patterns.h"
#include "passes/value_ranges.h"
#include "tuning/stretches.h"

namespace pippin {
namespace {

/// fp16 holds every whole number up to this.
constexpr double kLargestExactHalf = 2048;
/// A sum of so many values of about 1 leaves fp16 no headroom.
constexpr int64_t kLongSum = 1 << 14;
/// Of the multiply-adds, what may stay in fp32 before a model's own normalisation.
constexpr double kCheapShare = 0.005;

bool is_real(Value x) { return x && x.type().is_tensor() && is_float(x.dtype()); }

bool is_data(Value x) { return is_real(x) && !is_weight(x); }

/// Sound comes as fractions or in 16-bit levels, and a picture as fractions or as bytes.
Intervals input_ranges(const Model& model) {
  Intervals ranges;
  for (const Port& port : model.signature.inputs) {
    const bool is_stated = port.info.range_origin > Origin::kAssumed;
    ranges.push_back(is_stated                     ? port.info.range
                     : port.means(Meaning::kImage) ? Interval{-255, 255}
                                                   : Interval());
  }
  return ranges;
}

class RangeGuards {
 public:
  explicit RangeGuards(const Model& model)
      : model_(model), ranges_(model.graph, input_ranges(model)) {}

  KeptNodes find() {
    const Values inputs = model_.graph.parameters();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = model_.signature.inputs[i];
      if (is_real(inputs[i]) && !port.is_state() && !port.means(Meaning::kImage))
        front_[inputs[i]] = Stage::kSignal;
    }
    for (const auto& node : model_.graph.nodes) {
      follow_front_end(*node);
      follow_indices(*node);
      follow_sums(*node);
    }
    return kept_;
  }

 private:
  /// A front end filters its signal and takes magnitudes. It has no activation between its layers.
  enum class Stage : uint8_t { kSignal, kFiltered, kMagnitudes };

  void follow_front_end(const Node& node) {
    std::optional<Stage> stage;
    for (const Value input : node.inputs) {
      if (!is_data(input) || node.as<ShapeOf>() != nullptr) continue;
      if (!front_.contains(input)) return;
      stage = std::max(stage.value_or(Stage::kSignal), front_.at(input));
    }
    if (!stage) return;
    const Value y = node.output();
    const Facts facts = node.facts();
    if (is(y, Unary::Kind::kLog))
      return keep_up_to(node, "it leads to a logarithm, which needs every scale of its input");
    if (facts.scaling == Scaling::kNorm) return keep_if_cheap(node);
    if (is_own_normalisation(node)) keep_if_cheap(node);

    const bool rectifies = is(y, Unary::Kind::kAbs) || is_square(y) || facts.hazards.sums_squares ||
                           is(y, Unary::Kind::kSqrt);
    const bool bends = is(y, Unary::Kind::kRelu) || node.as<Activation>() != nullptr ||
                       node.as<PRelu>() != nullptr;
    const bool keeps_scale = facts.scaling != Scaling::kUnknown || node.as<Cast>() != nullptr ||
                             is(y, Binary::Kind::kPow);
    if (bends ? *stage == Stage::kFiltered : !keeps_scale && !rectifies) return;
    const Stage next = rectifies        ? Stage::kMagnitudes
                       : is_layer(node) ? std::max(*stage, Stage::kFiltered)
                                        : *stage;
    for (const Value result : node.outputs()) front_[result] = next;
  }

  static bool is_own_normalisation(const Node& node) {
    return is(node.output(), Binary::Kind::kDiv) && is_data(node.input(0)) &&
           is_data(node.input(1));
  }

  void keep_if_cheap(const Node& last) {
    if (!stretches_) stretches_.emplace(model_.graph);
    if (ranges_.follows_unknown(last.input(0)) && stretches_->is_at_start(last, kCheapShare))
      keep_up_to(last,
                 "it comes before the model's own normalisation, on an input of unknown range");
  }

  void keep_up_to(const Node& last, const char* reason) {
    std::vector<const Node*> open{&last};
    while (!open.empty()) {
      const Node* node = open.back();
      open.pop_back();
      if (!kept_.try_emplace(node, reason).second) continue;
      for (const Value input : node->inputs) {
        if (is_data(input) && input.producer() != nullptr) open.push_back(input.producer());
      }
    }
  }

  void follow_indices(const Node& node) {
    const bool makes_float =
        node.as<Cast>() != nullptr && is_real(node.output()) && is_integer(node.input(0).dtype());
    const bool is_large = makes_float && ranges_.of(node.input(0)).is_finite() &&
                          ranges_.of(node.input(0)).magnitude() > kLargestExactHalf;
    const auto is_index = [&](Value input) { return indices_.contains(input); };
    if (!is_large &&
        (indices_.empty() || !node.facts().picks || std::ranges::none_of(node.inputs, is_index)))
      return;
    kept_.try_emplace(&node, "it holds an index, and fp16 counts only to 2048");
    for (const Value result : node.outputs()) indices_.insert(result);
  }

  /// Such a sum stays in fp32 up to the op that scales it back.
  void follow_sums(const Node& node) {
    const auto* op = node.as<Reduce>();
    const bool adds =
        (op != nullptr && (op->kind == Reduce::Kind::kSum || op->kind == Reduce::Kind::kL1)) ||
        node.as<CumSum>() != nullptr;
    const auto is_sum = [&](Value input) { return sums_.contains(input); };
    const bool is_long = adds && is_real(node.output()) && term_count(node) >= kLongSum;
    if (!is_long && (sums_.empty() || is_layer(node) || std::ranges::none_of(node.inputs, is_sum)))
      return;
    if (is_long && ranges_.of(node.output()).magnitude() < kLongSum) return;
    kept_.try_emplace(&node, "it holds a sum over a long axis");
    if (is_long || node.facts().scaling == Scaling::kCommutes) sums_.insert(node.output());
  }

  static double term_count(const Node& node) {
    double count = 1;
    for (const int64_t axis : node.facts().axes.worked) {
      const int64_t size = node.input(0).dim(axis).highest();
      count *= size < Dim::kUnbounded ? static_cast<double>(size) : 1;
    }
    return count;
  }

  const Model& model_;
  ValueRanges ranges_;
  std::optional<Stretches> stretches_;
  std::unordered_map<Value, Stage> front_;
  std::unordered_set<Value> indices_;
  std::unordered_set<Value> sums_;
  KeptNodes kept_;
};

}  // namespace

bool has_known_range(const Port& input) {
  if (input.is_state() || input.info.range_origin > Origin::kAssumed || input.info.normalisation)
    return true;
  if (!input.type.is_tensor() || bit_width(input.type.dtype()) <= 8 ||
      input.type.dtype() == DType::kFloat16)
    return true;
  // Sound in 16-bit levels would overflow, so that its usual ranges are no help.
  return !input.means(Meaning::kTensor) && !input.means(Meaning::kSound) &&
         !input.means(Meaning::kEmbedding);
}

KeptNodes range_guards(const Model& model) { return RangeGuards(model).find(); }

}  // namespace pippin
