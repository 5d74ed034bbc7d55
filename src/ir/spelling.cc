#include "ir/spelling.h"

#include <unordered_map>

namespace pippin {

Term::Term(Value value) {
  if (value) held = value;
}

Term Spelling::call(std::string op, Terms inputs, Attributes attributes) {
  return call_for(1, std::move(op), std::move(inputs), std::move(attributes)).front();
}

Terms Spelling::call_for(size_t result_count, std::string op, Terms inputs, Attributes attributes) {
  while (!inputs.empty() && inputs.back().is_left_out()) inputs.pop_back();
  Terms results;
  for (size_t i = 0; i < result_count; ++i) results.emplace_back(Term::Result{calls_.size(), i});
  calls_.push_back({std::move(op), std::move(inputs), std::move(attributes), result_count});
  return results;
}

Spelled spell_by(std::span<const Speller> table, Spelling& s, const Node& node) {
  for (const Speller& row : table) {
    if (row.op != &node.op.info()) continue;
    Spelled spelled = row.spell(s, node);
    if (spelled.verdict || !s.calls().empty()) return spelled;
    return Objection{"it changes nothing", [](const Node& idle) { return Values{idle.input(0)}; }};
  }
  return Objection{fmt::format("there is no op for {}", node.op.name())};
}

Terms operands_of(const Node& node) { return {node.inputs.begin(), node.inputs.end()}; }

std::vector<NamedCall> name_calls(const Spelling& spelling, const Terms& results,
                                  const std::vector<std::string>& result_names, Names& names,
                                  const std::function<std::string(const Term&)>& name_term) {
  std::vector<NamedCall> calls;
  for (const SpelledCall& call : spelling.calls())
    calls.push_back({call.op, {}, std::vector<std::string>(call.result_count), call.attributes});
  for (size_t i = 0; i < result_names.size(); ++i) {
    const auto& position = std::get<Term::Result>(results.at(i).held);
    calls[position.call].outputs[position.index] = result_names[i];
  }
  for (size_t i = 0; i < calls.size(); ++i) {
    for (const Term& term : spelling.calls()[i].inputs) {
      if (const auto* position = term.as<Term::Result>()) {
        calls[i].inputs.push_back(calls[position->call].outputs[position->index]);
      } else {
        calls[i].inputs.push_back(term.is_left_out() ? "" : name_term(term));
      }
    }
    for (std::string& name : calls[i].outputs) {
      if (name.empty()) name = names.fresh(calls[i].op);
    }
  }
  return calls;
}

void make_port_names_distinct(Model& model) {
  Names names;
  std::unordered_map<Value, std::string> given;
  const auto settle = [&](std::vector<Port>& ports, const Values& values) {
    for (size_t i = 0; i < ports.size(); ++i) {
      // An input may be handed back under its own name, once.
      const auto input = given.extract(values[i]);
      if (input && input.mapped() == ports[i].name) continue;
      const std::string name = names.fresh(ports[i].name);
      if (name != ports[i].name)
        model.notices.add("port_renamed", "'{}' is taken, so one becomes '{}'", ports[i].name,
                          name);
      ports[i].name = name;
    }
  };
  const Values parameters = model.graph.parameters();
  settle(model.signature.inputs, parameters);
  for (size_t i = 0; i < parameters.size(); ++i)
    given[parameters[i]] = model.signature.inputs[i].name;
  settle(model.signature.outputs, model.graph.results);
}

}  // namespace pippin
