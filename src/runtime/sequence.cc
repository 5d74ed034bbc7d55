#include "ops/sequence.h"

#include "base/lists.h"
#include "ops/classical.h"
#include "ops/shape.h"
#include "runtime/datum.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Kind = SequenceOp::Kind;
using Arguments = std::vector<Argument>;

Datum holding(const Arguments& inputs) {
  Data items;
  for (const Argument& input : inputs) items.push_back(input.datum);
  return Datum(items);
}

int64_t position_in(const Data& items, const Datum& position, int64_t slack = 0) {
  const int64_t index = position.tensor.to_ints().front();
  const int64_t count = std::ssize(items);
  require(-count <= index && index < count + slack, "position {} is outside a sequence of {}",
          index, count);
  return index < 0 ? index + count : index;
}

Tensor join_items(const SequenceOp& op, const Data& items) {
  require(!items.empty(), "the sequence is empty");
  const bool stacks = op.kind == Kind::kStack;
  const int64_t axis = resolve_axis(op.axis, items[0].tensor.rank() + (stacks ? 1 : 0));
  Tensors parts;
  for (const Datum& item : items) {
    parts.push_back(stacks ? evaluate(Unsqueeze{{axis}}, {item.tensor}).front() : item.tensor);
  }
  return evaluate(Concat{axis}, parts).front();
}

Datum split_items(const SequenceOp& op, const Arguments& inputs) {
  const Tensor& x = inputs[0].datum.tensor;
  const bool unstacks = op.kind == Kind::kUnstack;
  const Ints lengths = unstacks ? Ints(x.dim(op.axis), 1) : inputs[1].datum.tensor.to_ints();
  Data items;
  for (const Tensor& part : evaluate(Split{op.axis, lengths}, {x})) {
    items.emplace_back(unstacks ? evaluate(Squeeze{{op.axis}}, {part}).front() : part);
  }
  return Datum(items);
}

Datum run_sequence_op(const SequenceOp& op, const Arguments& inputs) {
  const Data& items = inputs[0].datum.items;
  switch (op.kind) {
    case Kind::kLength: return Tensor::of<int64_t>({}, {std::ssize(items)});
    case Kind::kAt: return items[position_in(items, inputs[1].datum)];
    case Kind::kErase: {
      Datum rest = inputs[0].take();
      rest.items.erase(rest.items.begin() + position_in(rest.items, inputs[1].datum));
      return rest;
    }
    case Kind::kInsert: {
      Datum more = inputs[0].take();
      const int64_t position = position_in(more.items, inputs[1].datum, 1);
      more.items.insert(more.items.begin() + position, inputs[2].datum);
      return more;
    }
    case Kind::kConcat:
    case Kind::kStack: return join_items(op, items);
    default: return split_items(op, inputs);
  }
}

Datum run_optional_op(const OptionalOp& op, const Arguments& inputs) {
  if (op.kind == OptionalOp::Kind::kNone || op.kind == OptionalOp::Kind::kSome)
    return holding(inputs);
  const bool present = !inputs[0].datum.items.empty();
  if (op.kind == OptionalOp::Kind::kHas) return Tensor::scalar(present ? 1 : 0, DType::kBool);
  require(present, "the optional is empty");
  return inputs[0].datum.items.front();
}

}  // namespace

bool is_container_op(const Op& op) {
  return op.as<MapColumn>() != nullptr || op.as<MakeSequence>() != nullptr ||
         op.as<SequenceOp>() != nullptr || op.as<OptionalOp>() != nullptr;
}

Datum run_container_op(const Op& op, const Arguments& inputs) {
  if (const auto* column = op.as<MapColumn>())
    return inputs[0].datum.items.at(column->is_values ? 1 : 0);
  if (const auto* on_sequence = op.as<SequenceOp>()) return run_sequence_op(*on_sequence, inputs);
  if (const auto* on_optional = op.as<OptionalOp>()) return run_optional_op(*on_optional, inputs);
  return holding(inputs);
}

}  // namespace pippin
