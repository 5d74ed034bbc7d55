// Branches, loops, calls and resource variables.
#include "ops/control.h"

#include "formats/tflite/read/operation.h"

namespace pippin::tflite {
namespace {

Value as_condition(Value x) { return reshape(cast(x, DType::kBool), {}); }

Values read_if(const Operation& op) {
  const auto side = [&](std::string_view option) {
    return op.environment().call_in_region(op.options().integer(option), op.stored_from(1));
  };
  return branch(
      as_condition(op.stored(0)), [&] { return side("then_subgraph_index"); },
      [&] { return side("else_subgraph_index"); });
}

Values read_while(const Operation& op) {
  const auto call = [&](std::string_view option, const Values& variables) {
    return op.environment().call_in_region(op.options().integer(option), variables);
  };
  const auto condition = [&](const Values& variables) {
    const Values results = call("cond_subgraph_index", variables);
    require(results.size() == 1, "the condition gives {} results", results.size());
    return as_condition(results[0]);
  };
  return while_loop(op.stored_from(0), condition, [&](const Values& variables) {
    return call("body_subgraph_index", variables);
  });
}

Values read_composite(const Operation& op) {
  const int64_t decomposition = op.options().integer("decomposition_subgraph_index");
  return op.environment().call(decomposition, op.stored_from(0));
}

Values read_call_once(const Operation& op) {
  return op.environment().call(op.options().integer("init_subgraph_index"), {});
}

Value read_var_handle(const Operation& op) {
  const Options& options = op.options();
  return op.environment().variable_handle(options.text("container") + '\0' +
                                          options.text("shared_name"));
}

Value read_read_variable(const Operation& op) {
  return op.environment().read_variable(op.stored(0));
}

Values read_assign_variable(const Operation& op) {
  op.environment().assign_variable(op.stored(0), op.stored(1));
  return {};
}

}  // namespace

Importers control_importers() {
  return {
      {"ASSIGN_VARIABLE", read_assign_variable},
      {"CALL_ONCE", read_call_once},
      {"IF", read_if},
      {"READ_VARIABLE", read_read_variable},
      {"STABLEHLO_COMPOSITE", read_composite},
      {"VAR_HANDLE", read_var_handle},
      {"WHILE", read_while},
  };
}

}  // namespace pippin::tflite
