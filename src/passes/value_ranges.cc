#include "passes/value_ranges.h"

#include "ops/index.h"
#include "ops/ranges.h"

namespace pippin {
namespace {

/// Larger constants are weights, which are not read for this.
constexpr int64_t kLargestScanned = 1 << 14;

bool holds_numbers(Value value) {
  return value && value.type().is_tensor() && value.dtype() != DType::kString;
}

Interval range_of_type(Value value) {
  if (!holds_numbers(value) || is_float(value.dtype()) || bit_width(value.dtype()) >= 32) return {};
  return value.dtype() == DType::kBool
             ? Interval{0, 1}
             : Interval{lowest_value(value.dtype()), highest_value(value.dtype())};
}

Interval range_of_constant(const Constant& constant) {
  if (constant.size() == 0 || constant.size() > kLargestScanned ||
      constant.dtype() == DType::kString)
    return {};
  Interval all{INFINITY, -INFINITY};
  for (const double element : constant.load().to_doubles()) {
    if (std::isnan(element)) return {};
    all = hull(all, {element, element});
  }
  return all;
}

/// Of small integer tensors that hold sizes.
std::optional<Interval> range_of_contents(const Contents& contents) {
  std::optional<Interval> all;
  for (const std::optional<Dim>& size : contents) {
    if (!size) return {};
    if (size->highest() >= Dim::kUnbounded) return Interval();
    const Interval own{static_cast<double>(size->lowest()), static_cast<double>(size->highest())};
    all = hull(all.value_or(own), own);
  }
  return all;
}

}  // namespace

ValueRanges::ValueRanges(const Graph& graph, const Intervals& inputs) {
  const Values parameters = graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Interval range = inputs[i].is_finite() ? inputs[i] : range_of_type(parameters[i]);
    known_[parameters[i]] = {range, !range.is_finite()};
  }
  for_each_node(graph, [this](const Node& node) { visit(node); });
}

Interval ValueRanges::of(Value value) const {
  if (!value) return {0, 0};
  if (known_.contains(value)) return known_.at(value).range;
  return value.constant() != nullptr ? range_of_constant(*value.constant()) : range_of_type(value);
}

Interval ValueRanges::range_of(const Node& node, Value result) const {
  if (const std::optional<Interval> sizes = range_of_contents(result.data().contents))
    return *sizes;
  const Facts facts = node.facts();
  if (node.as<TopK>() != nullptr)
    return result == node.output() ? of(node.input(0)) : index_range(node, {});
  if (facts.range != nullptr) {
    Intervals operands;
    for (const Value input : node.inputs) operands.push_back(of(input));
    return facts.range(node, operands);
  }
  if (node.op.has(kMovesFirstInput)) return of(node.input(0));
  if (!facts.picks) return {};
  Interval all = node.op.has(kMovesAllInputs) ? of(node.input(0)) : Interval{0, 0};
  for (const Value input : node.inputs) {
    if (holds_numbers(input) && input.dtype() == result.dtype()) all = hull(all, of(input));
  }
  return all;
}

void ValueRanges::visit(const Node& node) {
  if (node.as<Const>() != nullptr) return;
  const bool reads_unknown = node.op.has(kMovesFirstInput)
                                 ? follows_unknown(node.input(0))
                                 : std::ranges::any_of(dependencies(node), [&](Value input) {
                                     return input && follows_unknown(input);
                                   });
  for (const Value result : node.outputs()) {
    if (!holds_numbers(result)) continue;
    Interval range = range_of(node, result);
    if (std::isnan(range.lowest) || std::isnan(range.highest)) range = {};
    if (!range_of_type(result).holds(range)) range = range_of_type(result);
    const bool is_bounded = range.is_finite() || node.facts().scaling == Scaling::kNorm;
    known_[result] = {range, reads_unknown && !is_bounded};
  }
}

}  // namespace pippin
