#include "passes/layout.h"

#include <unordered_map>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool is_identity(const Ints& perm) { return std::is_sorted(perm.begin(), perm.end()); }

/// Whether transposing x would leave its elements where they are, so that a reshape will do.
bool moves_nothing(Value x, Ints perm) {
  if (!x.type().is_static()) return is_identity(perm);
  std::erase_if(perm, [&](int64_t axis) { return x.dim(axis) == 1; });
  return is_identity(perm);
}

/// transpose(x, perm), merged with a transpose that x comes from.
Value permuted(Value x, const Ints& perm) {
  if (const auto* earlier = x.produced_by<Transpose>()) {
    return permuted(x.operand(0), pick(earlier->perm, perm));
  }
  return transpose_weight(x, perm);
}

Values data_of(const Node& node) {
  const size_t count = std::min(node.facts().axes.data_inputs, node.inputs.size());
  return sublist(node.inputs, 0, static_cast<int64_t>(count));
}

/// The axes of its input that a node's result lacks.
Ints dropped_axes(const Node& node) {
  const AxisMap axes = node.facts().axes;
  return axes.drops_worked ? axes.worked : Ints();
}

/// The old node again, for data that has been transposed by `perm`.
Values add_again(const Node& old, Values inputs, const Ints& perm) {
  const AxisMap axes = old.facts().axes;
  if (axes.per_axis_input) {
    Value& list = inputs[*axes.per_axis_input];
    Ints order;
    for (int64_t first = 0; first < list.dim(0).value(); first += std::ssize(perm)) {
      for (const int64_t axis : perm) order.push_back(first + axis);
    }
    list = gather(list, order, 0);
  }
  const Op moved = old.op.along(pick(inverse_permutation(perm), axes.worked));
  return inputs[0].builder().add_node(moved, inputs);
}

/// The transpose that gives a node's results as they were, once its data is transposed by `perm`.
Ints restoring_permutation(const Node& node, const Ints& perm) {
  const Ints positions =
      pick(inverse_permutation(perm), other_axes(dropped_axes(node), std::ssize(perm)));
  const Ints ascending = sorted(positions);
  Ints restoring;
  for (const int64_t position : positions) {
    restoring.push_back(std::find(ascending.begin(), ascending.end(), position) -
                        ascending.begin());
  }
  return restoring;
}

/// The data that a node shares an order of axes with. Empty if the node needs the order it has.
/// Weights and vectors are no part of it, since they take any order for nothing.
Values bound_inputs(const Node& node) {
  const Values data = data_of(node);
  if (data.empty() || !node.output().type().is_ranked()) return {};
  const std::optional<size_t> list = node.facts().axes.per_axis_input;
  if (list && !node.input(*list).type().is_static()) return {};
  const int64_t rank = node.output().rank() + std::ssize(dropped_axes(node));
  Values bound;
  for (const Value input : data) {
    if (!input || is_weight(input)) continue;
    if (!input.type().is_ranked()) return {};
    if (input.rank() == rank) {
      bound.push_back(input);
    } else if (input.rank() > 1 || !input.type().is_static()) {
      return {};
    }
  }
  return rank > 1 ? bound : Values();
}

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
    if (!is_identity(best)) island.perm = best;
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
    if (const auto* op = old.as<ShapeOf>()) {
      if (const auto* earlier = inputs[0].produced_by<Transpose>()) {
        return {gather(builder().add(*op, inputs[0].operand(0)), earlier->perm, 0)};
      }
    }
    const Ints perm = plan_.permutation_for(old);
    return perm.empty() ? copy(old, inputs) : add_permuted(old, inputs, perm);
  }

  static Values add_permuted(const Node& old, Values inputs, const Ints& perm) {
    const size_t data_count = data_of(old).size();
    for (Value& input : std::span(inputs).first(data_count)) {
      if (input && input.rank() > 0) input = permuted(raised(input, std::ssize(perm)), perm);
    }
    Values results = add_again(old, inputs, perm);
    for (Value& result : results) result = transpose(result, restoring_permutation(old, perm));
    return results;
  }

  /// `with_rank` that keeps quantised weights so.
  static Value raised(Value x, int64_t rank) {
    if (x.rank() == rank || x.constant() != nullptr || !is_weight(x)) return with_rank(x, rank);
    Values parts = x.producer()->inputs;
    for (Value& part : parts) part = with_rank(part, rank);
    return x.builder().add_node(Dequantize{}, parts).front();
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
