#include "targets/coreml/program/states.h"

#include <algorithm>
#include <unordered_map>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ir/state_padding.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/attention.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// How much the last axis of the port lacks.
int64_t padding_of(const Port& port) {
  if (!port.is_state() || !port.type.is_static() || port.type.rank() == 0) return 0;
  return state_padding(port.type.shape().back().value());
}

Type padded_type(const Port& port) {
  Dims shape = port.type.shape();
  shape.back() = shape.back() + padding_of(port);
  return port.type.with_shape(shape);
}

class StatePadder : public Rewriter {
 public:
  explicit StatePadder(const Signature& signature) : Rewriter(folder()), signature_(signature) {}

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Port& port = signature_.inputs[index];
    if (padding_of(port) == 0) return Rewriter::visit_parameter(index, old);
    return used_part(builder().parameter(padded_type(port), old.data().name), old.dim(-1));
  }

  /// A cache is updated in its padded form, so that only its new rows need padding.
  Values visit(const Node& old, const Values& inputs) override {
    const bool updates_rows = old.as<SliceUpdate>() != nullptr && padded_.contains(inputs[0]) &&
                              inputs[1].dim(-1) == inputs[0].dim(-1);
    if (!updates_rows) return copy(old, inputs);
    const Value whole = padded_.at(inputs[0]);
    const Dim padding = whole.dim(-1) - inputs[0].dim(-1);
    const Value further = builder().ints(chain(Ints(whole.rank() - 1), {padding.value()}));
    const Value ends = inputs[3] + cast(further, inputs[3].dtype());
    const Value updated =
        builder().add(old.op, whole, pad_axis(inputs[1], -1, 0, padding), inputs[2], ends);
    return {used_part(updated, inputs[0].dim(-1))};
  }

  Value visit_result(size_t index, Value value) override {
    const int64_t padding = padding_of(signature_.outputs[index]);
    if (padding == 0) return value;
    return padded_.contains(value) ? padded_.at(value) : pad_axis(value, -1, 0, padding);
  }

  Value used_part(Value whole, const Dim& width) {
    const Value part = slice(whole, -1, 0, width);
    padded_[part] = whole;
    return part;
  }

  const Signature& signature_;
  std::unordered_map<Value, Value> padded_;
};

/// For an attention that is spelled out, as one with sinks is.
Values with_grouped_rows(const Node& node) {
  const Value rows = node.input(0);
  if (node.as<MatMul>()->transpose_a || !rows.type().is_static() || rows.rank() != 4 ||
      !node.output().type().is_static())
    return {};
  const Value shared = shared_heads(node.input(1));
  if (!shared || rows.dim(1) != node.input(1).dim(1)) return {};
  const Dim group = floor_div(rows.dim(1), shared.dim(1));
  const Value grouped =
      reshape(rows, {rows.dim(0), shared.dim(1), group * rows.dim(2), rows.dim(3)});
  return {reshape(node.builder().add(node.op, grouped, shared), node.output().shape())};
}

Values with_grouped_queries(const Node& node) {
  if (node.as<MatMul>() != nullptr) return with_grouped_rows(node);
  const auto* op = node.as<Attention>();
  const Value queries = node.input(0);
  const Value keys = node.input(1);
  if (op == nullptr || !queries.type().is_static() || !keys.type().is_static() ||
      queries.rank() != 4 || queries.dim(1) == keys.dim(1))
    return {};
  const Dim group = floor_div(queries.dim(1), keys.dim(1));
  const auto grouped = [&](Value x) {
    return reshape(x, {x.dim(0), keys.dim(1), group * x.dim(2), x.dim(3)});
  };
  Value mask = op->with_reach(node.input(3), queries, keys, node.input(4));
  if (mask) mask = with_rank(mask, 4);
  if (mask && mask.dim(1) != 1) {
    mask = grouped(expand(mask, {mask.dim(0), mask.dim(1), queries.dim(2), mask.dim(3)}));
  } else if (mask && mask.dim(2) != 1) {
    mask = tile(mask, {1, 1, group, 1});
  }
  const Attention masked{.scale = op->scale, .cap = op->cap, .zeroes_blind = op->zeroes_blind};
  const Value rows = node.builder().add(masked, grouped(queries), keys, node.input(2), mask);
  return {reshape(rows, node.output().shape())};
}

}  // namespace

void group_queries(Model& model) {
  if (std::ranges::any_of(model.signature.inputs, &Port::is_state))
    apply_rule(model.graph, folder(), with_grouped_queries);
}

void pad_states(Model& model) {
  Signature& signature = model.signature;
  const auto needs_padding = [](const Port& port) { return padding_of(port) > 0; };
  if (std::ranges::none_of(signature.inputs, needs_padding)) return;
  model.graph = StatePadder(signature).run(model.graph);
  for (std::vector<Port>* ports : {&signature.inputs, &signature.outputs}) {
    for (Port& port : *ports) {
      if (needs_padding(port)) port.type = padded_type(port);
    }
  }
}

}  // namespace pippin
