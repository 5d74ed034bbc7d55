#include "decoders/stacking.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "decoders/caches.h"
#include "ir/names.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

struct Stack {
  Port port;
  std::vector<std::string> members;
  /// Whether its members are caches. Otherwise a function replaces the whole stack, or nothing.
  bool is_updated_in_place;

  int64_t rows_of_member() const { return port.type.shape()[0].value() / std::ssize(members); }
};

bool has_any_state(const Model& model) { return keeps_state(model.signature); }

/// By each state that the function only updates in place, the layer that does so: the length of the
/// longest chain of such updates that ends in this one.
std::map<std::string, int64_t> layers_of_caches(const Model& model) {
  const Values parameters = model.graph.parameters();
  ValueMap<std::string> caches;
  for (size_t i = without_state(model.signature.inputs).size(); i < parameters.size(); ++i) {
    const Value next = model.graph.results[state_output_of(model.signature, i)];
    if (next.produced_by<SliceUpdate>() != nullptr && next.operand(0) == parameters[i] &&
        parameters[i].has_one_use())
      caches[next] = model.signature.inputs[i].name;
  }
  std::map<std::string, int64_t> layers;
  ValueMap<int64_t> depths;
  for (const auto& node : model.graph.nodes) {
    int64_t depth = 0;
    for (const Value input : dependencies(*node)) depth = std::max(depth, depths[input]);
    if (caches.contains(node->output())) layers[caches.at(node->output())] = ++depth;
    for (const Value output : node->outputs()) depths[output] = depth;
  }
  return layers;
}

/// The same for the states that no function changes in another way.
std::map<std::string, int64_t> layers_of_caches(const Module& module) {
  std::map<std::string, int64_t> layers;
  std::set<std::string> replaced;
  for (const Model& model : module.functions) {
    const std::map<std::string, int64_t> own = layers_of_caches(model);
    layers.insert(own.begin(), own.end());
    const Values parameters = model.graph.parameters();
    for (size_t i = without_state(model.signature.inputs).size(); i < parameters.size(); ++i) {
      const std::string& name = model.signature.inputs[i].name;
      const Value next = model.graph.results[state_output_of(model.signature, i)];
      if (!own.contains(name) && next != parameters[i]) replaced.insert(name);
    }
  }
  for (const std::string& name : replaced) layers.erase(name);
  return layers;
}

/// A layer's keys and its values go into different stacks. So each update of a stack comes after
/// the last reader of the one before, and needs no copy.
std::vector<Stack> plan_stacks(const Module& module) {
  constexpr int64_t kNoLane = -1;
  const std::map<std::string, int64_t> layers = layers_of_caches(module);
  Names names;
  for (const Model& model : module.functions) {
    for (const Port& port : chain(model.signature.inputs, model.signature.outputs))
      names.take(port.name);
  }
  std::vector<Stack> stacks;
  std::map<std::pair<Shape, int64_t>, int64_t> count_by_layer;
  std::map<std::pair<Shape, int64_t>, size_t> stack_by_lane;
  for (const Port& port : std::ranges::find_if(module.functions, has_any_state)->signature.inputs) {
    if (!port.is_state() || port.type.dtype() != DType::kFloat16 || port.type.rank() == 0) continue;
    const Shape shape = to_ints(port.type.shape());
    const bool is_cache = layers.contains(port.name);
    const int64_t lane = is_cache ? count_by_layer[{shape, layers.at(port.name)}]++ : kNoLane;
    const auto [entry, is_new] = stack_by_lane.try_emplace({shape, lane}, stacks.size());
    if (is_new) stacks.push_back({{names.fresh(port.name + "_stack"), port.type}, {}, is_cache});
    Stack& stack = stacks[entry->second];
    stack.members.push_back(port.name);
    const Shape whole = chain({shape[0] * std::ssize(stack.members)}, sublist(shape, 1));
    stack.port.type = port.type.with_shape(to_dims(whole));
    stack.port.role = Port::Role::kState;
  }
  std::erase_if(stacks, [](const Stack& stack) { return stack.members.size() == 1; });
  return stacks;
}

/// The stacks become the last parameters and results.
class Stacker : public Rewriter {
 public:
  Stacker(Model& model, const std::vector<Stack>& stacks)
      : Rewriter(folder()), model_(model), stacks_(stacks), old_(model.graph.parameters()) {
    for (size_t stack = 0; stack < stacks.size(); ++stack) {
      int64_t first_row = 0;
      for (const std::string& name : stacks[stack].members) {
        slots_[old_.at(index_of(model.signature.inputs, name))] = {stack, first_row};
        first_row += stacks[stack].rows_of_member();
      }
    }
    for (const Value old : old_) {
      if (!slots_.contains(old)) kept_[old] = builder().parameter(old.type(), old.data().name);
    }
    for (const Stack& stack : stacks)
      latest_.push_back(builder().parameter(stack.port.type, stack.port.name));
  }

  void rewrite() {
    const Signature old = model_.signature;
    Values& results = model_.graph.results;
    results.resize(results.size() + stacks_.size(), results.front());  // The stacks are set below.
    model_.graph = run(model_.graph);

    Signature& signature = model_.signature;
    std::set<std::string> stacked;
    for (const Stack& stack : stacks_) {
      for (const std::string& name : stack.members) {
        stacked.insert(old.outputs[state_output_of(old, index_of(old.inputs, name))].name);
        signature.inputs.erase(std::ranges::find(signature.inputs, name, &Port::name));
      }
      signature.inputs.push_back(stack.port);
      signature.outputs.push_back(
          {.name = stack.port.name + "_next", .type = stack.port.type, .role = Port::Role::kState});
    }
    remove_outputs(
        model_, [&](const Port& port) { return port.is_state() && stacked.contains(port.name); });
    tidy(model_.graph);
  }

 private:
  struct Slot {
    size_t stack;
    int64_t first_row;
  };

  Value rows_at(const Slot& slot) const {
    const int64_t end = slot.first_row + stacks_[slot.stack].rows_of_member();
    return slice(latest_[slot.stack], 0, slot.first_row, end);
  }

  Value visit_parameter(size_t /*index*/, Value old) override {
    return slots_.contains(old) ? rows_at(slots_.at(old)) : kept_.at(old);
  }

  Values visit(const Node& old, const Values& inputs) override {
    if (old.as<SliceUpdate>() == nullptr || !slots_.contains(old.input(0)))
      return copy(old, inputs);
    const Slot slot = slots_.at(old.input(0));
    if (!stacks_[slot.stack].is_updated_in_place) return copy(old, inputs);
    const Value offset = builder().ints(chain({slot.first_row}, Ints(inputs[0].rank() - 1)));
    const auto moved = [&](Value corner) {
      return slot.first_row == 0 ? corner : corner + cast(offset, corner.dtype());
    };
    Value& stack = latest_[slot.stack];
    stack = builder().add(old.op, stack, inputs[1], moved(inputs[2]), moved(inputs[3]));
    return {rows_at(slot)};
  }

  Value visit_result(size_t index, Value value) override {
    const Signature& signature = model_.signature;
    results_.push_back(value);
    if (index < signature.outputs.size()) return value;
    const size_t stack = index - signature.outputs.size();
    Values members;
    bool has_changed = false;
    for (const std::string& name : stacks_[stack].members) {
      const size_t input = index_of(signature.inputs, name);
      const size_t output = state_output_of(signature, input);
      members.push_back(results_[output]);
      has_changed = has_changed || model_.graph.results[output] != old_[input];
    }
    const bool is_replaced = has_changed && !stacks_[stack].is_updated_in_place;
    return is_replaced ? concat(members, 0) : latest_[stack];
  }

  Model& model_;
  const std::vector<Stack>& stacks_;
  Values old_;
  ValueMap<Slot> slots_;
  ValueMap<Value> kept_;
  Values latest_;  ///< Each stack after the updates so far.
  Values results_;
};

}  // namespace

std::optional<Module> with_stacked_states(const Module& module) {
  if (!module.manifest().decoding || std::ranges::none_of(module.functions, has_any_state))
    return {};
  const std::vector<Stack> stacks = plan_stacks(module);
  if (stacks.empty()) return {};
  Module stacked = module.clone(folder());
  for (Model& model : stacked.functions) {
    if (keeps_state(model.signature)) Stacker(model, stacks).rewrite();
  }
  return stacked;
}

}  // namespace pippin
