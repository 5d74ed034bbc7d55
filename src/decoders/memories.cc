#include "decoders/memories.h"

#include <algorithm>

#include "base/lists.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear_attention.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr size_t kRecurrentState = 3;
constexpr size_t kRecurrentDecay = 4;

const Node* recurrence_behind(Value next) {
  const bool is_state =
      next.produced_by<LinearAttention>() != nullptr && next == next.producer()->output(1);
  return is_state ? next.producer() : nullptr;
}

/// The memory of which `next` is the next value, or null.
Value memory_before(Value next) {
  if (const Node* joined = window_behind(next)) return joined->input(0);
  const Node* recurrence = recurrence_behind(next);
  return recurrence != nullptr ? recurrence->input(kRecurrentState) : Value();
}

class MemoryGuard : public Rewriter {
 public:
  MemoryGuard(const Model& model, const std::vector<std::string>& names, int64_t chunk)
      : Rewriter(folder()), model_(model), names_(names), chunk_(chunk) {
    const std::vector<Port>& inputs = model.signature.inputs;
    const Values parameters = model.graph.parameters();
    for (const std::string& name : names) {
      const size_t input = index_of(inputs, name);
      const size_t output = state_output_of(model.signature, input);
      input_by_output_[output] = input;
      const Value next = model.graph.results[output];
      if (chunk == 1) continue;
      const Node* joined = window_behind(next);
      refuse_unless(
          memory_before(next) == parameters[input] &&
              (joined == nullptr || joined->input(1).dim(joined->as<Concat>()->axis) == chunk),
          "the padding of a chunk would enter the state '{}', so give {}", name,
          Option{"chunk", "1"});
      guarded_.push_back(next.producer());
    }
  }

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Port& port = model_.signature.inputs[index];
    const Value given = Rewriter::visit_parameter(index, old);
    if (port.means(Meaning::kPastLength)) goes_on_ = greater(given, 0);
    if (port.means(Meaning::kNewLength)) count_ = cast(given, DType::kInt64);
    if (!contains(names_, port.name)) return given;
    return cleared_[index] = select(goes_on_, given, 0);
  }

  Values visit(const Node& old, const Values& inputs) override {
    if (!contains(guarded_, &old)) return copy(old, inputs);
    if (old.as<LinearAttention>() != nullptr) return copy(old, without_padding(inputs));
    const Values results = copy(old, inputs);
    const int64_t axis = old.as<Slice>()->axes.front();
    const Value latest = count_ + arange(builder(), old.output().dim(axis));
    windows_[old.output()] = gather_in_range(inputs[0], latest, axis);
    return results;
  }

  /// A token whose key is zero, and at which nothing fades, leaves the state as it is.
  Values without_padding(Values inputs) {
    const Value is_real = less(arange(builder(), chunk_), count_);
    inputs[1] = select(along(is_real, 1, inputs[1].rank()), inputs[1], 0);
    if (inputs.size() > kRecurrentDecay && inputs[kRecurrentDecay]) {
      Value& kept = inputs[kRecurrentDecay];
      kept = select(along(is_real, 1, kept.rank()), kept, 1);
    }
    return inputs;
  }

  Value visit_result(size_t index, Value value) override {
    const auto memory = input_by_output_.find(index);
    if (memory == input_by_output_.end()) return value;
    if (chunk_ == 1) return select(greater(count_, 0), value, cleared_.at(memory->second));
    const Value old = model_.graph.results[index];
    return windows_.contains(old) ? windows_.at(old) : value;
  }

  const Model& model_;
  const std::vector<std::string>& names_;
  int64_t chunk_;
  std::map<size_t, size_t> input_by_output_;
  std::vector<const Node*> guarded_;
  std::map<size_t, Value> cleared_;
  ValueMap<Value> windows_;
  Value goes_on_;
  Value count_;
};

}  // namespace

const Node* window_behind(Value next) {
  const auto* cut = next.produced_by<Slice>();
  if (cut == nullptr || cut->steps != Ints{1} || !next.type().is_ranked()) return nullptr;
  const Node* joined = next.operand(0).producer();
  const int64_t axis = cut->axes.front();
  if (joined == nullptr || joined->as<Concat>() == nullptr || extended_axis(*joined) != axis)
    return nullptr;
  const Dim& held = joined->input(0).dim(axis);
  const std::optional<Dim> start = next.operand(1).contents().front();
  const bool is_end = start && (*start == 0 - held || *start == joined->input(1).dim(axis));
  return is_end && held.is_static() && may_equal(next.dim(axis), held) ? joined : nullptr;
}

std::vector<Memory> find_memories(const Model& model) {
  const Values parameters = model.graph.parameters();
  const Values& results = model.graph.results;
  std::vector<Memory> memories;
  for (size_t input = 0; input < parameters.size(); ++input) {
    const bool is_state = model.signature.inputs[input].is_state();
    const size_t output =
        is_state ? state_output_of(model.signature, input)
                 : std::ranges::find(results, parameters[input], memory_before) - results.begin();
    if (output < results.size() && results[output] != parameters[input])
      memories.push_back({input, output});
  }
  return memories;
}

void add_new_length(Model& model, int64_t chunk) {
  std::vector<Port>& inputs = model.signature.inputs;
  if (index_of(inputs, kNewLength) < inputs.size()) return;
  const Port port{
      .name = std::string(kNewLength),
      .type = {DType::kInt32, {1}},
      .description = "How many of the chunk's positions come before its padding.",
      .info = {
          Meaning::kNewLength, Origin::kSource, {0, static_cast<double>(chunk)}, Origin::kSource}};
  const int64_t index = past_length_input(inputs) - inputs.data() + 1;
  inputs.insert(inputs.begin() + index, port);

  Builder b(folder());
  Values arguments;
  for (const Port& input : inputs) arguments.push_back(b.parameter(input.type, input.name));
  arguments.erase(arguments.begin() + index);
  model.graph = b.finish(inline_graph(b, model.graph, arguments));
  tidy(model.graph);
}

void guard_memories(Model& model, const std::vector<std::string>& names, int64_t chunk) {
  if (names.empty()) return;
  add_new_length(model, chunk);
  model.graph = MemoryGuard(model, names, chunk).run(model.graph);
}

}  // namespace pippin
