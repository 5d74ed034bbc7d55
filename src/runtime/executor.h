#pragma once

#include <functional>

#include "base/progress.h"
#include "runtime/datum.h"

namespace pippin {

struct RunHooks {
  Progress progress = {};
  /// Sees each computed tensor, with the value that holds it. Values keep their source's names.
  std::function<void(Value, const Tensor&)> observe = {};
  /// Hears how long each node without regions took, with any elementwise nodes that it took in.
  std::function<void(const Node&, double seconds)> timed = {};
  /// Gives every random op one seed, so that two forms of a model draw the same numbers.
  bool fixes_draws = false;
  /// Lets `observe` see a tensor with its axes in any order, which saves a transpose.
  bool observes_in_any_order = false;
};

/// Runs a graph. Each op computes in at least fp32 and rounds its result to the type that the graph
/// declares. Weights are loaded as they are needed, and dropped after, unless they are few and the
/// graph runs again.
class Executor {
 public:
  /// Refuses a graph with nodes that cannot run, naming them all. `graph` is tidy.
  explicit Executor(const Graph& graph);

  /// Has the next run load the weights for good, which makes runs faster and takes their memory.
  void keep_weights();

  /// Threads may call it at once. An input that came from an earlier run and that nothing else
  /// holds, such as a state, may be updated in place.
  Data run(Data inputs, const RunHooks& hooks = {}) const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace pippin
