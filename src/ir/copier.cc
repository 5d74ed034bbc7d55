#include "ir/copier.h"

namespace pippin {

void Copier::bind(const Values& old, const Values& values) {
  for (size_t i = 0; i < old.size(); ++i) {
    const Value value = counterpart_[old[i]] = stand_in(old[i], values.at(i));
    if (value && value.data().name.empty()) value.data().name = old[i].data().name;
  }
}

Values Copier::counterparts(Values old) const {
  for (Value& value : old) value = value ? counterpart_.at(value) : value;
  return old;
}

void Copier::add(const Node& old) {
  b_.set_source(old.source);
  const Values inputs = counterparts(old.inputs);
  const auto copy_region = [&](size_t index, const Values& parameters) {
    return add(old.regions[index], parameters);
  };
  bind(old.outputs(),
       old.regions.empty() ? copy(old, inputs) : old.op.rebuild(inputs, copy_region));
}

Values Copier::add(const Graph& graph, const Values& arguments) {
  bind(graph.parameters(), arguments);
  for (const auto& node : graph.nodes) add(*node);
  return counterparts(graph.results);
}

}  // namespace pippin
