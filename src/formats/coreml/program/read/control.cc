// Constants, branches, loops, lists and state. A list is held as one tensor, with an item in each
// position along its first axis.
#include "ops/control.h"

#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

Value as_condition(Value x) { return cast(reshape(x, {}), DType::kBool); }

Value read_const(const Operation& op) { return op.input("val"); }
Value read_read_state(const Operation& op) { return op.input("input"); }

Values read_cond(const Operation& op) {
  return branch(
      as_condition(op.input("pred")), [&] { return op.block(0, {}); },
      [&] { return op.block(1, {}); });
}

Values read_while_loop(const Operation& op) {
  const auto condition = [&](const Values& variables) {
    const Values results = op.block(0, variables);
    require(results.size() == 1, "the condition gives {} values", results.size());
    return as_condition(results.front());
  };
  return while_loop(op.inputs("loop_vars"), condition,
                    [&](const Values& variables) { return op.block(1, variables); });
}

/// A size that is given by name is not known before the first item is written.
Value read_make_list(const Operation& op) {
  op.ignore("dynamic_length");
  Values shape{op.has("init_length") ? flatten(op.sizes("init_length")) : op.b.ints({1})};
  for (const Value size : op.inputs("elem_shape")) {
    shape.push_back(size.dtype() == DType::kString ? op.b.ints({0})
                                                   : flatten(cast(size, DType::kInt64)));
  }
  return fill(concat(shape, 0), op.b.scalar(0, op.dtype("dtype", "fp32")));
}

/// The list, grown as far as needed, with `items` at `positions`.
Value with_items(Value list, Value positions, Value items) {
  Builder& b = list.builder();
  require_rank(items, list.rank(), "items");
  const Value length = reduce_max(positions, {0}, kKeepDims) + 1;
  const Value wanted = concat({length, sizes(b, sublist(items.shape(), 1))}, 0);
  const Value pads = concat({b.ints(Ints(list.rank())), maximum(wanted - shape_of(list), 0)}, 0);
  return scatter_slices({b.add(Pad{}, list, pads), positions, items, Scatter::kUpdate, false}, 0);
}

Value read_list_write(const Operation& op) {
  const Value list = op.input("ls");
  return with_items(list, flatten(op.sizes("index")), with_rank(op.input("value"), list.rank()));
}

Value read_list_scatter(const Operation& op) {
  return with_items(op.input("ls"), op.sizes("indices"), op.input("value"));
}
Value read_list_read(const Operation& op) {
  return gather_in_range(op.input("ls"), reshape(op.sizes("index"), {}), 0);
}
Value read_list_gather(const Operation& op) {
  return gather_in_range(op.input("ls"), op.sizes("indices"), 0);
}
Value read_list_length(const Operation& op) {
  return size_value(op.b, op.input("ls").dim(0), DType::kInt32);
}

Values read_classify(const Operation& op) {
  return classify(op.input("probabilities"), op.input("classes").tensor("the classes"));
}

}  // namespace

Importers control_importers() {
  return {
      {"classify", read_classify},
      {"cond", read_cond},
      {"const", read_const},
      {"list_gather", read_list_gather},
      {"list_length", read_list_length},
      {"list_read", read_list_read},
      {"list_scatter", read_list_scatter},
      {"list_write", read_list_write},
      {"make_list", read_make_list},
      {"read_state", read_read_state},
      {"while_loop", read_while_loop},
  };
}

}  // namespace pippin::coreml
