#include "targets/overflow.h"

#include <unordered_map>

#include "base/option.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/sizes.h"
#include "passes/patterns.h"
#include "passes/value_ranges.h"

namespace pippin {
namespace {

constexpr Interval kAssumedIntegers{0, 0x1p24};

bool is_whole(Value x) { return x && x.type().is_tensor() && is_integer(x.dtype()); }

/// Its result wraps to the right number, even if its operands have wrapped.
bool is_modular(const Node& node) {
  const Value y = node.output();
  return is(y, Binary::Kind::kAdd) || is(y, Binary::Kind::kSub) || is(y, Binary::Kind::kMul) ||
         (node.op.only_moves() && is_whole(y)) || node.op.has(kMovesAllInputs);
}

bool can_grow(const Node& node) {
  const auto* reduction = node.as<Reduce>();
  return (is_modular(node) && node.as<Binary>() != nullptr) || node.as<CumSum>() != nullptr ||
         (reduction != nullptr && !node.facts().picks);
}

Interval range_of_input(const Port& port) {
  if (port.info.range.is_finite()) return port.info.range;
  const bool is_truth = port.means(Meaning::kMask) || port.means(Meaning::kCacheMask);
  const bool is_wide =
      port.type.is_tensor() && is_integer(port.type.dtype()) && bit_width(port.type.dtype()) >= 32;
  return is_truth ? Interval{0, 1} : is_wide ? kAssumedIntegers : Interval();
}

}  // namespace

std::vector<Obstacle> find_overflow(Model& model) {
  std::vector<Port>& ports = model.signature.inputs;
  const Values parameters = model.graph.parameters();
  Intervals inputs;
  // By an integer, an input whose range it follows: by choice, one whose range is not known.
  std::unordered_map<Value, Port*> follows;
  for (size_t i = 0; i < ports.size(); ++i) {
    inputs.push_back(range_of_input(ports[i]));
    if (is_whole(parameters[i]) && !ports[i].means(Meaning::kPastLength))
      follows[parameters[i]] = &ports[i];
  }
  if (follows.empty()) return {};

  const ValueRanges ranges(model.graph, inputs);
  std::vector<Obstacle> obstacles;
  const auto check = [&](Value x) {
    if (!follows.contains(x) || x.producer() == nullptr || bit_width(x.dtype()) < 64 ||
        !obstacles.empty())
      return;
    const Interval range = ranges.of(x);
    if (!range.is_finite() ||
        Interval{lowest_value(DType::kInt32), highest_value(DType::kInt32)}.holds(range))
      return;
    const Port& port = *follows.at(x);
    obstacles.push_back(
        {x.producer()->label(),
         fmt::format(
             "with '{}' up to {:.0f} it can reach {:.0f}, and the output's integers have 32 "
             "bits; if the input stays lower, say so with {}",
             port.name, range_of_input(port).magnitude(), range.magnitude(),
             Option{"range", "0..HIGHEST", port.name_in_source()})});
  };
  for_each_node(model.graph, [&](const Node& node) {
    if (node.as<ShapeOf>() != nullptr) return;
    for (const Value input : node.op.has(kMovesFirstInput) ? Values{node.input(0)} : node.inputs) {
      if (!follows.contains(input)) continue;
      if (!is_modular(node)) check(input);
      Port& port = *follows.at(input);
      const bool is_assumed = range_of_input(port) == kAssumedIntegers;
      if (is_whole(node.output()) && (is_assumed || !follows.contains(node.output())))
        follows[node.output()] = &port;
      if (is_assumed && can_grow(node))
        std::tie(port.info.range, port.info.range_origin) =
            std::pair(kAssumedIntegers, Origin::kAssumed);
    }
  });
  std::ranges::for_each(model.graph.results, check);
  return obstacles;
}

}  // namespace pippin
