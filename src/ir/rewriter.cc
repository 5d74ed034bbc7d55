#include "ir/rewriter.h"

namespace pippin {
namespace {

class RuleRewriter : public Rewriter {
 public:
  RuleRewriter(const Folder* folder, const Rule& rule) : Rewriter(folder), rule_(rule) {}
  bool changed() const { return changed_; }

 private:
  Values visit(const Node& old, const Values& inputs) override {
    Values copied = copy(old, inputs);
    const Node* node = copied.front().producer();
    if (node == nullptr || &node->op.info() != &old.op.info() || node->outputs() != copied) {
      changed_ = true;  // The builder folded it.
      return copied;
    }
    Values replacement = rule_(*node);
    if (replacement.empty() || replacement == copied) return copied;
    changed_ = true;
    return replacement;
  }

  const Rule& rule_;
  bool changed_ = false;
};

}  // namespace

Graph Rewriter::run(const Graph& graph) {
  Values parameters;
  for (const Value old : graph.parameters()) {
    parameters.push_back(visit_parameter(parameters.size(), old));
  }
  Values results = copy_body(graph, parameters);
  for (size_t i = 0; i < results.size(); ++i) results[i] = visit_result(i, results[i]);
  Graph rebuilt = builder_.finish(results);
  tidy(rebuilt);
  return rebuilt;
}

Value Rewriter::visit_parameter(size_t /*index*/, Value old) {
  return builder_.parameter(old.type(), old.data().name);
}

Values Rewriter::copy(const Node& old, const Values& inputs) {
  if (old.regions.empty()) return builder_.add_node(old.op, inputs);
  return old.op.rebuild(inputs, [&](size_t index, const Values& parameters) {
    const Graph& region = old.regions[index];
    Values results = copy_body(region, parameters);
    builder_.set_source(old.source);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = visit_region_result(region.results[i], results[i]);
    }
    return results;
  });
}

Values Rewriter::copy_body(const Graph& graph, const Values& parameters) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    bind(Value(graph.parameter_data.at(i).get()), parameters[i]);
  }
  for (const auto& node : graph.nodes) {
    builder_.set_source(node->source);
    Values results;
    try {
      results = visit(*node, counterparts(node->inputs));
    } catch (const Error& error) {
      throw error.at(node->label());
    }
    for (size_t i = 0; i < node->results.size(); ++i) bind(node->output(i), results.at(i));
  }
  return counterparts(graph.results);
}

Values Rewriter::counterparts(const Values& old) const {
  Values values;
  values.reserve(old.size());
  for (const Value value : old) values.push_back(value ? counterpart_.at(value) : value);
  return values;
}

void Rewriter::bind(Value old, Value counterpart) {
  counterpart_[old] = counterpart;
  ValueData& data = counterpart.data();
  data.uses += old.data().uses;
  if (data.name.empty()) data.name = old.data().name;
}

bool apply_rule(Graph& graph, const Folder* folder, const Rule& rule) {
  RuleRewriter rewriter(folder, rule);
  graph = rewriter.run(graph);
  return rewriter.changed();
}

}  // namespace pippin
