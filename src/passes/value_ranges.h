// The range of each value of a graph, from each op's facts and without running anything.
#pragma once

#include "ir/graph.h"
#include "ir/value_map.h"

namespace pippin {

class ValueRanges {
 public:
  /// `inputs` has an interval for each parameter. One that is not finite stands for an input of
  /// unknown range.
  ValueRanges(const Graph& graph, const Intervals& inputs);

  /// Holds every element. It is not finite where no useful bound is known, as after a layer.
  Interval of(Value value) const;
  /// Whether the value grows with an input of unknown range. A norm, a sigmoid, a clip or a table
  /// ends that.
  bool follows_unknown(Value value) const {
    return known_.contains(value) && known_.at(value).follows_unknown;
  }

 private:
  struct Known {
    Interval range = {};
    bool follows_unknown = false;
  };

  void visit(const Node& node);
  Interval range_of(const Node& node, Value result) const;

  ValueMap<Known> known_;
};

}  // namespace pippin
