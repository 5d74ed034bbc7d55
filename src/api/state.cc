#include "api/state.h"

#include <algorithm>
#include <utility>

#include "api/samples.h"
#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using Role = Port::Role;

struct Cache {
  size_t input;
  size_t output;
  int64_t axis;
};

std::vector<Cache> find_caches(const Graph& graph) {
  const Values parameters = graph.parameters();
  std::vector<Cache> caches;
  for (size_t output = 0; output < graph.results.size(); ++output) {
    const Value present = graph.results[output];
    const auto* op = present.produced_by<Concat>();
    if (op == nullptr || present.producer()->inputs.size() != 2 || !is_float(present.dtype()))
      continue;
    const size_t input = std::ranges::find(parameters, present.operand(0)) - parameters.begin();
    if (input < parameters.size() && !parameters[input].dim(op->axis).is_static())
      caches.push_back({input, output, op->axis});
  }
  return caches;
}

const Cache* cache_at(const std::vector<Cache>& caches, size_t Cache::*side, size_t index) {
  const auto found = std::ranges::find(caches, index, side);
  return found != caches.end() ? &*found : nullptr;
}

bool mentions(const std::string& name, std::string_view word) {
  return name.find(word) != std::string::npos;
}

void select_sizes(const Model& model, const std::vector<Cache>& caches, int64_t capacity,
                  Selection& selection) {
  for (size_t i = 0; i < model.signature.inputs.size(); ++i) {
    const Port& port = model.signature.inputs[i];
    if (!port.type.is_ranked() || selection.shapes.contains(port.name)) continue;
    const Cache* cache = cache_at(caches, &Cache::input, i);
    std::vector<std::string> sizes;
    for (const Dim& size : port.type.shape()) {
      const bool is_past = cache != nullptr && cache->axis == std::ssize(sizes);
      const std::string name = size.as_atom() != nullptr ? size.as_atom()->name : "";
      if (size.is_static() || selection.dims.contains(name)) {
        sizes.push_back(size.is_static() ? to_string(size) : selection.dims.at(name));
        continue;
      }
      sizes.push_back(is_past         ? fmt::format("0..{}", capacity - 1)
                      : sizes.empty() ? "1"
                                      : fmt::format("1..{}", capacity));
      if (!name.empty()) selection.dims[name] = sizes.back();
    }
    // By their names, the sizes that inputs share stay one symbol.
    const auto is_unnamed = [](const Dim& size) {
      return !size.is_static() && (size.as_atom() == nullptr || size.as_atom()->name.empty());
    };
    if (std::ranges::any_of(port.type.shape(), is_unnamed))
      selection.shapes[port.name] = join(sizes, "x");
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
  require(!caches.empty(), "--state: the selected sizes leave no cache a free length");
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

class SteppingEngine : public Engine {
 public:
  SteppingEngine(const Model& source, std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {
    for (const Cache& cache : find_caches(source.graph)) {
      const Port& past = source.signature.inputs[cache.input];
      Shape shape;
      for (const Dim& size : past.type.shape())
        shape.push_back(size.is_static() ? size.value() : 1);
      shape[cache.axis] = 0;
      caches_.push_back({past.name, Tensor(past.type.dtype(), shape)});
      presents_.push_back(source.signature.outputs[cache.output].name);
    }
  }

  std::string description() const override { return engine_->description(); }

  Arrays predict(const Arrays& inputs) override {
    Arrays feeds = chain(inputs, caches_);
    std::erase_if(feeds, [](const Array& array) { return array.name == kPastLength; });
    Arrays outputs = engine_->predict(feeds);
    for (size_t i = 0; i < caches_.size(); ++i)
      caches_[i].tensor = *find_array(outputs, presents_[i]);
    std::erase_if(outputs, [&](const Array& array) { return contains(presents_, array.name); });
    return outputs;
  }

 private:
  std::unique_ptr<Engine> engine_;
  Arrays caches_;
  std::vector<std::string> presents_;
};

}  // namespace

bool keeps_state(const Signature& signature) {
  return std::ranges::count(signature.inputs, Role::kState, &Port::role) > 0;
}

Model load_with_state(const ModelFile& file, Selection selection, int64_t capacity) {
  require(capacity >= 2 && capacity < Dim::kUnbounded,
          "--state takes a number of positions from 2 on");
  const Model declared = load(file, selection, FreeSizes::kKeep);
  const std::vector<Cache> caches = find_caches(declared.graph);
  require(!caches.empty(),
          "--state: the model has no cache, which is an input that an output extends along a free "
          "axis");
  select_sizes(declared, caches, capacity, selection);
  Model model = load(file, selection, FreeSizes::kSettle);
  make_stateful(model, capacity);
  return model;
}

Arrays seeded_step(const Model& stateful, int64_t past, int64_t count) {
  Arrays step;
  const Values parameters = stateful.graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Port& port = stateful.signature.inputs[i];
    if (port.role == Role::kState) continue;
    Shape shape;  // A mask's last axis spans the past too.
    for (const Dim& size : port.type.shape()) {
      const bool spans_past =
          mentions(port.name, "mask") && std::ssize(shape) + 1 == port.type.rank();
      shape.push_back(size.is_static() ? size.value() : count + (spans_past ? past : 0));
    }
    const DType dtype = port.type.dtype();
    const IntegerRange range =
        is_float(dtype) ? IntegerRange{} : suitable_range(stateful.graph, parameters[i], port.name);
    Tensor tensor = seeded_tensor(dtype, shape, range, /*positive=*/false, past + i);
    if (port.name == kPastLength || (mentions(port.name, "position") && tensor.size() == count)) {
      tensor = Tensor::of(shape, iota(past, past + tensor.size())).cast(dtype);
    }
    step.push_back({port.source_name.empty() ? port.name : port.source_name, tensor});
  }
  return step;
}

std::unique_ptr<Engine> stepping(const Model& source, std::unique_ptr<Engine> engine) {
  return std::make_unique<SteppingEngine>(source, std::move(engine));
}

}  // namespace pippin
