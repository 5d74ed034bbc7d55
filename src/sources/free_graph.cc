#include "sources/free_graph.h"

#include "base/lists.h"
#include "ir/ports.h"
#include "ops/conv.h"

namespace pippin {

Value FreeGraph::parameter_for(const Port& input) {
  if (!model_) {
    model_.emplace();
    try {
      Model model = file_.read({.entry = selection_.entry});
      if (!selection_.outputs.empty()) cut_at(model, selection_.outputs);
      tidy(model.graph);
      model_ = std::move(model);
    } catch (const Error&) {
      return {};
    }
  }
  const size_t index = index_of(model_->signature.inputs, input.name);
  return index < model_->signature.inputs.size() ? Value(model_->graph.parameter_data[index].get())
                                                 : Value();
}

bool FreeGraph::is_cut_off(const Port& input) {
  const bool is_given = selection_.shapes.contains(input.name);
  if (selection_.outputs.empty() || input.is_state() || !input.type.is_ranked() || is_given)
    return false;
  const Value parameter = parameter_for(input);
  return parameter && parameter.data().uses == 0;
}

bool FreeGraph::mixes_first_axis(const Port& input) {
  const Value parameter = parameter_for(input);
  if (!parameter || !parameter.type().is_ranked() || parameter.rank() == 0) return false;
  bool mixes = false;
  for_each_node(model_->graph, [&](const Node& node) {
    const Value x = node.input(0);
    if (!x || !x.type().is_ranked() || node.op.only_moves() || node.op.has(kMovesAllInputs)) return;
    const bool slides = node.as<Conv>() != nullptr || node.as<Pool>() != nullptr;
    for (const int64_t axis : slides ? iota(2, x.rank()) : node.facts().axes.worked)
      mixes = mixes || (axis < x.rank() && x.dim(axis) == parameter.dim(0));
  });
  return mixes;
}

}  // namespace pippin
