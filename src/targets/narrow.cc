#include "targets/narrow.h"

#include <set>
#include <unordered_set>
#include <utility>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "passes/simplify.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

DType in_core_ml(DType dtype) {
  if (is_integer(dtype)) return DType::kInt32;
  return is_float(dtype) && dtype != DType::kFloat16 ? DType::kFloat32 : dtype;
}

/// The values whose every digit can reach a result.
std::unordered_set<Value> exactly_needed(const Graph& graph) {
  std::unordered_set<Value> needed(graph.results.begin(), graph.results.end());
  std::vector<const Node*> nodes;
  for_each_node(graph, [&](const Node& node) {
    nodes.push_back(&node);
    for (const Graph& region : node.regions)
      needed.insert(region.results.begin(), region.results.end());
  });
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Facts facts = (*node)->facts();
    const bool passes_on = facts.picks && (*node)->results.size() == 1;
    if (passes_on && !needed.contains((*node)->output())) continue;
    for (const int64_t i : other_axes(facts.hazards.bound_inputs, std::ssize((*node)->inputs))) {
      if ((*node)->inputs[i]) needed.insert((*node)->inputs[i]);
    }
  }
  return needed;
}

/// Whether an op on integers of `dtype` can leave that type's range.
bool may_overflow(const Node& node, DType dtype) {
  if (node.as<Cast>() != nullptr) {
    const auto* bounds = node.input(0).produced_by<Activation>();
    const bool clipped = bounds != nullptr && bounds->kind == Activation::Kind::kClip &&
                         bounds->alpha >= lowest_value(dtype) &&
                         bounds->beta <= highest_value(dtype);
    const bool is_input =
        node.input(0).producer() == nullptr && node.input(0).dtype() == DType::kInt32;
    return !clipped && !holds_all_of(dtype, node.input(0).dtype()) && !(is_input && !node.source);
  }
  return !node.facts().picks && node.regions.empty();
}

Value wrapped(Value x, DType dtype) {
  const double modulus = highest_value(dtype) - lowest_value(dtype) + 1;
  return x - floor_divide(x - lowest_value(dtype), modulus) * modulus;
}

class Narrower : public Rewriter {
 public:
  Narrower(const Graph& graph, const Narrowing& types)
      : Rewriter(folder()), types_(types), needed_(exactly_needed(graph)) {}

  std::vector<Obstacle> obstacles;
  /// The float types in which the source computes, and that are now narrower.
  std::set<DType> lost;

 private:
  DType narrowed(DType dtype) const { return types_.narrowed(dtype); }

  Values visit(const Node& old, const Values& inputs) override {
    if (const auto* op = old.as<Const>()) return {narrow_constant(op->value, old)};
    if (!old.regions.empty()) return copy(old, inputs);
    if (old.as<Quantize>() != nullptr || old.op.has(kNeverFolded))
      return {keep_quantised(old, inputs)};
    const Op op = old.op.edited([this](const FieldRef& field) {
      if (DType* const* dtype = std::get_if<DType*>(&field.target)) **dtype = narrowed(**dtype);
    });
    Values results = builder().add_node(op, inputs);
    const DType dtype = old.output().dtype();
    if (is_integer(dtype) && bit_width(dtype) < bit_width(narrowed(dtype)) &&
        may_overflow(old, dtype))
      results[0] = wrapped(results[0], dtype);
    if (dtype == DType::kFloat64) lost.insert(dtype);
    return results;
  }

  Value keep_quantised(const Node& old, Values inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value original = old.inputs[i];
      if (!is_integer(original.dtype())) continue;
      inputs[i] = original.constant() != nullptr ? builder().constant(*original.constant())
                                                 : cast(inputs[i], original.dtype());
    }
    const Value result = builder().add_node(old.op, inputs).front();
    return cast(result, narrowed(result.dtype()));
  }

  Value narrow_constant(const Constant& value, const Node& node) {
    const DType dtype = narrowed(value.dtype());
    if (!is_integer(dtype) || holds_all_of(dtype, value.dtype()))
      return builder().constant(value.cast(dtype));
    std::vector<double> elements = value.load().to_doubles();
    bool reported = !needed_.contains(node.output());
    for (double& element : elements) {
      const double saturated = std::clamp(element, lowest_value(dtype), highest_value(dtype));
      if (saturated != element && !std::exchange(reported, true)) {
        const std::string& name = node.output().data().name;
        obstacles.push_back({name.empty() ? node.label() : fmt::format("constant '{}'", name),
                             fmt::format("it needs the integer {:.0f}, and {}'s have 32 bits",
                                         element, types_.runtime)});
      }
      element = saturated;
    }
    return builder().constant(Tensor::of(value.shape(), elements).cast(dtype));
  }

  Narrowing types_;
  std::unordered_set<Value> needed_;
};

}  // namespace

std::vector<Obstacle> narrow_to_32_bits(Model& model) {
  return narrow_types(model, {"Core ML", in_core_ml});
}

std::vector<Obstacle> narrow_types(Model& model, const Narrowing& types) {
  bool needed = false;
  for_each_node(model.graph, [&](const Node& node) {
    for (const Value output : node.outputs())
      needed = needed || types.narrowed(output.dtype()) != output.dtype();
  });
  if (!needed) return {};
  Narrower narrower(model.graph, types);
  model.graph = narrower.run(model.graph);
  apply_rule(model.graph, folder(), simplify);
  for (const DType dtype : narrower.lost)
    model.notices.add("type_narrowed", "{} has no {}, so that arithmetic is done in {}",
                      types.runtime, dtype, types.narrowed(dtype));
  return narrower.obstacles;
}

}  // namespace pippin
