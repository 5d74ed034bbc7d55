#include "ops/transformer.h"

#include <cmath>

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/ranges.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {

namespace {

Value times_if_given(Value x, Value factor) { return factor ? x * factor : x; }

/// Keys or values with each head repeated for the queries that share it.
Value for_each_query(Value x, Value queries) {
  if (x.dim(-3) == queries.dim(-3)) return x;
  return repeat_each(x, -3, floor_div(queries.dim(-3), x.dim(-3)));
}

void require_broadcasts(Value x, const Dims& shape) {
  require(std::ranges::equal(broadcast(x.shape(), shape), shape, may_equal),
          "{} does not broadcast to {}", x.type(), shape);
}

/// A mask as the numbers to add.
Value as_bias(Value mask, DType dtype) {
  if (!mask || mask.dtype() != DType::kBool) return mask;
  return select(mask, mask.builder().scalar(0, dtype), -INFINITY);
}

}  // namespace

Type RmsNorm::infer(Value x, Value gamma) const {
  require_float(x);
  require_axis(0, x.rank());
  require_same_dtype(x, gamma);
  require_shape(gamma, {x.dim(-1)}, "gamma");
  return x.type();
}

Value RmsNorm::decompose(Value x, Value gamma) const {
  const Value wide = bit_width(x.dtype()) < 32 ? cast(x, DType::kFloat32) : x;
  return times_if_given(cast(rms_norm(wide, {-1}, epsilon), x.dtype()), gamma);
}

Value RmsNorm::by_layer_norm(Value x, Value gamma) const {
  const Value both = layer_norm(concat({x, -x}, -1), -1, epsilon);
  return times_if_given(slice(both, -1, 0, x.dim(-1)), gamma);
}

Facts RmsNorm::facts() {
  return {.axes = AxisMap::fixed(), .scaling = Scaling::kNorm, .range = norm_range};
}

Facts Attention::facts(const Node& node) const {
  const Dim& keys = node.input(1).dim(-2);
  return {.axes = AxisMap::fixed(),
          .work = {chain(node.input(0).shape(), {keys}), chain(node.output().shape(), {keys})}};
}

Type Attention::infer(Value queries, Value keys, Value values, Value mask, Value offset) const {
  require_float(queries);
  for (const Value other : {keys, values}) require_same_dtype(queries, other);
  require(queries.rank() >= 3, "expects a batch of queries, got {}", queries.type());
  require_rank(keys, queries.rank(), "keys");
  const Dim& heads = keys.dim(-3);
  require(heads != 0 && may_equal(floor_div(queries.dim(-3), heads) * heads, queries.dim(-3)),
          "queries {} cannot share the heads of keys {}", queries.type(), keys.type());
  const Dims batch = chain(sublist(queries.shape(), 0, queries.rank() - 3), {heads});
  require_shape(keys, chain(batch, {values.dim(-2), queries.dim(-1)}), "keys");
  require_shape(values, chain(batch, {keys.dim(-2), values.dim(-1)}), "values");
  const Dims rows = sublist(queries.shape(), 0, queries.rank() - 1);
  const Dims scores = chain(rows, {keys.dim(-2)});
  if (mask && mask.dtype() != DType::kBool) require_same_dtype(queries, mask);
  if (offset) require_integer(offset, "an offset");
  for (const Value spread : {mask, offset}) {
    if (spread) require_broadcasts(spread, scores);
  }
  return {queries.dtype(), chain(rows, {values.dim(-1)})};
}

Value Attention::with_reach(Value mask, Value queries, Value keys, Value offset) const {
  if (!causal && !has_window()) return mask;
  Builder& b = queries.builder();
  const Value own = add_if_given(unsqueeze(arange(b, queries.dim(-2)), {1}), offset);
  const Value seen = arange(b, keys.dim(-2));
  Value visible;
  if (causal || window_after >= 0) visible = less_equal(seen, causal ? own : own + window_after);
  if (window_before >= 0) visible = hide_keys(visible, greater_equal(seen, own - window_before));
  return hide_keys(mask, visible);
}

Attention::Stages Attention::stages(Value queries, Value keys, Value values, Value mask,
                                    Value offset) const {
  Builder& b = queries.builder();
  const DType dtype = queries.dtype();
  const Value factor =
      scale != 0 ? b.scalar(scale, dtype) : rsqrt(size_value(b, queries.dim(-1), dtype));
  const Value bias = as_bias(with_reach(mask, queries, keys, offset), dtype);
  Stages at;
  at.scores = matmul_transposed(queries * factor, for_each_query(keys, queries));
  at.capped = cap > 0 ? tanh(at.scores / cap) * cap : at.scores;
  at.masked = add_if_given(at.capped, bias);
  // A blind query is shown every key, so that no NaN arises, and its result is then dropped.
  const bool guards = zeroes_blind && bias;
  const Value sees =
      guards ? greater(reduce_max(with_rank(bias, 1), {-1}, kKeepDims), -INFINITY) : Value();
  const Value kept = guards ? cast(sees, dtype) : Value();
  const Value weights = softmax(guards ? at.capped + select(sees, bias, 0) : at.masked, -1);
  at.weights = times_if_given(weights, kept);
  at.result = times_if_given(matmul(weights, for_each_query(values, queries)), kept);
  return at;
}

Value Attention::decompose(Value queries, Value keys, Value values, Value mask,
                           Value offset) const {
  return stages(queries, keys, values, mask, offset).result;
}

Value hide_keys(Value mask, Value visible) {
  if (!mask) return visible;
  return mask.dtype() == DType::kBool ? mask & visible : mask + as_bias(visible, mask.dtype());
}

Values with_reach_in_mask(const Node& node) {
  const Attention& op = *node.as<Attention>();
  const Value mask = op.with_reach(node.input(3), node.input(0), node.input(1), node.input(4));
  const Attention masked{.scale = op.scale, .cap = op.cap, .zeroes_blind = op.zeroes_blind};
  return {node.builder().add(masked, node.input(0), node.input(1), node.input(2), mask)};
}

Type Rotary::infer(Value x, Value cosines, Value sines, Value rows) const {
  require_float(x);
  require_rank(x, 4, "heads");
  for (const Value table : {cosines, sines}) require_same_dtype(x, table);
  require_shape(sines, cosines.shape(), "sines");
  const Dim& pairs = cosines.dim(-1);
  require((x.dim(3) - pairs * 2).highest() >= 0, "{} has no {} pairs to turn", x.type(), pairs);
  if (rows) {
    require_rank(cosines, 2, "a table");
    require_integer(rows, "rows");
    require_broadcasts(rows, {x.dim(0), x.dim(2)});
  } else {
    require_broadcasts(cosines, {x.dim(0), x.dim(2), pairs});
  }
  return x.type();
}

Value Rotary::decompose(Value x, Value cosines, Value sines, Value rows) const {
  const Dim width = cosines.dim(-1) * 2;
  const auto for_heads = [&](Value table) {
    return unsqueeze(with_rank(rows ? gather_in_range(table, rows, 0) : table, 3), {1});
  };
  const Value c = for_heads(cosines);
  const Value s = for_heads(sines);
  Value turned;
  if (interleaved) {
    const Value u = slice(x, 3, 0, width, 2);
    const Value v = slice(x, 3, 1, width, 2);
    turned = merge_axes(stack({u * c - v * s, u * s + v * c}, 4), 3, 5);
  } else {
    const Value head = slice(x, 3, 0, width);
    const Value u = slice(head, 3, 0, cosines.dim(-1));
    const Value v = slice(head, 3, cosines.dim(-1), width);
    turned = head * concat({c, c}, 3) + concat({-v, u}, 3) * concat({s, s}, 3);
  }
  return x.dim(3) == width ? turned : concat({turned, slice(x, 3, width, x.dim(3))}, 3);
}

Type ExtendCache::infer(Value past, Value now, Value first, Value total) const {
  require_rank(now, 4, "new entries");
  require_same_dtype(past, now);
  require_shape(past, {now.dim(0), now.dim(1), past.dim(kAxis), now.dim(3)}, "a cache");
  require_rank(first, 2, "first positions");
  require_rank(total, 0, "a total");
  Dims shape = now.shape();
  const std::optional<Dim> known = total.contents().front();
  shape[kAxis] = known ? max(*known, past.dim(kAxis)) : Dim::fresh();
  return now.type().with_shape(shape);
}

Value ExtendCache::decompose(Value past, Value now, Value first, Value total) const {
  Builder& b = now.builder();
  const Value past_length = size_value(b, past.dim(kAxis));
  const Value index = b.add(Range{}, b.scalar(0, DType::kInt64), maximum(total, past_length),
                            b.scalar(1, DType::kInt64));
  const Value fresh = index - first;  // [batch, length]
  // The entry after the new ones is a zero.
  const Value pool = pad_axis(concat({past, now}, kAxis), kAxis, 0, 1);
  const Value source =
      select(less(fresh, 0), index, past_length + minimum(fresh, size_value(b, now.dim(kAxis))));
  return b.add(Gather{kAxis, 1, false}, pool, source);
}

Type SliceUpdate::infer(Value x, Value update, Value starts, Value ends) const {
  require_same_dtype(x, update);
  require_rank(update, x.rank(), "an update");
  require_shape(starts, {x.rank()}, "starts");
  require_shape(ends, {x.rank()}, "ends");
  return x.type();
}

Value SliceUpdate::decompose(Value x, Value update, Value starts, Value /*ends*/) const {
  Builder& b = x.builder();
  Value indices;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value own = arange(b, update.dim(axis)) + cast(take(starts, 0, axis), DType::kInt64);
    const Value stride = size_value(b, product(sublist(x.shape(), axis + 1)));
    indices = add_if_given(along(own * stride, axis, x.rank()), indices);
  }
  const ScatterElements put{.axis = 0, .wraps = false};
  return reshape(b.add(put, flatten(x), flatten(indices), flatten(update)), x.shape());
}

}  // namespace pippin
