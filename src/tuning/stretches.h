// Where in a graph the nodes that stay in fp32 lie. They run off the Neural Engine, which costs
// little at a model's start or end, and a copy each way anywhere between.
#pragma once

#include "tuning/precision.h"

namespace pippin {

class Stretches {
 public:
  explicit Stretches(const Graph& graph);

  /// Whether no more than this share of the multiply-adds lies on a path to the node, itself
  /// included; or on a path from it.
  bool is_at_start(const Node& node, double share) const;
  bool is_at_end(const Node& node, double share) const;

  /// The share of the multiply-adds in fp32, and some more for each change of unit.
  double cost_of(const KeptNodes& kept) const;

 private:
  struct Depth {
    double from_start = 0;
    double from_end = 0;
  };

  const Graph& graph_;
  double total_ = 0;
  std::unordered_map<const Node*, Depth> depths_;
};

}  // namespace pippin
