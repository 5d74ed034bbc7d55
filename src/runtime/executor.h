#pragma once

#include <functional>
#include <unordered_map>

#include "base/progress.h"
#include "runtime/datum.h"

namespace pippin {

struct RunHooks {
  Progress progress = {};
  /// Sees each computed tensor, with the value that holds it. Values keep their source's names.
  std::function<void(Value, const Tensor&)> observe = {};
  /// Hears how long each node without regions took.
  std::function<void(const Node&, double seconds)> timed = {};
  /// Gives every random op one seed, so that two forms of a model draw the same numbers.
  bool fixes_draws = false;
};

/// Runs a graph. Each op computes in at least fp32 and rounds its result to the type that the graph
/// declares. Weights are loaded as they are needed, and dropped after.
class Executor {
 public:
  /// Refuses a graph with nodes that cannot run, naming them all. `graph` is tidy.
  explicit Executor(const Graph& graph);

  /// Loads the weights for good, which makes runs faster and takes their memory.
  void keep_weights();

  /// Threads may call it at once.
  Data run(const Data& inputs, const RunHooks& hooks = {}) const;

 private:
  class Session;

  Graph graph_;
  /// The values that each node is the last to need.
  std::unordered_map<const Node*, Values> last_uses_;
  std::unordered_map<const Node*, Tensor> weights_;
};

}  // namespace pippin
