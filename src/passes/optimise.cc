#include "passes/optimise.h"

#include "ir/rewriter.h"
#include "passes/fuse.h"
#include "passes/layout.h"
#include "passes/loops.h"
#include "passes/simplify.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"

namespace pippin {

bool optimise(Graph& graph) {
  collect_in_tensors(graph);
  sink_transposes(graph);
  // One round takes a whole chain, such as a convolution's batch norm and then its scale. A further
  // one only finds what became single-use in the round before.
  constexpr int kMostRounds = 12;
  const auto improve = [](const Node& node) {
    const Values fused = fuse(node);
    return fused.empty() ? simplify(node) : fused;
  };
  int round = 0;
  while (round < kMostRounds && apply_rule(graph, folder(), improve)) ++round;
  tie_weights(graph);
  return round < kMostRounds;
}

Pass optimise_pass() {
  return each_function("optimise", [](Model& model) {
    if (!optimise(model.graph))
      model.notices.add("no_fixed_point",
                        "optimisation did not reach a fixed point, so some ops may be needless");
  });
}

}  // namespace pippin
