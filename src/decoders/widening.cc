#include "decoders/widening.h"

#include <algorithm>

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/memories.h"
#include "ir/ports.h"
#include "ir/rewriter.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

Ints one_further(Ints axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

/// A value that varies with the position gets a new first axis, with an entry for each.
class Widener : public Rewriter {
 public:
  Widener(const Model& model, int64_t axis, int64_t length)
      : Rewriter(folder()), model_(model), axis_(axis), length_(length) {
    const Values parameters = model.graph.parameters();
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (model.signature.inputs[i].is_state()) states_.push_back(parameters[i]);
    }
  }

 private:
  bool varies(Value old) const { return old && varying_.contains(old); }

  Value visit_parameter(size_t index, Value old) override {
    const Port& port = model_.signature.inputs[index];
    if (index == 0) {
      Dims shape = old.shape();
      shape[axis_] = length_;
      const Value all = builder().parameter(old.type().with_shape(shape), old.data().name);
      varying_[old] = true;
      return with_positions_first(all, axis_);
    }
    const Value given = Rewriter::visit_parameter(index, old);
    if (port.means(Meaning::kPastLength)) {
      varying_[old] = true;
      return given + unsqueeze(arange(builder(), length_, given.dtype()), {1});
    }
    refuse_unless(port.is_state() || old.rank() <= axis_ || old.dim(axis_) != 1,
                  "the input '{}' may have an entry for each position", port.name);
    return given;
  }

  Value visit_result(size_t index, Value value) override {
    const Port& port = model_.signature.outputs[index];
    const Value old = model_.graph.results[index];
    if (!varies(old)) return value;
    if (!port.is_state()) {
      refuse_unless(old.rank() > axis_ && old.dim(axis_) == 1,
                    "the output '{}' has no axis for the positions", port.name);
      return with_positions_along(value, axis_);
    }
    const Node* joined = window_behind(old);
    refuse_unless(joined != nullptr && histories_.contains(joined->output()),
                  "each position needs the state '{}' of the one before", port.name);
    const int64_t axis = joined->as<Concat>()->axis;
    const Value history = histories_.at(joined->output());
    return slice(history, axis, length_, history.dim(axis));
  }

  Values visit(const Node& old, const Values& inputs) override {
    if (std::ranges::none_of(dependencies(old), [&](Value x) { return varies(x); }))
      return copy(old, inputs);
    refuse_unless(old.regions.empty(), "it branches or loops for each position");
    if (old.as<SliceUpdate>() != nullptr && contains(states_, old.input(0)))
      return {written(old, inputs)};
    for (const Value result : old.outputs()) {
      refuse_unless(result.type().is_static(), "the size of its result is not known");
      varying_[result] = true;
    }
    if (is_window(old)) return {windows(old, inputs)};
    Values results = at_once(old, inputs);
    return results.empty() ? one_by_one(old, inputs) : results;
  }

  /// From a value that has the positions along `axis`, where its old form has one.
  static Value with_positions_first(Value x, int64_t axis) {
    return unsqueeze(move_axis(x, axis, 0), {axis + 1});
  }
  static Value with_positions_along(Value x, int64_t axis) {
    return move_axis(squeeze(x, {axis + 1}), 0, axis);
  }

  /// Input `index` with an axis for the positions, whether it varies or not.
  Value spread(const Node& old, const Values& inputs, size_t index) const {
    const Value x = inputs[index];
    return varies(old.input(index)) ? x : expand(x, chain({length_}, x.shape()));
  }

  /// A value that varies, ready to broadcast with old ones of this rank.
  Value aligned(Value old, Value x, int64_t rank) const {
    if (!varies(old)) return x;
    return reshape(x, chain({length_}, Dims(rank - old.rank(), 1), old.shape()));
  }

  Value written(const Node& old, const Values& inputs) {
    const Dims& shape = old.input(1).shape();
    const int64_t axis = std::ranges::mismatch(shape, old.input(0).shape()).in1 - shape.begin();
    refuse_unless(axis < std::ssize(shape) && shape[axis] == 1, "it writes several positions");
    const Value update = with_positions_along(spread(old, inputs, 1), axis);
    const Value starts = take(spread(old, inputs, 2), 0, 0);
    const Value ends = take(spread(old, inputs, 3), 0, length_ - 1);
    return builder().add(old.op, inputs[0], update, starts, ends);
  }

  bool is_window(const Node& old) const {
    const auto cuts_it = [&](Value next) { return window_behind(next) == &old; };
    return old.as<Concat>() != nullptr && contains(states_, old.input(0)) &&
           old.input(0).has_one_use() && std::ranges::any_of(model_.graph.results, cuts_it) &&
           old.input(1).dim(old.as<Concat>()->axis) == 1;
  }

  /// What each position sees of a memory and of the positions up to its own.
  Value windows(const Node& old, const Values& inputs) {
    const int64_t axis = old.as<Concat>()->axis;
    const Value history = concat({inputs[0], with_positions_along(inputs[1], axis)}, axis);
    histories_[old.output()] = history;
    Values taps;
    for (const int64_t tap : iota(0, old.output().dim(axis).value()))
      taps.push_back(with_positions_first(slice(history, axis, tap, tap + length_), axis));
    return concat(taps, axis + 1);
  }

  Value multiplied(const Node& old, const Values& inputs) {
    const Value left = old.input(0);
    const int64_t rank = old.output().rank();
    const bool fills_rows = varies(left) && !varies(old.input(1)) &&
                            !old.as<MatMul>()->transpose_a && left.dim(-2) == 1;
    if (!fills_rows) {
      const Value first = aligned(left, inputs[0], rank);
      return builder().add(old.op, first, aligned(old.input(1), inputs[1], rank));
    }
    const Value rows = with_positions_along(inputs[0], left.rank() - 2);
    return with_positions_first(builder().add(old.op, rows, inputs[1]), rank - 2);
  }

  /// Over a cache, the positions are the queries of one attention. Null for any other.
  Value attended(const Node& old, Values inputs) {
    const int64_t rank = old.output().rank();
    if (varies(old.input(1)) || varies(old.input(2)) || old.input(0).dim(-2) != 1) return {};
    inputs[0] = with_positions_along(spread(old, inputs, 0), rank - 2);
    if (varies(old.input(3)))
      inputs[3] = with_positions_along(aligned(old.input(3), inputs[3], rank), rank - 2);
    return with_positions_first(builder().add_node(old.op, inputs).front(), rank - 2);
  }

  Value gathered(const Node& old, const Values& inputs) {
    const Gather& op = *old.as<Gather>();
    if (op.batch_dims != 0) return {};
    if (!varies(old.input(0)))
      return move_axis(builder().add(op, inputs[0], inputs[1]), op.axis, 0);
    const Gather paired{op.axis + 1, varies(old.input(1)) ? 1 : 0, op.wraps};
    return builder().add(paired, inputs[0], inputs[1]);
  }

  /// Empty for an op that has no such form.
  Values at_once(const Node& old, Values inputs) {
    const Value y = old.output();
    if (old.op.has(kElementwise)) {
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = aligned(old.input(i), inputs[i], y.rank());
      return builder().add_node(old.op, inputs);
    }
    if (old.as<MatMul>() != nullptr) return {multiplied(old, inputs)};
    if (old.as<Gather>() != nullptr || old.as<Attention>() != nullptr) {
      const Value result =
          old.as<Gather>() != nullptr ? gathered(old, inputs) : attended(old, inputs);
      return result ? Values{result} : Values();
    }
    if (const auto* op = old.as<Concat>()) {
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = spread(old, inputs, i);
      return {concat(inputs, op->axis + 1)};
    }
    const bool has_fixed_settings =
        std::ranges::none_of(sublist(old.inputs, 1), [&](Value x) { return varies(x); });
    return has_fixed_settings ? on_first_input(old, inputs) : Values();
  }

  Values on_first_input(const Node& old, Values inputs) {
    Builder& b = builder();
    const Value x = inputs[0];
    const Dims shape = chain({length_}, old.output().shape());
    if (old.op.has(kKeepsOrder)) return {reshape(x, shape)};
    if (old.as<Expand>() != nullptr)
      return {expand(aligned(old.input(0), x, old.output().rank()), shape)};
    if (const auto* op = old.as<Transpose>())
      return {transpose(x, chain({0}, one_further(op->perm)))};
    if (const auto* op = old.as<Slice>())
      return b.add_node(Slice{one_further(op->axes), op->steps}, inputs);
    if (const auto* op = old.as<Split>()) return b.add_node(Split{op->axis + 1, op->sizes}, inputs);
    if (const auto* op = old.as<Softmax>()) return {softmax(x, op->axis + 1)};
    if (const auto* op = old.as<Reduce>())
      return {reduce(op->kind, x, one_further(op->axes), op->keep_dims)};
    if (const auto* op = old.as<LayerNorm>())
      return b.add_node(LayerNorm{op->axis + 1, op->epsilon}, inputs);
    if (old.as<RmsNorm>() != nullptr || old.as<Linear>() != nullptr)
      return b.add_node(old.op, inputs);
    if (old.as<Conv>() == nullptr) return {};
    inputs[0] = merge_axes(x, 0, 2);
    return {reshape(b.add_node(old.op, inputs).front(), shape)};
  }

  Values one_by_one(const Node& old, const Values& inputs) {
    std::vector<Values> rows(old.results.size());
    for (const int64_t position : iota(0, length_)) {
      Values own = inputs;
      for (size_t i = 0; i < own.size(); ++i)
        own[i] = varies(old.input(i)) ? take(own[i], 0, position) : own[i];
      const Values results = builder().add_node(old.op, own);
      for (size_t i = 0; i < results.size(); ++i) rows[i].push_back(results[i]);
    }
    Values results;
    for (const Values& row : rows) results.push_back(stack(row, 0));
    return results;
  }

  const Model& model_;
  int64_t axis_;
  int64_t length_;
  Values states_;
  ValueMap<bool> varying_;
  /// By a memory with its one new position: the memory with all of them.
  ValueMap<Value> histories_;
};

/// A Rotary fixes the rank of its inputs, and an Attention numbers its queries itself.
Values spelled_out(const Node& node) {
  if (node.as<Attention>() != nullptr) return with_reach_in_mask(node);
  return node.as<Rotary>() != nullptr ? node.op.decompose(node) : Values();
}

}  // namespace

void widen_step(Model& model, int64_t axis, int64_t length) {
  apply_rule(model.graph, folder(), spelled_out);
  model.graph = Widener(model, axis, length).run(model.graph);
  model.signature.inputs.front().type = model.graph.parameters().front().type();
  for (size_t i = 0; i < model.graph.results.size(); ++i)
    model.signature.outputs[i].type = model.graph.results[i].type();
}

}  // namespace pippin
