#include "compression/texts/lockstep.h"

#include "base/lists.h"
#include "ir/copier.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

bool is_shared_product(const Node& node) {
  return node.as<Linear>() != nullptr && node.input(0).rank() > 1 && is_weight(node.input(1)) &&
         (!node.input(2) || node.input(2).constant() != nullptr);
}

void add_shared_product(Builder& b, const Node& node, std::vector<Copier>& lanes) {
  Values rows;
  for (const Copier& lane : lanes) rows.push_back(lane.counterparts(node.inputs).front());
  Values inputs = lanes.front().counterparts(node.inputs);
  inputs.front() = concat(rows, 0);
  const Values results = split_evenly(b.add_node(node.op, inputs).front(), 0, std::ssize(lanes));
  for (size_t i = 0; i < lanes.size(); ++i) lanes[i].bind(node.outputs(), {results[i]});
}

}  // namespace

Graph in_lockstep(const Graph& graph, int64_t count) {
  Builder b(folder());
  std::vector<Copier> lanes(count, Copier(b));
  for (Copier& lane : lanes) {
    for (const Value old : graph.parameters()) lane.bind({old}, {b.parameter(old.type())});
  }
  for (const auto& node : graph.nodes) {
    if (is_shared_product(*node)) {
      add_shared_product(b, *node, lanes);
    } else {
      for (Copier& lane : lanes) lane.add(*node);
    }
  }
  Values results;
  for (const Copier& lane : lanes) results = chain(results, lane.counterparts(graph.results));
  Graph together = b.finish(results);
  tidy(together);
  return together;
}

}  // namespace pippin
