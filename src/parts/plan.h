// Which weights go into which part of a model that is too large for one file.
#pragma once

#include "base/hash_map.h"
#include "ir/module.h"
#include "ir/value_map.h"

namespace pippin {

/// What the nodes of a tidy graph need of its weights.
class WeightUses {
 public:
  explicit WeightUses(const Graph& graph);

  /// The large constants that the node reads, also through nodes that take only constants.
  std::vector<Constant> of(const Node& node) const;
  /// Whether weights have gone into the value. Any other is computed in each part that needs it.
  bool is_costly(Value value) const { return value && costly_.contains(value); }

 private:
  ValueMap<std::vector<Constant>> constant_;
  ValueMap<bool> costly_;
};

/// At most this. What the functions share counts once.
int64_t weight_bytes(const Module& module);

/// The first part that holds each large constant, with at most `budget` bytes in a part. Cuts go
/// where the fewest values cross, which is between layers. Refuses if one node needs more.
HashMap<Constant, size_t> plan_parts(const Graph& graph, int64_t budget);

}  // namespace pippin
