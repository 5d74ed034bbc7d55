#include "compression/texts/lockstep.h"

#include "base/lists.h"
#include "ir/builder.h"
#include "ir/value_map.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// One run's values.
class Lane {
 public:
  void bind(const Values& old, const Values& values) {
    for (size_t i = 0; i < old.size(); ++i) counterpart_[old[i]] = values[i];
  }

  Values counterparts(Values values) const {
    for (Value& value : values) value = value ? counterpart_.at(value) : value;
    return values;
  }

  void add_node(Builder& b, const Node& node) {
    const auto copy_region = [&](size_t index, const Values& parameters) {
      const Graph& region = node.regions[index];
      bind(region.parameters(), parameters);
      for (const auto& inner : region.nodes) add_node(b, *inner);
      return counterparts(region.results);
    };
    const Values inputs = counterparts(node.inputs);
    bind(node.outputs(),
         node.regions.empty() ? b.add_node(node.op, inputs) : node.op.rebuild(inputs, copy_region));
  }

 private:
  ValueMap<Value> counterpart_;
};

bool is_shared_product(const Node& node) {
  return node.as<Linear>() != nullptr && node.input(0).rank() > 1 && is_weight(node.input(1)) &&
         (!node.input(2) || node.input(2).constant() != nullptr);
}

void add_shared_product(Builder& b, const Node& node, std::vector<Lane>& lanes) {
  Values rows;
  for (const Lane& lane : lanes) rows.push_back(lane.counterparts(node.inputs).front());
  Values inputs = lanes.front().counterparts(node.inputs);
  inputs.front() = concat(rows, 0);
  const Values results = split_evenly(b.add_node(node.op, inputs).front(), 0, std::ssize(lanes));
  for (size_t i = 0; i < lanes.size(); ++i) lanes[i].bind(node.outputs(), {results[i]});
}

}  // namespace

Graph in_lockstep(const Graph& graph, int64_t count) {
  Builder b(folder());
  std::vector<Lane> lanes(count);
  for (Lane& lane : lanes) {
    for (const Value old : graph.parameters()) lane.bind({old}, {b.parameter(old.type())});
  }
  for (const auto& node : graph.nodes) {
    if (is_shared_product(*node)) {
      add_shared_product(b, *node, lanes);
    } else {
      for (Lane& lane : lanes) lane.add_node(b, *node);
    }
  }
  Values results;
  for (const Lane& lane : lanes) results = chain(results, lane.counterparts(graph.results));
  Graph together = b.finish(results);
  tidy(together);
  return together;
}

}  // namespace pippin
