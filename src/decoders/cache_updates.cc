#include "decoders/cache_updates.h"

#include <algorithm>

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/padding.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

const Cache* cache_at(const std::vector<Cache>& caches, size_t Cache::*side, size_t index) {
  const auto found = std::ranges::find(caches, index, side);
  return found != caches.end() ? &*found : nullptr;
}

/// Its parameters are the plain inputs, the past length, the model's own state and the caches. Its
/// results are the old ones, with the new states in place of the extended caches.
class CacheRewriter : public Rewriter {
 public:
  CacheRewriter(const Model& model, const CacheSizes& sizes)
      : Rewriter(folder()),
        old_(model.graph.parameters()),
        caches_(find_caches(model.graph)),
        new_(old_.size()),
        written_(old_.size()) {
    const std::vector<Port>& ports = model.signature.inputs;
    const int64_t capacity = sizes.capacity;
    for (size_t i = 0; i < ports.size(); ++i) {
      const bool is_made =
          ports[i].means(Meaning::kCacheMask) || ports[i].means(Meaning::kPositions);
      if (cache_of(old_[i]) == nullptr && !ports[i].is_state() && !is_made)
        new_[i] = add_input(ports[i]);
    }
    const Port past{
        .name = std::string(kPastLength),
        .type = {DType::kInt32, {1}},
        .description = fmt::format(
            "How many of the state's {} positions are in use. 0 starts anew.", capacity),
        .info = {Meaning::kPastLength, Origin::kSource}};
    past_ = cast(add_input(past), DType::kInt64);
    padding_.emplace(sizes.past, capacity - sizes.step, squeeze(past_, {0}));

    for (size_t i = 0; i < ports.size(); ++i) {
      if (ports[i].is_state()) new_[i] = add_input(ports[i]);
      if (!new_[i] && cache_of(old_[i]) == nullptr) new_[i] = made_input(ports[i], sizes);
    }
    for (const Cache& cache : caches_) {
      Dims shape = old_[cache.input].shape();
      shape[cache.axis] = capacity;
      refuse_unless(is_static(shape), "state has a fixed shape, and a cache is {}",
                    old_[cache.input].type());
      new_[cache.input] = add_input({.name = ports[cache.input].name,
                                     .type = {DType::kFloat16, shape},
                                     .role = Port::Role::kState});
    }
  }

  void rewrite(Model& model) {
    for (size_t i = 0; i < model.graph.results.size(); ++i) {
      refuse_unless(cache_at(caches_, &Cache::output, i) != nullptr ||
                        !padding_->is_padded(model.graph.results[i]),
                    "the size of the output '{}' follows the cache's",
                    model.signature.outputs[i].name);
    }
    model.graph = run(model.graph);
    model.signature.inputs = inputs_;

    const std::vector<Port> outputs = std::exchange(model.signature.outputs, {});
    const Values results = std::exchange(model.graph.results, {});
    const auto add_output = [&](Port port, Value value) {
      port.type = value.type();
      model.signature.outputs.push_back(port);
      model.graph.results.push_back(value);
    };
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A merged decoder gives an empty tensor for a cache that stays as it is.
      if (cache_at(caches_, &Cache::output, i) == nullptr && !contains(results[i].shape(), 0))
        add_output(outputs[i], results[i]);
    }
    for (const Cache& cache : caches_)
      add_output({.name = outputs[cache.output].name, .role = Port::Role::kState},
                 results[cache.output]);
    tidy(model.graph);
  }

 private:
  Value add_input(const Port& port) {
    inputs_.push_back(port);
    return builder().parameter(port.type, port.name);
  }

  /// The positions, or the mask.
  Value made_input(const Port& port, const CacheSizes& sizes) {
    Builder& b = builder();
    const DType dtype = port.type.dtype();
    Dims shape = port.type.shape();
    if (port.means(Meaning::kPositions))
      return expand(cast(past_ + arange(b, sizes.step), dtype), shape);
    if (padding_->is_padded(shape.back())) shape.back() = sizes.capacity;
    return full(b, shape, 1, dtype);  // Attention hides the positions that are not in use.
  }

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
    if (cache != nullptr && old.as<ShapeOf>() != nullptr)
      return {cast(with_entry(inputs[0].shape(), cache->axis, past_), old.output().dtype())};
    if (cache != nullptr && extended_axis(old) && !written_[cache->input]) {
      const Value start = old.as<ExtendCache>() != nullptr ? reshape(inputs[2], {1}) : past_;
      return {cast(extended(*cache, inputs[0], inputs[1], start), old.output().dtype())};
    }
    const auto is_cache = [&](Value input) { return cache_of(input) != nullptr; };
    refuse_unless(std::ranges::none_of(old.inputs, is_cache),
                  "it reads a cache other than to extend it, so that cannot be state");
    return old.regions.empty() ? padding_->rebuild(old, inputs) : copy(old, inputs);
  }

  Value extended(const Cache& cache, Value state, Value addition, Value start) {
    Builder& b = builder();
    const Value end = start + sizes(b, {addition.dim(cache.axis)});
    const Value starts = with_entry(Dims(state.rank()), cache.axis, start);
    const Value ends = with_entry(state.shape(), cache.axis, end);
    return written_[cache.input] =
               b.add(SliceUpdate{}, state, cast(addition, DType::kFloat16), starts, ends);
  }

  Values old_;
  std::vector<Cache> caches_;
  Values new_;
  Values written_;
  std::vector<Port> inputs_;
  Value past_;
  std::optional<Padding> padding_;
};

}  // namespace

void keep_caches_whole(Model& model, const CacheSizes& sizes) {
  CacheRewriter(model, sizes).rewrite(model);
}

}  // namespace pippin
