#include "ops/control.h"

#include "base/lists.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"

namespace pippin::coreai {
namespace {

TensorTypes result_types(const Node& n) {
  TensorTypes types;
  for (const Value result : n.outputs()) types.push_back(type_of(result));
  return types;
}

Vals declared_as(Emitter& e, Vals values, const TensorTypes& types) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = e.declared_as(values[i], types[i]);
  return values;
}

Block yielding(Emitter& e, const Graph& graph, const TensorTypes& arguments,
               const TensorTypes& results) {
  return e.region(graph, arguments,
                  [&](Emitter& inner, const Vals& /*arguments*/, const Vals& yielded) {
                    return inner.finish(kYield, declared_as(inner, yielded, results));
                  });
}

Vals add_with_results(Emitter& e, Operation op, const TensorTypes& types) {
  for (const TensorType& type : types) op.results.push_back(e.value(type));
  return e.add(std::move(op));
}

Legality check(const If& /*op*/, const Node& n) {
  const auto computes = [](const Graph& branch) {
    return std::ranges::any_of(branch.nodes,
                               [](const auto& node) { return !node->inputs.empty(); });
  };
  if (std::ranges::any_of(n.regions, computes)) return {};
  return Objection{"Apple's compiler fails on branches that compute nothing", branch_as_selection};
}

Vals write(Emitter& e, const If& /*op*/, const Node& n) {
  const TensorTypes types = result_types(n);
  Operation op{"controlflow.if_v1", {e[n.input(0)]}};
  for (const Graph& branch : n.regions) op.regions.push_back(yielding(e, branch, {}, types));
  return add_with_results(e, std::move(op), types);
}

Vals write(Emitter& e, const While& /*op*/, const Node& n) {
  const TensorTypes types = result_types(n);
  Vals initial;
  for (const Value variable : n.inputs) initial.push_back(e[variable]);
  Operation op{"controlflow.while_v1", declared_as(e, initial, types)};
  const auto decide = [](Emitter& inner, const Vals& variables, const Vals& goes_on) {
    return inner.finish("controlflow.condition_v1", chain(goes_on, variables));
  };
  op.regions.push_back(e.region(n.regions[0], types, decide));
  op.regions.push_back(yielding(e, n.regions[1], types, types));
  return add_with_results(e, std::move(op), types);
}

constexpr std::array kControlTable{
    lowering<If, write, check>(kStored),
    lowering<While, write>(kStored),
};

}  // namespace

std::span<const Lowering> control_lowerings() { return kControlTable; }

}  // namespace pippin::coreai
