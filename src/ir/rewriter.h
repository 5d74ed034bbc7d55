#pragma once

#include <functional>

#include "ir/builder.h"
#include "ir/value_map.h"

namespace pippin {

/// Builds a graph anew, node by node, so that no type can go stale. Override what is to change.
class Rewriter {
 public:
  explicit Rewriter(const Folder* folder) : builder_(folder) {}
  virtual ~Rewriter() = default;

  /// `graph` and the result are tidy.
  Graph run(const Graph& graph);

 protected:
  /// What stands for parameter `index` of the old graph.
  virtual Value visit_parameter(size_t index, Value old);
  /// What stands for the old node's results, given what stands for its inputs.
  virtual Values visit(const Node& old, const Values& inputs) { return copy(old, inputs); }
  /// Result `index` of the new graph.
  virtual Value visit_result(size_t /*index*/, Value value) { return value; }
  /// What a region yields, given what stands for the `old` result.
  virtual Value visit_region_result(Value /*old*/, Value value) { return value; }

  /// The old node on new inputs, with its regions rewritten.
  Values copy(const Node& old, const Values& inputs);
  Builder& builder() { return builder_; }

 private:
  Values copy_body(const Graph& graph, const Values& parameters);
  Values counterparts(const Values& old) const;
  void bind(Value old, Value counterpart);

  Builder builder_;
  ValueMap<Value> counterpart_;
};

/// Gives other values for a node's results, or nothing to leave the node be. The node stands in the
/// new graph, after its inputs have been rewritten.
using Rule = std::function<Values(const Node& node)>;

/// Offers each node to `rule` once. Returns whether any was replaced.
bool apply_rule(Graph& graph, const Folder* folder, const Rule& rule);

}  // namespace pippin
