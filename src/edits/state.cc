#include "edits/state.h"

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "base/option.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "passes/caches.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Role = Port::Role;

const Cache* cache_at(const std::vector<Cache>& caches, size_t Cache::*side, size_t index) {
  const auto found = std::ranges::find(caches, index, side);
  return found != caches.end() ? &*found : nullptr;
}

void select_sizes(const Model& model, const std::vector<Cache>& caches, int64_t capacity,
                  Selection& selection) {
  for (size_t i = 0; i < model.signature.inputs.size(); ++i) {
    const Port& port = model.signature.inputs[i];
    if (!port.type.is_ranked() || selection.shapes.contains(port.name)) continue;
    const Cache* cache = cache_at(caches, &Cache::input, i);
    ShapeRange sizes;
    for (const Dim& size : port.type.shape()) {
      const bool is_past = cache != nullptr && cache->axis == std::ssize(sizes);
      const std::string name = size.as_atom() != nullptr ? size.as_atom()->name : "";
      if (size.is_static() || selection.dims.contains(name)) {
        sizes.push_back(size.is_static() ? SizeRange{size.value(), size.value()}
                                         : selection.dims.at(name).front());
        continue;
      }
      sizes.push_back(is_past ? SizeRange{0, capacity - 1}
                              : SizeRange{1, sizes.empty() ? 1 : capacity});
      if (!name.empty()) selection.dims[name] = {sizes.back()};
    }
    // By their names, the sizes that inputs share stay one symbol.
    const auto is_unnamed = [](const Dim& size) {
      return !size.is_static() && (size.as_atom() == nullptr || size.as_atom()->name.empty());
    };
    if (std::ranges::any_of(port.type.shape(), is_unnamed)) selection.shapes[port.name] = {sizes};
  }
}

/// Its parameters are the other inputs, the past length and the states. Its results are the old
/// ones, with the new states in place of the extended caches.
class StateRewriter : public Rewriter {
 public:
  StateRewriter(const Graph& graph, const std::vector<Cache>& caches, int64_t capacity)
      : Rewriter(folder()),
        old_(graph.parameters()),
        caches_(caches),
        new_(old_.size()),
        written_(old_.size()) {
    for (size_t i = 0; i < old_.size(); ++i) {
      if (cache_of(old_[i]) == nullptr)
        new_[i] = builder().parameter(old_[i].type(), old_[i].data().name);
    }
    past_ =
        cast(builder().parameter({DType::kInt32, {1}}, std::string(kPastLength)), DType::kInt64);
    for (const Cache& cache : caches) {
      Dims shape = old_[cache.input].shape();
      shape[cache.axis] = capacity;
      refuse_unless(is_static(shape), "state has a fixed shape, and a cache is {}",
                    old_[cache.input].type());
      new_[cache.input] = builder().parameter({DType::kFloat16, shape});
    }
  }

 private:
  const Cache* cache_of(Value old) const {
    return cache_at(caches_, &Cache::input, std::ranges::find(old_, old) - old_.begin());
  }

  /// `list`, with `value` as its entry at `axis`.
  Value with_entry(const Dims& list, int64_t axis, Value value) {
    return concat({sizes(builder(), sublist(list, 0, axis)), value,
                   sizes(builder(), sublist(list, axis + 1))},
                  0);
  }

  Value visit_parameter(size_t index, Value /*old*/) override { return new_[index]; }

  Value visit_result(size_t index, Value value) override {
    const Cache* cache = cache_at(caches_, &Cache::output, index);
    return cache != nullptr ? written_[cache->input] : value;
  }

  Values visit(const Node& old, const Values& inputs) override {
    const Cache* cache = cache_of(old.input(0));
    if (cache != nullptr && old.as<ShapeOf>() != nullptr) {
      return {cast(with_entry(inputs[0].shape(), cache->axis, past_), old.output().dtype())};
    }
    if (cache != nullptr && old.as<Concat>() != nullptr && inputs.size() == 2 &&
        !written_[cache->input]) {
      return {cast(extended(*cache, inputs[0], inputs[1]), old.output().dtype())};
    }
    const auto is_cache = [&](Value input) { return cache_of(input) != nullptr; };
    refuse_unless(std::ranges::none_of(old.inputs, is_cache),
                  "it reads a cache other than to extend it, so that cannot be state");
    return copy(old, inputs);
  }

  Value extended(const Cache& cache, Value state, Value addition) {
    Builder& b = builder();
    const Value end = past_ + sizes(b, {addition.dim(cache.axis)});
    const Value starts = with_entry(Dims(state.rank()), cache.axis, past_);
    const Value ends = with_entry(state.shape(), cache.axis, end);
    written_[cache.input] =
        b.add(SliceUpdate{}, state, cast(addition, DType::kFloat16), starts, ends);
    return b.add(Slice{{cache.axis}, {1}}, written_[cache.input], b.ints({0}), end);
  }

  Values old_;
  const std::vector<Cache>& caches_;
  Values new_;
  Values written_;
  Value past_;
};

void make_stateful(Model& model, int64_t capacity) {
  model.values.clear();
  tidy(model.graph);
  const std::vector<Cache> caches = find_caches(model.graph);
  require(!caches.empty(), "{}: the selected sizes leave no cache a free length", Option{"state"});
  model.graph = StateRewriter(model.graph, caches, capacity).run(model.graph);

  const Signature old = std::exchange(model.signature, {});
  const Values results = std::exchange(model.graph.results, {});
  const auto add_output = [&](Port port, Value value) {
    port.type = value.type();
    model.signature.outputs.push_back(port);
    model.graph.results.push_back(value);
  };
  for (size_t i = 0; i < old.inputs.size(); ++i) {
    if (cache_at(caches, &Cache::input, i) == nullptr)
      model.signature.inputs.push_back(old.inputs[i]);
  }
  for (size_t i = 0; i < old.outputs.size(); ++i) {
    if (cache_at(caches, &Cache::output, i) == nullptr) add_output(old.outputs[i], results[i]);
  }
  model.signature.inputs.push_back(
      {.name = std::string(kPastLength),
       .type = {DType::kInt32, {1}},
       .description = fmt::format("How many of the state's {} positions are in use. 0 starts anew.",
                                  capacity)});
  for (const Cache& cache : caches) {
    const Value next = results[cache.output];
    model.signature.inputs.push_back(
        {.name = old.inputs[cache.input].name, .type = next.type(), .role = Role::kState});
    add_output({.name = old.outputs[cache.output].name, .role = Role::kState}, next);
  }
  model.notices.push_back(fmt::format(
      "{} caches become fp16 state for {} positions; the new input '{}' tells how many are in use",
      caches.size(), capacity, kPastLength));
  tidy(model.graph);
}

}  // namespace

Model load_with_state(const ModelFile& file, Selection selection, int64_t capacity) {
  require(capacity >= 2 && capacity < Dim::kUnbounded, "{} takes a number of positions from 2 on",
          Option{"state"});
  const Model declared = load(file, selection, FreeSizes::kKeep);
  const std::vector<Cache> caches = find_caches(declared.graph);
  require(!caches.empty(),
          "{}: the model has no cache, which is an input that an output extends along a free axis",
          Option{"state"});
  select_sizes(declared, caches, capacity, selection);
  Model model = load(file, selection, FreeSizes::kSettle);
  make_stateful(model, capacity);
  return model;
}

}  // namespace pippin
