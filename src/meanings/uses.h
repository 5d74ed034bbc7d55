// What a graph does with a value, and where a value comes from.
#pragma once

#include "ir/graph.h"
#include "ir/value_map.h"

namespace pippin {

/// A node, and the input through which a value reaches it.
struct Use {
  const Node* node;
  Value operand;
};

using UseTest = std::function<bool(const Use&)>;

/// The readers of each value. Asking for a value's shape is no use of it.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  const std::vector<const Node*>& readers(Value value) const;
  /// Those of the value, and those of the results of each use that it `passes`, nearest first.
  std::vector<Use> through(Value value, const UseTest& passes) const;
  /// Those of the value and of its copies.
  std::vector<Use> of(Value value) const;

 private:
  ValueMap<std::vector<const Node*>> readers_;
};

/// Whether the node multiplies and adds, as a convolution, a product or attention does.
inline bool is_layer(const Node& node) { return !node.facts().work.empty(); }

/// The value whose elements x holds, in another order, shape or type.
Value before_moves(Value x);

/// The nodes that x is computed from, nearest first. The walk does not go on behind a node that
/// `stops` it, nor through a shape.
std::vector<const Node*> nodes_behind(Value x, const std::function<bool(const Node&)>& stops);

/// A value that names the best of some scores, by their indices or by labels.
struct Decision {
  Value scores;
  int64_t axis;
  bool largest;
};
std::optional<Decision> decision_behind(Value x);
/// For integers that are computed from one arg-max and from no other floats, as CTC's tokens are.
std::optional<Decision> decision_decoded_by(Value x);

/// Whether the node picks a few of many candidates by their scores.
bool selects(const Node& node);

}  // namespace pippin
