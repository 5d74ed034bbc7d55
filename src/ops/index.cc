#include "ops/index.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

void require_batch(Value x, Value indices, int64_t batch_dims) {
  require_integer(indices, "indices");
  require(0 <= batch_dims && batch_dims <= std::min(x.rank(), indices.rank()),
          "batch_dims {} does not suit {} and {}", batch_dims, x.type(), indices.type());
  for (int64_t axis = 0; axis < batch_dims; ++axis) unify(x.dim(axis), indices.dim(axis));
}

/// The positions along `axis` of a tensor of `shape`, shaped to broadcast with it.
Value positions(Builder& b, const Dims& shape, int64_t axis) {
  return along(arange(b, shape[axis]), axis, std::ssize(shape));
}

/// Where GatherElements reads, as positions in the flattened x.
Value flat_positions(Value x, Value indices, int64_t axis, bool wraps) {
  Builder& b = x.builder();
  Value index = cast(indices, DType::kInt64);
  if (wraps) index = wrap_negative(index, size_value(b, x.dim(axis)));
  Value flat;
  for (int64_t i = 0; i < x.rank(); ++i) {
    const Value stride = size_value(b, product(sublist(x.shape(), i + 1)));
    flat = add_if_given((i == axis ? index : positions(b, indices.shape(), i)) * stride, flat);
  }
  return flat;
}

}  // namespace

Facts Gather::facts(const Node& node) const {
  const bool keeps_rank = batch_dims == 0 && node.input(1).rank() == 1;
  return {.axes = keeps_rank ? AxisMap::along({axis}) : AxisMap::fixed(),
          .weights = axis == 0 ? std::optional<size_t>(0) : std::nullopt,
          .indexed = {node.input(0).dim(axis)}};
}

Type Gather::infer(Value x, Value indices) const {
  require_axis(axis, x.rank());
  require_batch(x, indices, batch_dims);
  require(batch_dims <= axis, "batch_dims {} is beyond axis {}", batch_dims, axis);
  return x.type().with_shape(chain(sublist(x.shape(), 0, axis),
                                   sublist(indices.shape(), batch_dims),
                                   sublist(x.shape(), axis + 1)));
}

Value Gather::decompose(Value x, Value indices) const {
  if (batch_dims == 0) return {};
  Builder& b = x.builder();
  const Dim batch = product(sublist(x.shape(), 0, batch_dims));
  const Dim between = product(sublist(x.shape(), batch_dims, axis));
  const Dim after = product(sublist(x.shape(), axis + 1));
  const Value size = size_value(b, x.dim(axis));
  Value index = cast(flatten_2d(indices, batch_dims), DType::kInt64);
  if (wraps) index = wrap_negative(index, size);
  // Each batch's slices follow those of the batch before, along one axis.
  const Value slices = swap_axes(reshape(x, {batch, between, x.dim(axis), after}), 0, 1);
  const Value offsets = unsqueeze(arange(b, batch), {1}) * size;
  const Value taken = gather_in_range(merge_axes(slices, 1, 3), index + offsets, 1);
  return reshape(swap_axes(taken, 0, 1), infer(x, indices).shape());
}

Facts GatherElements::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(), .indexed = {node.input(0).dim(axis)}};
}

Type GatherElements::infer(Value x, Value indices) const {
  require_axis(axis, x.rank());
  require_integer(indices, "indices");
  require_rank(indices, x.rank(), "indices");
  for (const int64_t other : other_axes({axis}, x.rank())) {
    require(indices.dim(other).lowest() <= x.dim(other).highest(), "indices {} are larger than {}",
            indices.type(), x.type());
  }
  return x.type().with_shape(indices.shape());
}

Value GatherElements::decompose(Value x, Value indices) const {
  return gather_in_range(flatten(x), flat_positions(x, indices, axis, wraps), 0);
}

Facts GatherNd::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(), .indexed = node.input(0).shape()};
}

Type GatherNd::infer(Value x, Value indices) const {
  require_batch(x, indices, batch_dims);
  const int64_t depth = indices.dim(-1).value();
  require(batch_dims < indices.rank() && depth <= x.rank() - batch_dims,
          "indices {} do not suit {}", indices.type(), x.type());
  return x.type().with_shape(chain(sublist(indices.shape(), 0, indices.rank() - 1),
                                   sublist(x.shape(), batch_dims + depth)));
}

Value GatherNd::decompose(Value x, Value indices) const {
  Builder& b = x.builder();
  const int64_t last = batch_dims + indices.dim(-1).value();
  Value index = cast(indices, DType::kInt64);
  if (wraps) index = wrap_negative(index, sizes(b, sublist(x.shape(), batch_dims, last)));
  Dims strides;
  for (int64_t i = batch_dims; i < last; ++i)
    strides.push_back(product(sublist(x.shape(), i + 1, last)));
  const Value flat = reduce_sum(index * sizes(b, strides), {-1});
  return b.add(Gather{batch_dims, batch_dims, false}, merge_axes(x, batch_dims, last), flat);
}

Facts ScatterElements::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(), .indexed = {node.input(0).dim(axis)}};
}

Type ScatterElements::infer(Value x, Value indices, Value updates) const {
  require(updates, "the updates are missing");
  require_same_dtype(x, updates);
  require_shape(updates, GatherElements{axis}.infer(x, indices).shape(), "updates");
  if (mode != ScatterMode::kReplace) require(x.dtype() != DType::kString, "expects numbers");
  return x.type();
}

Value ScatterElements::decompose(Value x, Value indices, Value updates) const {
  const Value slots = unsqueeze(flatten(flat_positions(x, indices, axis, wraps)), {1});
  const Value flat = x.builder().add(ScatterNd{mode, false}, flatten(x), slots, flatten(updates));
  return reshape(flat, x.shape());
}

Facts ScatterNd::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(), .indexed = node.input(0).shape()};
}

Type ScatterNd::infer(Value x, Value indices, Value updates) const {
  require(updates, "the updates are missing");
  require_same_dtype(x, updates);
  require_shape(updates, GatherNd{}.infer(x, indices).shape(), "updates");
  if (mode != ScatterMode::kReplace) require(x.dtype() != DType::kString, "expects numbers");
  return x.type();
}

Types TopK::infer(Value x, Value k) const {
  require_number(x);
  require_axis(axis, x.rank());
  require_integer(k, "k");
  require_rank(k, 0, "k");
  const std::optional<Dim> count = k.contents().front();
  require(!count || count->lowest() <= x.dim(axis).highest(),
          "k is {}, but axis {} of {} is shorter", count.value_or(0), axis, x.type());
  Dims shape = x.shape();
  shape[axis] = count ? *count : Dim::fresh(0, x.dim(axis).highest());
  return {Type(x.dtype(), shape), Type(dtype, shape)};
}

Type NonZero::infer(Value x) const {
  return {dtype, {Dim::fresh(0, std::max<int64_t>(x.size().highest(), 0)), x.rank()}};
}

Types UniqueRows::infer(Value x) const {
  require_rank(x, 2, "its input");
  const Type distinct(DType::kInt64, {Dim::fresh(0, x.dim(0).highest())});
  return {distinct, Type(DType::kInt64, {x.dim(0)}), distinct};
}

Values UniqueRows::decompose(Value x) const {
  Builder& b = x.builder();
  const Value slots = arange(b, x.dim(0));
  const Value own = unsqueeze(x, {1});
  const Value other = unsqueeze(x, {0});
  const Value differs = not_equal(own, other);
  const Value first = arg_max(~reduce_max(differs, {2}), 1);
  const Value is_first = equal(first, slots);
  const Value precedes =
      sorted ? squeeze(gather_elements(less(other, own), arg_max(differs, 2, kKeepDims), 2), {2})
             : less(slots, unsqueeze(first, {1}));
  const Value group = reduce_sum(cast(precedes & is_first, DType::kInt64), {1});
  const Value zeros = flatten(b.add(NonZero{}, is_first)) * 0;
  const auto by_group = [&](ScatterMode mode, Value updates) {
    return b.add(ScatterElements{0, mode, false}, zeros, group, updates);
  };
  return {by_group(ScatterMode::kMax, first), group,
          by_group(ScatterMode::kAdd, full(b, {x.dim(0)}, 1, DType::kInt64))};
}

Value gather(Value x, Value indices, int64_t axis) {
  return x.builder().add(Gather{resolve_axis(axis, x.rank())}, x, indices);
}

Value gather(Value x, const Ints& indices, int64_t axis) {
  return gather(x, x.builder().ints(indices), axis);
}

Value gather_in_range(Value x, Value indices, int64_t axis) {
  return x.builder().add(Gather{.axis = resolve_axis(axis, x.rank()), .wraps = false}, x, indices);
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return x.builder().add(GatherElements{resolve_axis(axis, x.rank())}, x, indices);
}

Values top_k(Value x, const Dim& k, int64_t axis, bool largest) {
  Builder& b = x.builder();
  return b.add_node(TopK{resolve_axis(axis, x.rank()), largest}, {x, size_value(b, k)});
}

Value one_hot(Value indices, Value depth, int64_t axis) {
  Builder& b = indices.builder();
  const Value all = b.add(Range{}, b.scalar(0, DType::kInt64), cast(depth, DType::kInt64),
                          b.scalar(1, DType::kInt64));
  return equal(unsqueeze(cast(indices, DType::kInt64), {axis}),
               along(all, axis, indices.rank() + 1));
}

Value wrap_negative(Value indices, Value size) {
  if (is_nonnegative(indices)) return indices;
  return select(less(indices, 0), indices + cast(size, indices.dtype()), indices);
}

}  // namespace pippin
