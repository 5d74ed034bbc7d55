// What the builder can tell of a node without running the graph.
#pragma once

#include <unordered_map>

#include "ir/builder.h"

namespace pippin {

/// The large constants of which folding has taken small parts. The parts of one share its loading.
class Wholes {
 public:
  /// Gives the whole, for one who takes `count` of its elements.
  std::function<Tensor()> loader(const Constant& whole, int64_t count);

 private:
  struct Whole;
  std::unordered_map<Constant, std::shared_ptr<Whole>> known_;
};

/// The node's results as constants, or nothing if it cannot or should not be folded.
Values fold(const Node& node, const Folder& folder, Wholes& wholes);

/// The elements of the node's one result, or nothing if it is not a small integer tensor or if none
/// of them is known.
Contents derive_contents(const Node& node, const Folder& folder);

}  // namespace pippin
