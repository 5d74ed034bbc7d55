#include "runtime/executor.h"

#include <mutex>

#include "ops/opaque.h"
#include "runtime/session.h"

namespace pippin {
namespace {

size_t slot_count(const Graph& graph) {
  size_t count = 0;
  const auto note = [&](const Values& values) {
    for (const Value value : values) count = std::max(count, value.data().number + 1);
  };
  note(graph.parameters());
  for_each_node(graph, [&](const Node& node) {
    note(node.outputs());
    for (const Graph& region : node.regions) note(region.parameters());
  });
  return count;
}

/// Each constant in the form in which the plan reads it.
void load_constants(const Plan& plan, const CompressedWeights& weights, std::vector<Slot>& slots) {
  const auto load = [&](Value value, bool may_stay_compressed) {
    if (!value || value.constant() == nullptr) return;
    Slot& slot = slots[value.data().number];
    if (!may_stay_compressed || !weights.has(value)) {
      if (!slot.datum.tensor) slot.datum = value.constant()->load();
    } else if (!slot.compressed) {
      slot.compressed = std::make_shared<simd::Floats>(weights.load(value).compacted());
    }
  };
  for (const Step& step : plan.steps) {
    const bool is_fast = step.fast != nullptr;
    for (const Value input : is_fast ? step.inputs : step.first().inputs) load(input, is_fast);
    for (const Link& link : step.tail) load(link.operand, false);
    for (const Plan& region : step.regions) load_constants(region, weights, slots);
  }
  for (const Value result : plan.graph->results) load(result, false);
}

}  // namespace

struct Executor::Parts {
  /// Made when it is first needed, since a run that is observed needs one that does not fuse.
  const Plan& plan(bool fuses) {
    const std::scoped_lock lock(planning);
    std::optional<Plan>& plan = fuses ? fused : unfused;
    if (!plan) plan = plan_for(graph, store.weights, fuses);
    return *plan;
  }

  Store store;
  Graph graph;
  std::mutex planning;
  std::optional<Plan> fused;
  std::optional<Plan> unfused;
};

Executor::Executor(const Graph& graph) : parts_(std::make_shared<Parts>()) {
  const std::vector<Obstacle> obstacles = opaque_nodes(graph);
  refuse_unless(obstacles.empty(), "cannot run these nodes:\n{}", describe(obstacles));
  parts_->graph = lowered(graph, parts_->store.weights);
  parts_->store.slot_count = slot_count(parts_->graph);
}

void Executor::keep_weights() {
  Store& store = parts_->store;
  if (!store.kept.empty()) return;
  std::vector<Slot> kept(store.slot_count);
  load_constants(parts_->plan(/*fuses=*/true), store.weights, kept);
  store.kept = std::move(kept);
}

Data Executor::run(Data inputs, const RunHooks& hooks) const {
  const Plan& plan = parts_->plan(/*fuses=*/!hooks.observe);
  require(inputs.size() == plan.parameters.size(), "expects {} inputs, got {}",
          plan.parameters.size(), inputs.size());
  return Session(parts_->store, hooks).run(plan, std::move(inputs));
}

}  // namespace pippin
