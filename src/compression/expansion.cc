#include "compression/expansion.h"

#include "base/hash_map.h"
#include "ir/rewriter.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"
#include "runtime/lowering.h"
#include "verification/judge/policy.h"

namespace pippin {

void expand_weights(Module& module) {
  CompressedWeights expander;
  // By the stored levels, so that functions and tied layers still share them.
  HashMap<Constant, std::pair<Constant, Constant>> known;
  const auto expand = [&](const Node& node) -> Values {
    const std::optional<size_t> index = node.facts().weights;
    const Node* stored = index ? node.input(*index).producer() : nullptr;
    const Value floats = stored != nullptr ? expander.constant_for(*stored) : Value();
    if (!floats) return {};
    const Constant& scales = *stored->input(1).constant();
    const auto& [first_scales, first] =
        known.try_emplace(*stored->input(0).constant(), scales, *floats.constant()).first->second;
    Values layer =
        with_weights(node, first_scales == scales ? node.builder().constant(first) : floats);
    return large_weights(*layer.front().producer()) != nullptr ? layer : Values();
  };
  for (Model& model : module.functions) {
    if (!quantises_activations(model.graph)) apply_rule(model.graph, folder(), expand);
  }
}

}  // namespace pippin
