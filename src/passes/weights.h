// The learned weights of convolutions, products and embeddings.
#pragma once

#include "ir/graph.h"
#include "passes/pass.h"

namespace pippin {

/// Null unless the node has large float weights.
const Constant* large_weights(const Node& node);

/// A copy of the node that reads other weights.
Values with_weights(const Node& node, Value weights);

/// Makes one constant of an embedding table and a product's weights that hold the same numbers.
/// A pair is compared once, however many of the graphs hold it.
class WeightTies {
 public:
  void tie(Graph& graph);

 private:
  struct Comparison {
    Constant table;
    Constant weights;
    bool are_same;
  };

  bool are_same(const Constant& table, const Constant& weights);

  std::vector<Comparison> comparisons_;
};

/// Makes one constant of those that hold the same numbers, in a module of several functions.
Pass share_weights_pass();

}  // namespace pippin
