#include "targets/coreai/sizes.h"

#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool follows_from_inputs(const Builder& b, const Dim& size) {
  for (const Dim::Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Dim::Atom::Kind::kSymbol) {
        const std::optional<Builder::Origin> origin = b.origin_of(*atom);
        if (!origin || origin->value.producer() != nullptr) return false;
      } else if (!follows_from_inputs(b, atom->left) || !follows_from_inputs(b, atom->right)) {
        return false;
      }
    }
  }
  return true;
}

bool measures_intermediate(const Node& node) {
  return node.as<ShapeOf>() != nullptr && node.input(0).producer() != nullptr &&
         node.input(0).type().is_ranked();
}

Values as_arithmetic(const Node& node) {
  if (!measures_intermediate(node)) return {};
  Builder& b = node.builder();
  const Dims& shape = node.input(0).shape();
  const auto follows = [&](const Dim& size) { return follows_from_inputs(b, size); };
  if (!std::ranges::all_of(shape, follows)) return {};
  return {cast(sizes(b, shape), node.output().dtype())};
}

}  // namespace

void compute_shapes_from_inputs(Graph& graph) {
  bool is_needed = false;
  for_each_node(graph, [&](const Node& node) { is_needed |= measures_intermediate(node); });
  if (is_needed) apply_rule(graph, folder(), as_arithmetic);
}

}  // namespace pippin
