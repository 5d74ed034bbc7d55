#include "verification/judge/output_traits.h"

#include <unordered_set>

#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/reduce.h"

namespace pippin {
namespace {

constexpr int kMostStepsBack = 12;

bool holds_probabilities(Value x, int steps) {
  const Node* node = x.producer();
  if (node == nullptr || steps == 0) return false;
  const auto* function = node->as<Unary>();
  if (node->as<Softmax>() != nullptr || (function && function->kind == Unary::Kind::kSigmoid))
    return true;
  if (node->op.has(kMovesAllInputs)) {
    return std::ranges::any_of(node->inputs,
                               [&](Value part) { return holds_probabilities(part, steps / 2); });
  }
  const bool keeps_values =
      node->op.only_moves() || node->as<Quantize>() != nullptr || node->as<Dequantize>() != nullptr;
  return keeps_values && holds_probabilities(node->input(0), steps - 1);
}

std::optional<double> zero_level(Value x) {
  if (!x.type().is_tensor() || !is_integer(x.dtype())) return {};
  while (x.producer() != nullptr && x.producer()->op.only_moves()) x = x.operand(0);
  if (x.produced_by<Quantize>() == nullptr) return {};
  return x.operand(2) ? x.operand(2).scalar().value_or(0) : 0;
}

std::optional<Decision> decision_behind(Value x) {
  while (const Node* node = x.producer()) {
    if (const auto* op = node->as<ArgReduce>())
      return Decision{node->input(0), op->axis, op->kind == ArgReduce::Kind::kMax};
    if (const auto* op = node->as<TopK>(); op != nullptr && x == node->output(1))
      return Decision{node->input(0), op->axis, op->largest};
    const bool picks_label = node->as<Gather>() != nullptr &&
                             node->input(0).constant() != nullptr && node->input(0).rank() == 1;
    if (!picks_label && !node->op.has(kKeepsOrder) && node->as<Lookup>() == nullptr) break;
    x = node->input(picks_label ? 1 : 0);
  }
  return {};
}

std::unordered_set<const Node*> nodes_after_draws(const Graph& graph) {
  std::unordered_set<const Node*> found;
  for (const auto& node : graph.nodes) {
    bool draws = node->as<Random>() != nullptr;
    for (const Graph& region : node->regions)
      for_each_node(region, [&](const Node& inner) { draws = draws || inner.as<Random>(); });
    const auto is_drawn = [&](Value input) { return input && found.contains(input.producer()); };
    if (draws || (!found.empty() && std::ranges::any_of(dependencies(*node), is_drawn)))
      found.insert(node.get());
  }
  return found;
}

}  // namespace

std::vector<OutputTraits> traits_of_outputs(const Graph& graph) {
  const std::unordered_set<const Node*> drawn = nodes_after_draws(graph);
  std::vector<OutputTraits> traits;
  for (const Value result : graph.results) {
    traits.push_back({.holds_probabilities = holds_probabilities(result, kMostStepsBack),
                      .depends_on_draws = drawn.contains(result.producer()),
                      .zero_level = zero_level(result),
                      .decision = decision_behind(result)});
  }
  return traits;
}

}  // namespace pippin
