#include "ir/spelling.h"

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
    if (row.op == &node.op.info()) return row.spell(s, node);
  }
  return Objection{fmt::format("there is no op for {}", node.op.name())};
}

Terms operands_of(const Node& node) { return {node.inputs.begin(), node.inputs.end()}; }

std::string Names::fresh(const std::string& wish) {
  std::string name = wish;
  while (name.empty() || !take(name)) name = fmt::format("{}_{}", wish, ++last_numbers_[wish]);
  return name;
}

}  // namespace pippin
