#include <algorithm>

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/stacking.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// By the name of a stack, how many rows each of its members has.
using MemberRows = std::map<std::string, int64_t>;

/// The first of the whole rows that the node takes of its input, if that is what it does.
std::optional<int64_t> first_row_taken(const Node& node) {
  const auto* op = node.as<Slice>();
  if (op == nullptr || !all_equal(op->steps, 1) || !contains(op->axes, 0) ||
      !node.output().type().is_static() || node.input(1).constant() == nullptr ||
      node.output().dim(0) == node.input(0).dim(0) ||
      sublist(node.output().shape(), 1) != sublist(node.input(0).shape(), 1))
    return {};
  return node.input(1).ints("starts").at(std::ranges::find(op->axes, 0) - op->axes.begin());
}

MemberRows find_stacks(const Module& module) {
  MemberRows rows;
  for (const Model& model : module.functions) {
    const Values parameters = model.graph.parameters();
    for (const auto& node : model.graph.nodes) {
      if (!first_row_taken(*node)) continue;
      Value whole = node->input(0);
      while (whole.produced_by<SliceUpdate>() != nullptr) whole = whole.operand(0);
      const size_t input = std::ranges::find(parameters, whole) - parameters.begin();
      const int64_t count = node->output().dim(0).value();
      if (input < parameters.size() && model.signature.inputs[input].is_state() && count > 0 &&
          whole.dim(0).value() % count == 0)
        rows.try_emplace(model.signature.inputs[input].name, count);
    }
  }
  return rows;
}

/// Refuses a function that uses a stack other than member by member.
class Unstacker : public Rewriter {
 public:
  Unstacker(Model& model, const MemberRows& rows)
      : Rewriter(folder()), model_(model), rows_(rows), old_(model.signature) {}

  void rewrite() {
    model_.signature.inputs.clear();
    model_.signature.outputs.clear();
    const Values old_results = model_.graph.results;
    Values results;
    for (size_t i = 0; i < old_results.size(); ++i) {
      const size_t input = i + old_.inputs.size() - old_.outputs.size();
      const bool is_stack = old_.outputs[i].is_state() && rows_.contains(old_.inputs[input].name);
      const std::vector<Port> ports =
          is_stack ? members_of(old_.inputs[input], "_next") : std::vector{old_.outputs[i]};
      for (size_t member = 0; member < ports.size(); ++member) {
        model_.signature.outputs.push_back(ports[member]);
        results.push_back(old_results[i]);
        member_by_result_.push_back(is_stack ? std::optional(member) : std::nullopt);
      }
    }
    model_.graph.results = results;
    model_.graph = run(model_.graph);
  }

 private:
  std::vector<Port> members_of(const Port& stack, std::string_view ending) const {
    const int64_t rows = rows_.at(stack.name);
    const Type type = stack.type.with_shape(chain({rows}, sublist(stack.type.shape(), 1)));
    std::vector<Port> ports;
    for (const int64_t member : iota(0, stack.type.shape()[0].value() / rows)) {
      ports.push_back({.name = fmt::format("{}_{}{}", stack.name, member, ending),
                       .type = type,
                       .role = Port::Role::kState});
    }
    return ports;
  }

  Value visit_parameter(size_t index, Value old) override {
    const Port& port = old_.inputs[index];
    if (!rows_.contains(port.name)) {
      model_.signature.inputs.push_back(port);
      return Rewriter::visit_parameter(index, old);
    }
    Values& members = members_[old];
    for (const Port& member : members_of(port, "")) {
      model_.signature.inputs.push_back(member);
      members.push_back(builder().parameter(member.type, member.name));
    }
    return members.front();  // A stand-in, which `visit` lets no node read.
  }

  /// The index of the member that starts at `first_row` and has these rows.
  static size_t member_at(const Values& members, const std::optional<Dim>& first_row, Value rows) {
    const int64_t count = members.front().dim(0).value();
    refuse_unless(first_row && first_row->is_static() && first_row->value() >= 0 &&
                      first_row->value() % count == 0 &&
                      first_row->value() / count < std::ssize(members) && rows.dim(0) == count,
                  "it does not take one member of a stack");
    return first_row->value() / count;
  }

  /// A corner of a box in the stack, as one in the member.
  Value within_member(Value corner, int64_t first_row) {
    if (first_row == 0) return corner;
    const Ints offset = chain({first_row}, Ints(corner.dim(0).value() - 1));
    return corner - cast(builder().ints(offset), corner.dtype());
  }

  Values visit(const Node& old, const Values& inputs) override {
    const auto is_stack = [&](Value x) { return x && members_.contains(x); };
    if (old.as<Concat>() != nullptr && old.as<Concat>()->axis == 0) joined_[old.output()] = inputs;
    if (std::ranges::none_of(dependencies(old), is_stack)) return copy(old, inputs);
    refuse_unless(old.regions.empty() && std::ranges::none_of(sublist(old.inputs, 1), is_stack),
                  "it reads a whole stack");
    Values members = members_.at(old.input(0));
    if (old.as<SliceUpdate>() == nullptr)
      return {members[member_at(members, first_row_taken(old), old.output())]};
    const size_t index = member_at(members, old.input(2).contents().front(), old.input(1));
    const int64_t first_row = static_cast<int64_t>(index) * old.input(1).dim(0).value();
    const Value updated =
        builder().add(old.op, members[index], inputs[1], within_member(inputs[2], first_row),
                      within_member(inputs[3], first_row));
    members[index] = updated;
    members_[old.output()] = members;
    return {updated};
  }

  Value visit_result(size_t index, Value value) override {
    const Value old = model_.graph.results[index];
    const std::optional<size_t> member = member_by_result_[index];
    refuse_unless(member || !members_.contains(old), "a stack is an output");
    if (!member) return value;
    const Values& members = members_.contains(old) ? members_.at(old) : joined_[old];
    refuse_unless(
        *member < members.size() && members[*member].type() == model_.signature.outputs[index].type,
        "a stack is not made of its members");
    return members[*member];
  }

  Model& model_;
  const MemberRows& rows_;
  Signature old_;
  std::vector<std::optional<size_t>> member_by_result_;
  ValueMap<Values> members_;  ///< By a stack, before or after an update.
  ValueMap<Values> joined_;
};

}  // namespace

void unstack_states(Module& module) {
  for (Model& model : module.functions) {
    model.values.clear();
    tidy(model.graph);
  }
  const MemberRows rows = find_stacks(module);
  if (rows.empty()) return;
  Module unstacked = module.clone(folder());
  try {
    for (Model& model : unstacked.functions) Unstacker(model, rows).rewrite();
    module = std::move(unstacked);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
  }
}

}  // namespace pippin
