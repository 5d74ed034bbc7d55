// Branches, loops, calls, resource variables and hash tables.
#include "ops/control.h"

#include "formats/tflite/read/operation.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"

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

/// An index out of range takes the last branch.
Values cases_from(const Operation& op, size_t first) {
  const Ints& branches = op.options().ints("branch_subgraph_indices");
  require(!branches.empty(), "it has no branches");
  const auto call = [&] {
    return op.environment().call_in_region(branches[first], op.stored_from(1));
  };
  if (first + 1 == branches.size()) return call();
  return branch(as_condition(equal(op.stored(0), first)), call,
                [&] { return cases_from(op, first + 1); });
}

Values read_case(const Operation& op) { return cases_from(op, 0); }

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

Value read_hashtable(const Operation& op) {
  return op.environment().variable_handle(
      fmt::format("table {}", op.options().integer("table_id")));
}

/// A table is two variables: its keys and its values.
Value column_handle(const Operation& op, std::string_view column) {
  const Ints table = op.stored(0).ints("the handle of a table");
  return op.environment().variable_handle(fmt::format("{} of table {}", column, table));
}

Value table_column(const Operation& op, std::string_view column) {
  return op.environment().read_variable(column_handle(op, column));
}

Values read_hashtable_import(const Operation& op) {
  refuse_unless(op.stored(1).constant() != nullptr && op.stored(2).constant() != nullptr,
                "only constant tables are supported");
  op.environment().assign_variable(column_handle(op, "keys"), flatten(op.stored(1)));
  op.environment().assign_variable(column_handle(op, "values"), flatten(op.stored(2)));
  return {};
}

Value read_hashtable_find(const Operation& op) {
  const Value keys = table_column(op, "keys");
  const Value fallback = take(flatten(op.stored(2)), 0, 0);
  return op.builder().add(Lookup{}, op.stored(1), keys, table_column(op, "values"), fallback);
}

Value read_hashtable_size(const Operation& op) { return shape_of(table_column(op, "keys")); }

}  // namespace

Importers control_importers() {
  using enum Importer::Style;
  return {
      {"ASSIGN_VARIABLE", read_assign_variable},
      {"CALL_ONCE", read_call_once},
      {"HASHTABLE", read_hashtable},
      {"HASHTABLE_FIND", read_hashtable_find},
      {"HASHTABLE_IMPORT", read_hashtable_import},
      {"HASHTABLE_SIZE", read_hashtable_size},
      {"IF", {read_if, kTakesLists}},
      {"READ_VARIABLE", read_read_variable},
      {"STABLEHLO_CASE", read_case},
      {"STABLEHLO_COMPOSITE", read_composite},
      {"VAR_HANDLE", read_var_handle},
      {"WHILE", {read_while, kTakesLists}},
  };
}

}  // namespace pippin::tflite
