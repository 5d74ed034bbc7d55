#include "runtime/executor.h"

#include <mutex>

#include "ops/opaque.h"
#include "runtime/arranging.h"
#include "runtime/layers.h"
#include "runtime/session.h"
#include "runtime/strided.h"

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
  const auto load = [&](Value value, bool as_floats) {
    if (!value || value.constant() == nullptr) return;
    Slot& slot = slots[value.data().number];
    if (as_floats && slot.floats) return;
    if (as_floats && weights.has(value)) {
      slot.floats = std::make_shared<simd::Floats>(weights.load(value).compacted());
      return;
    }
    if (!slot.datum.tensor) slot.datum = value.constant()->load();
    if (as_floats) slot.floats = std::make_shared<simd::Floats>(slot.datum.tensor);
  };
  for (const Step& step : plan.steps) {
    const bool is_fast = step.fast != nullptr;
    for (const Value input : is_fast ? step.inputs : step.first().inputs) load(input, is_fast);
    for (const Link& link : step.tail) load(link.operand, true);
    for (const Plan& region : step.regions) load_constants(region, weights, slots);
  }
  for (const Value result : plan.graph->results) load(result, false);
}

/// One form of the graph, ready to run.
struct Program {
  Program(const Graph& graph, const CompressedWeights& weights, bool is_observed)
      : arrangement(arranged_for_speed(graph, is_observed)),
        plan(plan_for(arrangement.graph, weights, /*fuses=*/!is_observed)),
        slots(slot_count(arrangement.graph)) {}

  Arrangement arrangement;
  Plan plan;
  size_t slots;
  std::shared_ptr<const std::vector<Slot>> kept;
};

/// Hooks whose observer is shown the values of the graph as it was before it was arranged.
RunHooks showing_originals(const RunHooks& hooks, const Arrangement& arrangement) {
  RunHooks own = hooks;
  own.observe = [&](Value value, const Tensor& tensor) {
    const auto [first, last] = arrangement.originals.equal_range(value.data().number);
    for (auto entry = first; entry != last; ++entry) {
      const auto& [original, perm] = entry->second;
      hooks.observe(original, hooks.observes_in_any_order ? tensor : permuted(tensor, perm));
    }
  };
  return own;
}

}  // namespace

struct Executor::Parts {
  /// Each is made when it is first needed.
  std::pair<const Program&, Store> prepare(bool is_observed) {
    const std::scoped_lock lock(mutex);
    std::optional<Program>& program = is_observed ? observed : fastest;
    const bool has_run = program.has_value();
    if (!has_run) program.emplace(graph, weights, is_observed);
    if (!program->kept && (keeps_weights || (has_run && is_small))) {
      auto kept = std::make_shared<std::vector<Slot>>(program->slots);
      load_constants(program->plan, weights, *kept);
      program->kept = std::move(kept);
    }
    return {*program, {weights, pool, program->slots, program->kept}};
  }

  CompressedWeights weights;
  BufferPool pool;
  Graph graph;
  bool is_small = false;
  bool keeps_weights = false;
  std::mutex mutex;
  std::optional<Program> observed;
  std::optional<Program> fastest;
};

Executor::Executor(const Graph& graph) : parts_(std::make_shared<Parts>()) {
  const std::vector<Obstacle> obstacles = opaque_nodes(graph);
  refuse_unless(obstacles.empty(), "cannot run these nodes:\n{}", describe(obstacles));
  parts_->graph = lowered(graph, parts_->weights);
  parts_->is_small = has_small_weights(parts_->graph);
}

void Executor::keep_weights() {
  const std::scoped_lock lock(parts_->mutex);
  parts_->keeps_weights = true;
}

Data Executor::run(Data inputs, const RunHooks& hooks) const {
  const auto [program, store] = parts_->prepare(static_cast<bool>(hooks.observe));
  const Plan& plan = program.plan;
  require(inputs.size() == plan.parameters.size(), "expects {} inputs, got {}",
          plan.parameters.size(), inputs.size());
  if (!hooks.observe) return Session(store, hooks).run(plan, std::move(inputs));
  return Session(store, showing_originals(hooks, program.arrangement)).run(plan, std::move(inputs));
}

}  // namespace pippin
