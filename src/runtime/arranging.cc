#include "runtime/arranging.h"

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "runtime/evaluate.h"
#include "runtime/layers.h"
#include "runtime/reordering.h"

namespace pippin {
namespace {

/// The axes of `fine` in the order in which `order` puts those of `coarse`. Empty unless `fine`
/// only splits the axes of `coarse`.
Ints finer_order(const Shape& coarse, const Shape& fine, const Ints& order) {
  std::vector<Ints> parts(coarse.size());
  int64_t next = 0;
  for (size_t axis = 0; axis < coarse.size(); ++axis) {
    int64_t size = 1;
    while (next < std::ssize(fine) && (size < coarse[axis] || axis + 1 == coarse.size())) {
      size *= fine[next];
      parts[axis].push_back(next++);
    }
    if (size != coarse[axis]) return {};
  }
  Ints axes;
  for (const int64_t axis : order) axes = chain(axes, parts[axis]);
  return axes;
}

/// A layer's result is followed by a transpose that restores its order of axes. Each node that can
/// work in any order goes before that transpose, until it meets the next layer's and both vanish.
class Arranger : public Rewriter {
 public:
  Arranger(const Graph& graph, bool is_observed)
      : Rewriter(folder()),
        packer_(graph, /*takes_in_pads=*/!is_observed),
        is_observed_(is_observed) {}

  Arrangement arrange(const Graph& graph) && {
    Graph arranged = run(graph);
    return {std::move(arranged), std::move(originals_)};
  }

 private:
  Values visit(const Node& old, const Values& inputs) override {
    Values results = replacement(old, inputs);
    for (size_t i = 0; is_observed_ && i < results.size(); ++i) {
      const auto* op = results[i].produced_by<Transpose>();
      const Value source = op != nullptr ? results[i].operand(0) : results[i];
      originals_.emplace(source.data().number,
                         OriginalValue{old.output(i), op != nullptr ? op->perm : Ints()});
    }
    return results;
  }

  Values replacement(const Node& old, const Values& inputs) {
    if (inputs.empty() || !inputs[0]) return copy(old, inputs);
    const Value x = inputs[0];
    if (const auto* op = old.as<Transpose>()) return {permuted(x, op->perm)};
    if (const auto* op = old.as<ShapeOf>()) return {shape_before_transpose(*op, x)};
    if (packer_.suits_channels_last(old) && (old.as<Pool>() == nullptr || is_restored(x))) {
      const Value last = permuted(x, to_channels_last(x.rank()));
      has_sequences_ = has_sequences_ || x.rank() == 3;
      return {restored(packer_.channels_last_layer(old, last))};
    }
    if (const Value product = packer_.packed_product(old, x)) return {product};
    if (const Value shuffled = shuffled_channels_last(old, x)) return {restored(shuffled)};
    const int64_t rank = rank_to_move(old, inputs);
    return rank > 0 ? add_permuted(old, inputs, to_channels_last(rank)) : copy(old, inputs);
  }

  static Value restored(Value last) { return transpose(last, to_channels_first(last.rank())); }

  /// Whether x is the channels-first form of a value that has its channels last.
  bool is_restored(Value x) const {
    const auto* op = x.produced_by<Transpose>();
    return op != nullptr && (x.rank() == 4 || (x.rank() == 3 && has_sequences_)) &&
           op->perm == to_channels_first(x.rank());
  }

  /// The rank of the node's data, if it is to work on them with their channels last. Otherwise 0.
  int64_t rank_to_move(const Node& old, const Values& inputs) const {
    if (std::ranges::none_of(inputs, [&](Value input) { return is_restored(input); })) return 0;
    const auto* softmax = old.as<Softmax>();  // It is quick along the last axis alone.
    if (softmax != nullptr && softmax->axis != 1) return 0;
    const Values bound = bound_inputs(old);
    for (size_t i = 0; i < data_of(old).size(); ++i) {
      if (contains(bound, old.inputs[i]) && is_restored(inputs[i])) return inputs[i].rank();
    }
    return 0;
  }

  /// A Reshape that ends a shuffle of pixels or of channels: axes are split, transposed and merged.
  /// Gives its result with the channels last, or null for any other node.
  Value shuffled_channels_last(const Node& old, Value moved) const {
    const auto* turn = moved.produced_by<Transpose>();
    if (old.as<Reshape>() == nullptr || turn == nullptr || is_observed_) return {};
    const Value split = moved.operand(0);
    if (split.produced_by<Reshape>() == nullptr || !is_restored(split.operand(0))) return {};
    const Value x = split.operand(0);
    const Type& result = old.output().type();
    if (!x.type().is_static() || !split.type().is_static() || !result.is_static() ||
        result.rank() != x.rank() || x.size() == 0)
      return {};
    const Ints last = to_channels_last(x.rank());
    const Ints arriving = finer_order(to_ints(x.shape()), to_ints(split.shape()), last);
    const Ints leaving = finer_order(to_ints(result.shape()), to_ints(moved.shape()), last);
    if (arriving.empty() || leaving.empty()) return {};
    const Value parts = reshape(x.operand(0), pick(split.shape(), arriving));
    const Ints perm = pick(inverse_permutation(arriving), pick(turn->perm, leaving));
    return reshape(transpose(parts, perm), pick(result.shape(), last));
  }

  LayerPacker packer_;
  bool is_observed_;
  std::multimap<size_t, OriginalValue> originals_;
  bool has_sequences_ = false;  ///< Whether there has been a layer with one spatial axis.
};

}  // namespace

Arrangement arranged_for_speed(const Graph& graph, bool is_observed) {
  return Arranger(graph, is_observed).arrange(graph);
}

}  // namespace pippin
