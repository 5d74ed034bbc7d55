#include "passes/layout.h"

#include <unordered_map>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"
#include "runtime/reordering.h"

namespace pippin {
namespace {

/// Finds the islands, and the order of axes for each.
class LayoutPlan {
 public:
  explicit LayoutPlan(const Graph& graph) {
    for_each_node(graph, [&](const Node& node) { join(node); });
    for_each_node(graph, [&](const Node& node) { note_uses(node); });
    for (const Value result : graph.results) note_need(result, {});
    for (const Value value : order_) islands_[root(value)].shore.push_back(value);
    // An island decides in view of those that decided before it, so that no saving counts twice.
    for (const Value value : order_) {
      if (root(value) == value) choose(islands_[value]);
    }
  }

  /// Empty for a node that keeps its order.
  Ints permutation_for(const Node& node) {
    const auto found = members_.find(&node);
    return found != members_.end() ? islands_[root(found->second)].perm : Ints();
  }

 private:
  /// A Transpose that reads a value, or with a null node any other reader outside the island.
  using Need = const Node*;

  struct Entry {
    Value parent;
    std::vector<Need> needs = {};
    std::vector<const Node*> reductions = {};  ///< Readers in the island that drop axes.
  };

  struct Island {
    Values shore;
    Ints perm;  ///< Empty for the identity.
  };

  Value root(Value value) {
    if (entries_.try_emplace(value, Entry{value}).second) order_.push_back(value);
    while (entries_[value].parent != value) {
      Value& parent = entries_[value].parent;
      parent = entries_[parent].parent;
      value = parent;
    }
    return value;
  }

  void join(const Node& node) {
    const Values inputs = bound_inputs(node);
    if (inputs.empty()) return;
    members_[&node] = inputs[0];
    const bool drops = !dropped_axes(node).empty();
    const Value common = root(inputs[0]);
    for (const Value value : drops ? inputs : chain(inputs, node.outputs())) {
      entries_[root(value)].parent = common;
    }
    if (drops) entries_[inputs[0]].reductions.push_back(&node);
  }

  void note_need(Value value, Need need) {
    if (const auto found = entries_.find(value); found != entries_.end()) {
      found->second.needs.push_back(need);
    }
  }

  void note_uses(const Node& node) {
    for (const Graph& region : node.regions) {
      for (const Value result : region.results) note_need(result, nullptr);
    }
    if (node.as<ShapeOf>() != nullptr) return;
    const Values bound = members_.contains(&node) ? data_of(node) : Values();
    for (const Value input : sublist(node.inputs, std::ssize(bound))) {
      note_need(input, node.as<Transpose>() != nullptr ? &node : nullptr);
    }
  }

  /// The order in which a value is held, as far as its island has decided.
  Ints order_of(Value value) {
    const bool decided = entries_.contains(value) && !islands_[root(value)].perm.empty();
    return decided ? islands_[root(value)].perm : iota(0, value.rank());
  }

  bool is_made_in_island(Value value) const {
    return members_.contains(value.producer()) && dropped_axes(*value.producer()).empty();
  }

  /// The orders in which a value arrives or must leave. Each but the island's own costs a
  /// transpose.
  std::vector<Ints> outside_orders(Value value) {
    const Ints identity = iota(0, value.rank());
    std::vector<Ints> orders;
    if (const auto* arrival = value.produced_by<Transpose>()) {
      const Value source = value.operand(0);
      orders.push_back(pick(inverse_permutation(arrival->perm),
                            is_made_in_island(source) ? order_of(source) : identity));
    } else if (!is_made_in_island(value)) {
      orders.push_back(identity);
    }
    if (!is_made_in_island(value)) return orders;
    for (const Need need : entries_[value].needs) {
      const Ints order =
          need != nullptr ? pick(need->as<Transpose>()->perm, order_of(need->output())) : identity;
      if (!contains(orders, order)) orders.push_back(order);
    }
    return orders;
  }

  void choose(Island& island) {
    constexpr size_t kMostCandidates = 8;
    std::vector<std::pair<Value, Ints>> crossings;
    std::vector<const Node*> reductions;
    std::vector<Ints> candidates{iota(0, island.shore[0].rank())};
    for (const Value value : island.shore) {
      for (const Node* node : entries_[value].reductions) reductions.push_back(node);
      for (const Ints& order : outside_orders(value)) {
        crossings.emplace_back(value, order);
        if (candidates.size() < kMostCandidates && !contains(candidates, order))
          candidates.push_back(order);
      }
    }
    // A reshape is cheaper than any transpose, but not free.
    const auto cost = [&](const Ints& perm) {
      std::pair<int64_t, int64_t> transposes_and_reshapes;
      for (const auto& [value, order] : crossings) {
        if (order == perm) continue;
        ++(stored_alike(value, order, perm) ? transposes_and_reshapes.second
                                            : transposes_and_reshapes.first);
      }
      for (const Node* node : reductions) {
        const Ints held = inverse_permutation(restoring_permutation(*node, perm));
        if (!moves_nothing(node->output(), held)) ++transposes_and_reshapes.first;
      }
      return transposes_and_reshapes;
    };
    const auto cheaper = [&](const Ints& a, const Ints& b) { return cost(a) < cost(b); };
    const Ints best = *std::min_element(candidates.begin(), candidates.end(), cheaper);
    if (!std::ranges::is_sorted(best)) island.perm = best;
  }

  /// Whether two orders differ only in where they put axes of size 1.
  static bool stored_alike(Value value, Ints a, Ints b) {
    const auto is_unit = [&](int64_t axis) { return value.dim(axis) == 1; };
    std::erase_if(a, is_unit);
    std::erase_if(b, is_unit);
    return value.type().is_static() && a == b;
  }

  std::unordered_map<Value, Entry> entries_;
  Values
      order_;  ///< The keys of `entries_` as the graph meets them, for the sake of reproducibility.
  std::unordered_map<const Node*, Value> members_;  ///< Each node of an island, with a value of it.
  std::unordered_map<Value, Island> islands_;       ///< By their roots.
};

/// Puts each node of an island between two transposes. Those that meet cancel.
class LayoutRewriter : public Rewriter {
 public:
  explicit LayoutRewriter(const Graph& graph) : Rewriter(folder()), plan_(graph) {}

 private:
  Values visit(const Node& old, const Values& inputs) override {
    if (const auto* op = old.as<Transpose>()) return {permuted(inputs[0], op->perm)};
    if (const auto* op = old.as<ShapeOf>()) return {shape_before_transpose(*op, inputs[0])};
    const Ints perm = plan_.permutation_for(old);
    return perm.empty() ? copy(old, inputs) : add_permuted(old, inputs, perm);
  }

  LayoutPlan plan_;
};

Values reshape_if_nothing_moves(const Node& node) {
  const auto* op = node.as<Transpose>();
  if (op == nullptr || !moves_nothing(node.input(0), op->perm)) return {};
  return {reshape(node.input(0), node.output().shape())};
}

struct TransposeCount {
  int64_t moving = 0;
  int64_t idle = 0;
};

TransposeCount count_transposes(const Graph& graph) {
  TransposeCount count;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Transpose>()) {
      ++(moves_nothing(node.input(0), op->perm) ? count.idle : count.moving);
    }
  });
  return count;
}

}  // namespace

void sink_transposes(Graph& graph) {
  TransposeCount count = count_transposes(graph);
  if (count.moving + count.idle == 0) return;
  Graph rewritten = LayoutRewriter(graph).run(graph);
  // The plan only estimates what transposes shared among several islands cost.
  if (const TransposeCount after = count_transposes(rewritten); after.moving <= count.moving) {
    graph = std::move(rewritten);
    count = after;
  }
  if (count.idle > 0) apply_rule(graph, folder(), reshape_if_nothing_moves);
}

}  // namespace pippin
