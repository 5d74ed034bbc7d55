#include "parts/plan.h"

#include <algorithm>

#include "base/lists.h"
#include "ops/palette.h"

namespace pippin {
namespace {

constexpr int64_t kSmallestWeights = 1024;

int64_t stored_size(const Constant& constant) {
  return (constant.size() * bit_width(constant.dtype()) + 7) / 8;
}

/// By the indices of each palette, the bytes that they take once they are packed.
HashMap<Constant, int64_t> packed_sizes(const Graph& graph) {
  HashMap<Constant, int64_t> sizes;
  for_each_node(graph, [&](const Node& node) {
    const Constant* indices = node.as<Palette>() != nullptr ? node.input(0).constant() : nullptr;
    if (indices != nullptr)
      sizes[*indices] = (indices->size() * Palette::bits(node.input(1)) + 7) / 8;
  });
  return sizes;
}

/// For each of the nodes, how many costly values of earlier ones are needed from it on.
Ints crossing_counts(const std::vector<const Node*>& nodes) {
  ValueMap<size_t> last_use;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value input : dependencies(*nodes[i])) last_use[input] = i;
  }
  Ints counts(nodes.size() + 1);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value output : nodes[i]->outputs()) {
      if (!last_use.contains(output)) continue;
      ++counts[i + 1];
      --counts[last_use.at(output) + 1];
    }
  }
  for (size_t i = 1; i < counts.size(); ++i) counts[i] += counts[i - 1];
  return counts;
}

}  // namespace

WeightUses::WeightUses(const Graph& graph) {
  for (const auto& node : graph.nodes) {
    const Values inputs = dependencies(*node);
    const std::vector<Constant> weights = of(*node);
    const bool is_constant = !node->op.has(kImpure) && std::ranges::all_of(inputs, [&](Value x) {
      return constant_.contains(x);
    });
    const bool is_dear = !weights.empty() || node->op.has(kImpure) ||
                         std::ranges::any_of(inputs, [&](Value x) { return is_costly(x); });
    for (const Value output : node->outputs()) {
      if (is_constant) constant_[output] = weights;
      if (!is_constant && is_dear) costly_[output] = true;
    }
  }
}

std::vector<Constant> WeightUses::of(const Node& node) const {
  std::vector<Constant> weights;
  const auto add_own = [&](const Node& inner) {
    const auto* op = inner.as<Const>();
    if (op != nullptr && stored_size(op->value) >= kSmallestWeights) weights.push_back(op->value);
  };
  add_own(node);
  for (const Graph& region : node.regions) for_each_node(region, add_own);
  for (const Value input : dependencies(node)) {
    if (!constant_.contains(input)) continue;
    for (const Constant& constant : constant_.at(input)) {
      if (!contains(weights, constant)) weights.push_back(constant);
    }
  }
  return weights;
}

int64_t weight_bytes(const Module& module) {
  HashSet<Constant> seen;
  int64_t bytes = 0;
  for (const Model& model : module.functions) {
    for_each_node(model.graph, [&](const Node& node) {
      const auto* op = node.as<Const>();
      if (op != nullptr && seen.insert(op->value).second) bytes += stored_size(op->value);
    });
  }
  return bytes;
}

HashMap<Constant, size_t> plan_parts(const Graph& graph, int64_t budget) {
  const WeightUses uses(graph);
  std::vector<const Node*> nodes;
  for (const auto& node : graph.nodes) {
    if (uses.is_costly(node->output())) nodes.push_back(node.get());
  }
  const Ints crossing = crossing_counts(nodes);

  const HashMap<Constant, int64_t> packed = packed_sizes(graph);
  const auto size_of = [&](const Constant& weights) {
    return packed.contains(weights) ? packed.at(weights) : stored_size(weights);
  };

  HashMap<Constant, size_t> parts;
  for (size_t first = 0, part = 0; first < nodes.size(); ++part) {
    HashSet<Constant> held;
    int64_t bytes = 0;
    size_t cut = first;
    size_t end = first;
    bool is_half_full = false;
    for (; end < nodes.size(); ++end) {
      // A cut in the first half counts only if there is none in the second.
      const bool starts_second_half = !is_half_full && bytes > budget / 2;
      is_half_full = is_half_full || starts_second_half;
      if (bytes > 0 && (cut == first || starts_second_half || crossing[end] <= crossing[cut]))
        cut = end;
      for (const Constant& weights : uses.of(*nodes[end]))
        bytes += held.insert(weights).second ? size_of(weights) : 0;
      if (bytes > budget) break;
    }
    if (end == nodes.size()) cut = end;
    if (cut == first) refuse("{} alone has {} bytes of weights", nodes[end]->label(), bytes);
    for (; first < cut; ++first) {
      for (const Constant& weights : uses.of(*nodes[first])) parts.try_emplace(weights, part);
    }
  }
  return parts;
}

}  // namespace pippin
