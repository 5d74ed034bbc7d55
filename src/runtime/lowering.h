#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "runtime/simd/floats.h"

namespace pippin {

/// Compressed weights stand in a lowered graph as constants, which expand when they are loaded.
/// This tells how to read such a constant without that.
class CompressedWeights {
 public:
  /// The constant for a node that expands constants. Null if it is none, or of a rare form.
  Value constant_for(const Node& node);

  /// True too of fp16 weights that are cast to fp32.
  bool has(Value value) const;
  simd::Floats load(Value value) const;

 private:
  struct Entry {
    Constant expanded;
    std::function<simd::Floats()> load;
  };

  const Entry* find(Value value) const;

  std::unordered_multimap<size_t, Entry> entries_;  ///< By the constant's hash.
};

/// The same graph, of nodes that the executor can run as they are.
Graph lowered(const Graph& graph, CompressedWeights& weights);

}  // namespace pippin
