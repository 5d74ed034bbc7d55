#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/op.h"

namespace pippin {

/// The node of the source model from which a node descends.
struct Source {
  std::string op;
  std::string name;
};

/// Nodes in an order in which they can run. A region is a Graph too, and may read the values of
/// the graphs around it.
struct Graph {
  std::vector<std::unique_ptr<ValueData>> parameter_data;
  std::vector<std::unique_ptr<Node>> nodes;
  Values results;

  Values parameters() const;
};

struct Node {
  Op op;
  Values inputs;
  std::vector<Graph> regions = {};
  std::shared_ptr<const Source> source = {};
  mutable std::vector<ValueData> results = {};
  size_t position = 0;  ///< Scratch space for `tidy`.

  template <class T>
  const T* as() const {
    return op.as<T>();
  }
  /// Null if the input is left out.
  Value input(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }
  Value output(size_t index = 0) const { return Value(&results.at(index)); }
  Values outputs() const;
  Builder& builder() const { return output().builder(); }
  Facts facts() const { return op.facts(*this); }
  /// How messages name the node, such as "Conv 'stem/conv'".
  std::string label() const;
};

template <class T>
const T* Value::produced_by() const {
  return data_ != nullptr && data_->producer != nullptr ? data_->producer->as<T>() : nullptr;
}

/// The values that a node reads: its inputs, and whatever its regions read from outside.
Values dependencies(const Node& node);

/// Visits each node, and those of its regions after it.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);

/// Drops the nodes that no result needs, counts each value's uses, and puts the nodes in
/// depth-first order from the results. That order depends on the data flow alone, not on the order
/// in which a C++ compiler chose to evaluate the operands of graph code.
void tidy(Graph& graph);

}  // namespace pippin
