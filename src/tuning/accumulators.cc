#include "tuning/accumulators.h"

#include <unordered_set>

#include "base/lists.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr double kCarry = 1024;
/// A running mean that forgets more slowly than this stalls in fp16, as a sum does.
constexpr double kSlowDecay = 0.95;
constexpr const char* kStateOp = "state";

bool adds(const Node& node) {
  return is(node.output(), Binary::Kind::kAdd) || is(node.output(), Binary::Kind::kSub);
}

/// Whether the node hands this operand on whole, or all but whole.
bool hands_on(const Node& node, Value operand) {
  const Value y = node.output();
  if (is(y, Binary::Kind::kMul))
    return node.input(node.input(0) == operand ? 1 : 0).scalar() >= kSlowDecay;
  const bool picks_among_equals =
      node.as<Select>() != nullptr || is(y, Binary::Kind::kMin) || is(y, Binary::Kind::kMax);
  return adds(node) || picks_among_equals || (node.op.has(kKeepsOrder) && node.input(0) == operand);
}

/// The nodes that hand `start` on, in the graph's order.
std::vector<const Node*> path_from(const Graph& graph, Value start) {
  std::unordered_set<Value> reached{start};
  std::vector<const Node*> path;
  for (const auto& node : graph.nodes) {
    const auto is_handed_on = [&](Value input) {
      return reached.contains(input) && hands_on(*node, input);
    };
    if (std::ranges::none_of(node->inputs, is_handed_on)) continue;
    reached.insert(node->output());
    path.push_back(node.get());
  }
  return path;
}

bool accumulates(const Graph& graph, Value state, Value next) {
  if (!state.type().is_static() || state.dtype() != DType::kFloat32) return false;
  return std::ranges::any_of(path_from(graph, state), [&](const Node* node) {
    return adds(*node) &&
           (node->output() == next || contains(path_from(graph, node->output()), next.producer()));
  });
}

Value to_half(Value x) { return cast(cast(x, DType::kFloat16), DType::kFloat32); }

}  // namespace

Notices widen_accumulators(Model& model) {
  auto& [inputs, outputs, labels] = model.signature;
  const Values old = model.graph.parameters();
  const size_t states = inputs.size() - without_state(inputs).size();
  std::vector<size_t> from_end;
  for (size_t back = states; back > 0; --back) {
    if (accumulates(model.graph, old.end()[-back], model.graph.results.end()[-back]))
      from_end.push_back(back);
  }
  if (from_end.empty()) return {};

  Builder b(folder());
  Values arguments;
  for (const Value parameter : old)
    arguments.push_back(b.parameter(parameter.type(), parameter.data().name));
  Notices notices;
  const size_t output_count = outputs.size();
  for (const size_t back : from_end) {
    Value& state = arguments[old.size() - back];
    const Port port = inputs[old.size() - back];
    b.set_source(std::make_shared<Source>(Source{kStateOp, port.name}));
    const Value high = b.parameter(state.type());
    const Value low = b.parameter(state.type());
    state = high * kCarry + (state + low);
    for (const char* part : {"_high", "_low"}) {
      inputs.push_back({.name = port.name + part, .type = port.type, .role = Port::Role::kState});
      outputs.push_back(
          {.name = port.name + part + "_next", .type = port.type, .role = Port::Role::kState});
    }
    notices.add("state_widened",
                "'{0}' accumulates, so the states '{0}_high' and '{0}_low' hold the digits that "
                "fp16 would lose",
                port.name);
  }
  Values results = inline_graph(b, model.graph, arguments);
  for (const size_t back : from_end) {
    b.set_source(std::make_shared<Source>(Source{kStateOp, outputs[output_count - back].name}));
    const Value whole = results[output_count - back];
    const Value high = to_half(round(whole / kCarry));
    const Value rest = whole - high * kCarry;
    results[output_count - back] = to_half(rest);
    results.insert(results.end(), {high, rest - to_half(rest)});
  }
  model.graph = b.finish(results);
  tidy(model.graph);
  return notices;
}

KeptNodes accumulator_guards(const Graph& graph) {
  constexpr const char* kReason = "it accumulates into state";
  KeptNodes kept;
  for (const auto& node : graph.nodes) {
    if (!node->source || node->source->op != kStateOp ||
        !kept.try_emplace(node.get(), kReason).second)
      continue;
    for (const Node* later : path_from(graph, node->output())) kept.try_emplace(later, kReason);
  }
  return kept;
}

}  // namespace pippin
