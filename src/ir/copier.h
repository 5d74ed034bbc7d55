#pragma once

#include "base/hash_map.h"
#include "ir/builder.h"

namespace pippin {

/// Adds chosen nodes of a graph to a builder. For a whole graph, see `Rewriter` and `inline_graph`.
class Copier {
 public:
  explicit Copier(Builder& b) : b_(b) {}
  virtual ~Copier() = default;

  /// Has `values` stand for `old`. Those without names get the old ones'.
  void bind(const Values& old, const Values& values);
  Values counterparts(Values old) const;
  /// With its regions. Something must stand for all that it reads.
  void add(const Node& old);
  /// Gives what stands for the graph's results.
  Values add(const Graph& graph, const Values& arguments);

 protected:
  /// For a node without regions.
  virtual Values copy(const Node& old, const Values& inputs) { return b_.add_node(old.op, inputs); }
  /// What is bound to `old` in place of `value`.
  virtual Value stand_in(Value /*old*/, Value value) { return value; }
  Builder& builder() const { return b_; }

 private:
  Builder& b_;
  HashMap<Value, Value> counterpart_;
};

}  // namespace pippin
