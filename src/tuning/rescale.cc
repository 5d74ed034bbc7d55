#include "tuning/rescale.h"

#include <unordered_set>

#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool is_single(Value x) { return x && x.type().is_tensor() && x.dtype() == DType::kFloat32; }

/// A norm's results do not depend on its input's scale, if its epsilon follows.
std::optional<Op> norm_for(const Node& node, double factor) {
  if (node.facts().scaling != Scaling::kNorm) return {};
  return node.op.edited([&](const FieldRef& field) {
    if (field.name == "epsilon") *std::get<double*>(field.target) /= factor * factor;
  });
}

class Rescaler : public Rewriter {
 public:
  Rescaler(const Graph& graph, const std::function<bool(Value)>& is_large, double factor)
      : Rewriter(folder()), graph_(graph), is_large_(is_large), factor_(factor) {}

 private:
  Values visit(const Node& old, const Values& given) override {
    const bool reads_scaled =
        std::ranges::any_of(old.inputs, [&](Value x) { return scaled_.contains(x); });
    const bool gives_large =
        is_single(old.output()) && old.as<Const>() == nullptr && is_large_(old.output());
    if ((!reads_scaled && !gives_large) || old.as<ShapeOf>() != nullptr) return copy(old, given);
    Values inputs = given;
    const auto hold = [&](size_t i, bool as_scaled) {
      if (is_single(old.input(i))) inputs[i] = held(old.inputs[i], given[i], as_scaled);
    };
    const std::optional<Op> norm =
        scaled_.contains(old.input(0)) ? norm_for(old, factor_) : std::nullopt;
    const Scaling scaling = old.facts().scaling;
    const bool commutes = scaling == Scaling::kCommutes;
    const bool is_linear = scaling == Scaling::kProduct || scaling == Scaling::kQuotient;
    // A product takes one factor scaled, and its bias.
    const bool scales_second = scaling == Scaling::kProduct && !scaled_.contains(old.input(0)) &&
                               scaled_.contains(old.input(1));
    const size_t plain_factor = scales_second ? 0 : 1;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_linear_in_it = is_linear && i != plain_factor;
      hold(i, commutes || is_linear_in_it || (norm && i == 0));
    }
    Values results = builder().add_node(norm.value_or(old.op), inputs);
    for (size_t i = 0; i < results.size() && (commutes || is_linear); ++i) {
      if (!is_single(results[i])) continue;
      if (is_large_(old.output(i))) {
        scaled_.insert(old.output(i));
      } else {
        results[i] = results[i] * factor_;
      }
    }
    return results;
  }

  Value visit_result(size_t index, Value value) override {
    return held(graph_.results[index], value, /*as_scaled=*/false);
  }

  Value held(Value old, Value value, bool as_scaled) {
    if (scaled_.contains(old) == as_scaled) return value;
    if (as_scaled) return value * (1 / factor_);
    const std::shared_ptr<const Source> source = builder().source();
    builder().set_source(nullptr);
    const Value restored = value * factor_;
    builder().set_source(source);
    return restored;
  }

  const Graph& graph_;
  const std::function<bool(Value)>& is_large_;
  double factor_;
  std::unordered_set<Value> scaled_;  ///< Of the old graph.
};

}  // namespace

Graph rescaled(const Graph& graph, const std::function<bool(Value)>& is_large, double factor) {
  const auto has_regions = [](const auto& node) { return !node->regions.empty(); };
  if (std::ranges::any_of(graph.nodes, has_regions)) return Rewriter(folder()).run(graph);
  return Rescaler(graph, is_large, factor).run(graph);
}

}  // namespace pippin
