#include "decoders/growing.h"

#include <algorithm>

#include "base/lists.h"
#include "decoders/cache_updates.h"
#include "decoders/caches.h"
#include "decoders/memories.h"
#include "ir/inline.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Apple's runtime takes the first two states for the caches, and at most two more.
constexpr auto kGrowingStates = std::to_array({"key_cache", "value_cache"});
constexpr auto kFixedStates = std::to_array({"memory", "second_memory"});

Port state_port(const std::string& name, const Type& type) {
  return {.name = name, .type = type, .role = Port::Role::kState};
}

/// The heads and the depth that all the caches have. Any further axis counts as heads.
Dims shared_layout(const Graph& graph, const std::vector<Cache>& caches) {
  std::vector<Dims> layouts;
  for (const Cache& cache : caches) {
    Dims shape = cache.shape_in(graph);
    shape.erase(shape.begin() + cache.axis);
    refuse_unless(!shape.empty() && is_static(shape), "a cache has free sizes besides its length");
    layouts.push_back({product(sublist(shape, 0, std::ssize(shape) - 1)), shape.back()});
  }
  refuse_unless(!caches.empty() && caches.size() % kGrowingStates.size() == 0 &&
                    std::ranges::count(layouts, layouts.front()) == std::ssize(layouts),
                "its caches are not pairs of keys and values of one shape");
  return layouts.front();
}

/// Its parameters are the tokens, the past length, the stacks of caches, and the memories as they
/// were. Each result that was a cache becomes the last value of its stack.
class GrowingRewriter : public Rewriter {
 public:
  GrowingRewriter(const Model& model, const Dim& old_past, int64_t capacity)
      : Rewriter(folder()),
        old_(model.graph.parameters()),
        caches_(find_caches(model.graph)),
        layout_(shared_layout(model.graph, caches_)),
        new_(old_.size()) {
    const std::vector<Port>& ports = model.signature.inputs;
    const size_t tokens = token_input(ports);
    const Type& text = ports[tokens].type;
    refuse_unless(ports[tokens].means(Meaning::kTokens) && text.rank() == 2 && text.shape()[0] == 1,
                  "it does not take the tokens of one text");
    count_ = text.shape()[1];
    new_[tokens] = add_input(ports[tokens]);
    add_past_length();

    const auto layers = static_cast<int64_t>(caches_.size() / kGrowingStates.size());
    const Type stacked(DType::kFloat16, {layers, 1, layout_[0], capacity, layout_[1]});
    for (const char* name : kGrowingStates) stacks_.push_back(add_input(state_port(name, stacked)));
    for (size_t i = 0; i < caches_.size(); ++i) new_[caches_[i].input] = stack_of(i);
    for (const Memory& memory : find_memories(model)) {
      const Port& port = ports[memory.input];
      new_[memory.input] = add_input(state_port(port.name, port.type));
      memory_outputs_.push_back(memory.output);
    }
    for (size_t i = 0; i < ports.size(); ++i) {
      if (!new_[i]) new_[i] = made_input(ports[i], old_past);
    }
  }

  void rewrite(Model& model) {
    const std::vector<Port>& outputs = model.signature.outputs;
    const auto logits = std::ranges::find_if(
        outputs, [](const Port& port) { return port.means(Meaning::kNextToken); });
    refuse_unless(
        logits != outputs.end() && outputs.size() == 1 + caches_.size() + memory_outputs_.size(),
        "the logits are not its only output");

    model.graph = run(model.graph);
    const Values all = model.graph.results;
    Values results{all[logits - outputs.begin()], all[caches_[0].output], all[caches_[1].output]};
    for (const size_t output : memory_outputs_) results.push_back(all[output]);
    model.graph.results = results;
    model.signature = {inputs_, {*logits}};
    tidy(model.graph);
  }

 private:
  Value add_input(const Port& port) {
    inputs_.push_back(port);
    return builder().parameter(port.type, port.name);
  }

  /// The length of a range makes the number a size. Only that length is ever used.
  void add_past_length() {
    Builder& b = builder();
    const Value given = add_input({.name = std::string(kPastLength),
                                   .type = {DType::kInt32, {1}},
                                   .description = "How many tokens came before. 0 starts anew.",
                                   .info = {Meaning::kPastLength, Origin::kSource}});
    const Value zero = b.scalar(0, DType::kInt32);
    const Value one = b.scalar(1, DType::kInt32);
    past_ = b.add(Range{}, zero, squeeze(given, {0}), one).dim(0);
    const Value first = size_value(b, past_);
    positions_ = first + arange(b, count_);
  }

  Value made_input(const Port& port, const Dim& old_past) {
    Dims shape = port.type.shape();
    if (port.means(Meaning::kPositions)) return expand(cast(positions_, port.type.dtype()), shape);
    refuse_unless(port.means(Meaning::kCacheMask), "it also takes '{}'", port.name);
    std::ranges::replace(shape, old_past + count_, past_ + count_);
    return full(builder(), shape, 1, port.type.dtype());
  }

  /// The number of the cache that `old` is, or else the number of caches.
  size_t cache_number(Value old) const {
    const auto is_old = [&](const Cache& cache) { return old_[cache.input] == old; };
    return std::ranges::find_if(caches_, is_old) - caches_.begin();
  }

  Value& stack_of(size_t cache) { return stacks_[cache % stacks_.size()]; }

  Value visit_parameter(size_t index, Value /*old*/) override { return new_[index]; }

  Value visit_result(size_t index, Value value) override {
    const auto cache = std::ranges::find(caches_, index, &Cache::output);
    return cache != caches_.end() ? stack_of(cache - caches_.begin()) : value;
  }

  Values visit(const Node& old, const Values& inputs) override {
    const size_t cache = cache_number(old.input(0));
    if (cache < caches_.size() && old.as<ShapeOf>() != nullptr) {
      Dims shape = old.input(0).shape();
      shape[caches_[cache].axis] = past_;
      return {cast(sizes(builder(), shape), old.output().dtype())};
    }
    if (cache < caches_.size() && extended_axis(old) == caches_[cache].axis &&
        !contains(extended_, cache)) {
      extended_.push_back(cache);
      return {extended(cache, old.input(0).shape(), inputs[1])};
    }
    const auto is_cache = [&](Value input) { return cache_number(input) < caches_.size(); };
    refuse_unless(std::ranges::none_of(old.inputs, is_cache),
                  "it reads a cache other than to extend it");
    return copy(old, inputs);
  }

  /// Writes first and reads after, so that no tensor is empty at the start of a text.
  Value extended(size_t cache, Dims shape, Value addition) {
    Builder& b = builder();
    const int64_t axis = caches_[cache].axis;
    const auto layer = static_cast<int64_t>(cache / stacks_.size());
    const Value rows = reshape(move_axis(addition, axis, -2), {layout_[0], count_, layout_[1]});
    Value& stack = stack_of(cache);
    const Value indices = coordinates(layer);
    stack = b.add(ScatterNd{.wraps = false}, stack, indices, cast(rows, DType::kFloat16));

    const Dim total = past_ + count_;
    const Value starts = b.ints({layer, 0});
    const Value ends = sizes(b, {layer + 1, total});
    const Value used = b.add(Slice{{0, kStackedPositionAxis}, {1, 1}}, stack, starts, ends);
    shape.erase(shape.begin() + axis);
    shape.insert(shape.end() - 1, total);
    return move_axis(cast(reshape(used, shape), addition.dtype()), -2, axis);
  }

  /// [heads, count, 4]: where in a stack each new row of a layer goes.
  Value coordinates(int64_t layer) {
    Builder& b = builder();
    const Value heads = along(arange(b, layout_[0]), 0, 3);
    const Value by_head = heads * b.ints({0, 0, 1, 0});
    const Value positions = along(positions_, 1, 3);
    const Value by_position = positions * b.ints({0, 0, 0, 1});
    const Value in_layer = by_head + by_position;
    return in_layer + b.ints({layer, 0, 0, 0});
  }

  Values old_;
  std::vector<Cache> caches_;
  Dims layout_;
  Values new_;
  std::vector<Port> inputs_;
  std::vector<size_t> memory_outputs_;
  std::vector<size_t> extended_;
  Values stacks_;
  Dim past_;
  Dim count_;
  Value positions_;
};

/// Joins the memories of one type into a state that a past length of 0 clears, and gives each state
/// its output.
void stack_memories(Model& model) {
  constexpr size_t kFirstMemory = 2 + kGrowingStates.size();
  const std::vector<Port> old = model.signature.inputs;
  std::vector<std::vector<size_t>> stacks;
  for (size_t i = kFirstMemory; i < old.size(); ++i) {
    refuse_unless(old[i].type.is_static() && is_float(old[i].type.dtype()), "the memory '{}' is {}",
                  old[i].name, old[i].type);
    const auto alike = std::ranges::find_if(
        stacks, [&](const auto& members) { return old[members.front()].type == old[i].type; });
    (alike != stacks.end() ? *alike : stacks.emplace_back()).push_back(i);
  }
  refuse_unless(stacks.size() <= kFixedStates.size(), "its memories have more than two shapes");

  Builder b(folder());
  std::vector<Port>& inputs = model.signature.inputs;
  inputs.resize(kFirstMemory);
  Values arguments;
  for (const Port& port : inputs) arguments.push_back(b.parameter(port.type, port.name));
  const Value past_length = arguments[1];
  arguments.resize(old.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Type& each = old[stacks[i].front()].type;
    const Type type = each.with_shape(chain(Dims{std::ssize(stacks[i])}, each.shape()));
    inputs.push_back(state_port(kFixedStates.at(i), type));
    const Value given = b.parameter(type, inputs.back().name);
    const Value held = select(greater(past_length, 0), given, 0);
    for (int64_t row = 0; row < std::ssize(stacks[i]); ++row)
      arguments[stacks[i][row]] = take(held, 0, row);
  }

  // There is one result for the two plain inputs, and then one for each state.
  const Values next = inline_graph(b, model.graph, arguments);
  Values results = sublist(next, 0, kFirstMemory - 1);
  for (const std::vector<size_t>& members : stacks) {
    Values rows;
    for (const size_t i : members) rows.push_back(reshape(next[i - 1], old[i].type.shape()));
    results.push_back(stack(rows, 0));
  }
  model.signature.outputs.front().type = results.front().type();
  for (size_t i = 1; i < results.size(); ++i)
    model.signature.outputs.push_back(state_port(inputs[i + 1].name + "_next", results[i].type()));
  model.graph = b.finish(results);
  tidy(model.graph);
}

}  // namespace

void let_caches_grow(Model& model, const Dim& past, int64_t capacity) {
  GrowingRewriter(model, past, capacity).rewrite(model);
  stack_memories(model);
}

bool may_have_memories(const std::vector<Port>& inputs) {
  return std::ranges::count_if(inputs, &Port::is_state) > std::ssize(kGrowingStates);
}

bool has_growing_caches(const Manifest& manifest) {
  return manifest.task == "generate" && manifest.decoding && !manifest.decoding->chunk_axis;
}

}  // namespace pippin
