#pragma once

#include <map>

#include "ir/graph.h"

namespace pippin {

/// A value of the original graph, as the transpose of one in the arranged graph.
struct OriginalValue {
  Value value;
  Ints perm;  ///< Empty if it is that value itself.
};

struct Arrangement {
  Graph graph;
  /// By the numbers of the graph's values. Empty unless it is to be observed.
  std::multimap<size_t, OriginalValue> originals;
};

/// The lowered `graph` in the form that runs fastest: its pictures are channels-last from their
/// first convolution to their last, and its weights are packed. If it is to be observed, each of
/// its values can still be had, and has the same bits.
Arrangement arranged_for_speed(const Graph& graph, bool is_observed);

}  // namespace pippin
