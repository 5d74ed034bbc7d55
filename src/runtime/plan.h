// What the executor works out once about a graph, so that a run only follows a list.
#pragma once

#include "runtime/fast.h"
#include "runtime/lowering.h"

namespace pippin {

struct Plan;

/// An elementwise node, as a stage in the tail of a fast kernel.
struct Link {
  simd::Stage stage;
  Value operand = {};
  /// The stage's alpha and beta, where they are computed.
  Value scale = {};
  Value zero = {};
};

/// One node, or a fast kernel with the elementwise nodes that alone read its result, in a chain.
struct Step {
  std::vector<const Node*> nodes;
  /// Without it there is one node, which runs by its plain kernel or by its regions.
  FastKernel fast = nullptr;
  Values inputs = {};  ///< Of the fast kernel.
  std::vector<Link> tail = {};
  /// Of the first node's results. Empty unless every size that it meets is fixed.
  Types types = {};
  Shape shape = {};  ///< Of the first of those results.
  /// Whether the result is the first input's elements as they lie, in that shape.
  bool is_view = false;
  /// Set if it is only some of them, from this one on.
  std::optional<int64_t> view_start = {};
  /// Whether its tensors are so small that it takes little longer than a report of progress.
  bool is_slight = false;
  std::vector<Plan> regions;
  Values spent = {};  ///< The values that no later step needs.

  const Node& first() const { return *nodes.front(); }
  Value result() const { return nodes.back()->output(); }
  /// With those that its regions read from outside.
  Values reads() const;
};

struct Plan {
  const Graph* graph;
  Values parameters;
  /// Constants have none: they are loaded when they are first read.
  std::vector<Step> steps;
  /// Its own values that are left at the end.
  Values spent = {};
};

/// `graph` is lowered. Unless the plan `fuses`, each node is a step, and the results are the same.
Plan plan_for(const Graph& graph, const CompressedWeights& weights, bool fuses);

/// For a Quantize or a Dequantize between fp32 and bytes, with one scale, that is not of weights.
std::optional<Link> quantisation_link(const Node& node);

/// The step for one node, which spends nothing.
Step step_alone(const Node& node, const CompressedWeights& weights);

}  // namespace pippin
