#include "meanings/uses.h"

#include "base/hash_map.h"
#include "ops/classical.h"
#include "ops/control.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

/// What a port means shows near it, and a model can have thousands of ports.
constexpr size_t kLongestWalk = 2048;

}  // namespace

Uses::Uses(const Graph& graph) {
  for_each_node(graph, [&](const Node& node) {
    if (node.as<ShapeOf>() != nullptr) return;
    for (const Value input : node.inputs) {
      if (input && input.constant() == nullptr) readers_[input].push_back(&node);
    }
  });
}

const std::vector<const Node*>& Uses::readers(Value value) const {
  static const std::vector<const Node*> none;
  return readers_.contains(value) ? readers_.at(value) : none;
}

std::vector<Use> Uses::through(Value value, const UseTest& passes) const {
  std::vector<Use> uses;
  HashSet<const Node*> passed;
  Values reached{value};
  for (size_t i = 0; i < reached.size() && uses.size() < kLongestWalk; ++i) {
    for (const Node* node : readers(reached[i])) {
      uses.push_back({node, reached[i]});
      if (!passes(uses.back()) || !passed.insert(node).second) continue;
      for (const Value result : node->outputs()) reached.push_back(result);
    }
  }
  return uses;
}

std::vector<Use> Uses::of(Value value) const {
  return through(value, [](const Use& use) {
    return use.node->op.only_moves() && use.node->input(0) == use.operand;
  });
}

Value before_moves(Value x) {
  while (x.producer() != nullptr && x.producer()->op.only_moves()) x = x.operand(0);
  return x;
}

std::vector<const Node*> nodes_behind(Value x, const std::function<bool(const Node&)>& stops) {
  std::vector<const Node*> nodes;
  HashSet<const Node*> seen;
  const auto add = [&](Value value) {
    if (!value || value.producer() == nullptr || value.constant() != nullptr) return;
    if (value.produced_by<ShapeOf>() == nullptr && seen.insert(value.producer()).second)
      nodes.push_back(value.producer());
  };
  add(x);
  for (size_t i = 0; i < nodes.size() && nodes.size() < kLongestWalk; ++i) {
    if (!stops(*nodes[i])) std::ranges::for_each(dependencies(*nodes[i]), add);
  }
  return nodes;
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

std::optional<Decision> decision_decoded_by(Value x) {
  if (!x.type().is_tensor() || !is_integer(x.dtype()) || decision_behind(x)) return {};
  const auto decides = [](const Node& node) { return node.as<ArgReduce>() != nullptr; };
  const auto is_float_input = [](Value value) {
    return value && value.producer() == nullptr &&
           (!value.type().is_tensor() || is_float(value.dtype()));
  };
  const std::vector<const Node*> nodes = nodes_behind(x, decides);
  if (nodes.size() >= kLongestWalk) return {};
  std::optional<Decision> sole;
  for (const Node* node : nodes) {
    if (decides(*node) ? sole.has_value()
                       : std::ranges::any_of(dependencies(*node), is_float_input))
      return {};
    if (decides(*node)) sole = decision_behind(node->output());
  }
  return sole;
}

bool selects(const Node& node) {
  if (node.as<NonMaxSuppression>() != nullptr || node.as<TopK>() != nullptr) return true;
  // Suppression that is spelled out picks the best of the scores that it has not struck out, in a
  // loop without layers.
  if (node.as<ArgReduce>() != nullptr) return node.input(0).produced_by<Select>() != nullptr;
  bool has_layers = false;
  for (const Graph& region : node.regions)
    for_each_node(region, [&](const Node& inner) { has_layers = has_layers || is_layer(inner); });
  return node.as<While>() != nullptr && !has_layers;
}

}  // namespace pippin
