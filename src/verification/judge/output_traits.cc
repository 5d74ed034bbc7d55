#include "verification/judge/output_traits.h"

#include <unordered_set>

#include "meanings/uses.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/sizes.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

constexpr int kMostStepsBack = 12;

bool holds_probabilities(Value x, int steps) {
  const Node* node = x.producer();
  if (node == nullptr || steps == 0) return false;
  const auto* function = node->as<Unary>();
  if (node->as<Softmax>() != nullptr || (function && function->kind == Unary::Kind::kSigmoid))
    return true;
  if (node->op.has(kMovesAllInputs)) {
    return std::ranges::any_of(node->inputs,
                               [&](Value part) { return holds_probabilities(part, steps / 2); });
  }
  const bool keeps_values =
      node->op.only_moves() || node->as<Quantize>() != nullptr || node->as<Dequantize>() != nullptr;
  return keeps_values && holds_probabilities(node->input(0), steps - 1);
}

std::optional<double> zero_level(Value x) {
  if (!x.type().is_tensor() || !is_integer(x.dtype())) return {};
  const bool are_bytes = bit_width(x.dtype()) == 8;
  x = before_moves(x);
  if (are_bytes && is_float(x.dtype())) return 0;
  if (is_float(x.dtype()) && is_clipped_to_bytes(x)) return 0;
  if (x.produced_by<Quantize>() == nullptr) return {};
  return x.operand(2) ? x.operand(2).scalar().value_or(0) : 0;
}

std::optional<double> selection_floor(Value x) {
  const std::vector<const Node*> nodes = nodes_behind(x, is_layer);
  if (std::ranges::none_of(nodes, [](const Node* node) { return selects(*node); })) return {};
  double floor = 0;
  for (const Node* node : nodes) {
    const auto* op = node->as<Binary>();
    const bool is_threshold = op != nullptr && op->kind >= Binary::Kind::kGreater;
    const Value bound = node->as<NonMaxSuppression>() != nullptr ? node->input(4)
                        : is_threshold                           ? node->input(1)
                                                                 : Value();
    if (bound && bound.scalar() < 1.0) floor = std::max(floor, bound.scalar().value_or(0));
  }
  return floor;
}

/// The nodes that are `seeds`, hold one in a region, or follow from one.
std::unordered_set<const Node*> nodes_after(const Graph& graph,
                                            const std::function<bool(const Node&)>& is_seed) {
  std::unordered_set<const Node*> found;
  for (const auto& node : graph.nodes) {
    bool follows = is_seed(*node);
    for (const Graph& region : node->regions)
      for_each_node(region, [&](const Node& inner) { follows = follows || is_seed(inner); });
    const auto is_found = [&](Value input) { return input && found.contains(input.producer()); };
    follows = follows || (!found.empty() && std::ranges::any_of(dependencies(*node), is_found));
    if (follows && node->as<ShapeOf>() == nullptr) found.insert(node.get());
  }
  return found;
}

double picture_side(const Signature& signature) {
  for (const Port& port : signature.inputs) {
    if (port.means(Meaning::kImage) && port.type.is_static() && port.type.rank() > 0)
      return static_cast<double>(std::ranges::max(to_ints(port.type.shape())));
  }
  return OutputTraits().picture_side;
}

}  // namespace

std::vector<OutputTraits> traits_of_outputs(const Model& model) {
  const Graph& graph = model.graph;
  const auto drawn =
      nodes_after(graph, [](const Node& node) { return node.as<Random>() != nullptr; });
  const auto fed = nodes_after(graph, [](const Node& node) {
    return std::ranges::any_of(node.inputs, [](Value x) { return x && x.producer() == nullptr; });
  });
  const double side = picture_side(model.signature);
  std::vector<OutputTraits> all;
  for (const Value result : graph.results) {
    const Port& port = model.signature.outputs[all.size()];
    OutputTraits traits{.info = port.info,
                        .holds_probabilities = holds_probabilities(result, kMostStepsBack),
                        .depends_on_inputs = fed.contains(result.producer()),
                        .depends_on_draws = drawn.contains(result.producer()),
                        .zero_level = port.is_image() ? 0 : zero_level(result),
                        .selection_floor = selection_floor(result),
                        .picture_side = side};
    if (const std::optional<Decision> decision = decision_behind(result))
      traits.ranking = {decision->axis, decision->largest};
    if (const std::optional<Decision> decision = decision_decoded_by(result))
      traits.decoded_ranking = {decision->axis, decision->largest};
    if (before_moves(result).produced_by<Dequantize>() != nullptr)
      traits.probability_step = 1.0 / 255;
    all.push_back(traits);
  }
  return all;
}

}  // namespace pippin
