#include "ops/transformer.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {

Type RmsNorm::infer(Value x) const {
  require_float(x);
  require_axis(0, x.rank());
  return x.type();
}

Value RmsNorm::decompose(Value x) const { return rms_norm(x, {-1}, epsilon); }

Value RmsNorm::by_layer_norm(Value x) const {
  return slice(layer_norm(concat({x, -x}, -1), -1, epsilon), -1, 0, x.dim(-1));
}

Facts Attention::facts(const Node& node) const {
  const Dim& keys = node.input(1).dim(-2);
  return {.axes = AxisMap::fixed(),
          .work = {chain(node.input(0).shape(), {keys}), chain(node.output().shape(), {keys})}};
}

Type Attention::infer(Value queries, Value keys, Value values, Value mask) const {
  require_float(queries);
  for (const Value other : {keys, values, mask}) require_same_dtype(queries, other);
  require(queries.rank() >= 3, "expects a batch of queries, got {}", queries.type());
  const Dims batch = sublist(queries.shape(), 0, queries.rank() - 2);
  require_shape(keys, chain(batch, {values.dim(-2), queries.dim(-1)}), "keys");
  require_shape(values, chain(batch, {keys.dim(-2), values.dim(-1)}), "values");
  return {queries.dtype(), chain(batch, {queries.dim(-2), values.dim(-1)})};
}

Value Attention::decompose(Value queries, Value keys, Value values, Value mask) const {
  const Value scale = rsqrt(size_value(queries.builder(), queries.dim(-1), queries.dtype()));
  return matmul(softmax(add_if_given(matmul_transposed(queries * scale, keys), mask), -1), values);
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
  Value places;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value own = arange(b, update.dim(axis)) + cast(take(starts, 0, axis), DType::kInt64);
    const Value stride = size_value(b, product(sublist(x.shape(), axis + 1)));
    places = add_if_given(along(own * stride, axis, x.rank()), places);
  }
  const ScatterElements put{.axis = 0, .wraps = false};
  return reshape(b.add(put, flatten(x), flatten(places), flatten(update)), x.shape());
}

}  // namespace pippin
