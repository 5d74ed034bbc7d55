#include "passes/optimise.h"

#include "ir/rewriter.h"
#include "passes/fuse.h"
#include "passes/layout.h"
#include "passes/loops.h"
#include "passes/simplify.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool optimise_with(Graph& graph, WeightTies& ties) {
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
  ties.tie(graph);
  return round < kMostRounds;
}

void optimise_model(Model& model, WeightTies& ties) {
  if (optimise_with(model.graph, ties)) return;
  model.notices.add("no_fixed_point",
                    "optimisation did not reach a fixed point, so some ops may be needless");
}

}  // namespace

bool optimise(Graph& graph) {
  WeightTies ties;
  return optimise_with(graph, ties);
}

Pass optimise_pass() {
  return {"optimise", [](Module& module) {
            WeightTies ties;
            const auto work = [&](Model& model) { optimise_model(model, ties); };
            return each_function("optimise", work).run(module);
          }};
}

}  // namespace pippin
