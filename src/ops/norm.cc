#include "ops/norm.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/ranges.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin {
namespace {

Value scale_and_shift(Value x, Value gamma, Value beta) {
  return add_if_given(gamma ? x * gamma : x, beta);
}

void require_parameters(Value x, const Values& parameters, const Dims& shape) {
  require_float(x);
  for (const Value parameter : parameters) {
    require_same_dtype(x, parameter);
    require_shape(parameter, shape, "parameters");
  }
}

}  // namespace

Type Softmax::infer(Value x) const {
  require_float(x);
  require_axis(axis, x.rank());
  return x.type();
}

Value Softmax::decompose(Value x) const {
  const Value e = exp(x - reduce_max(x, {axis}, kKeepDims));  // cannot overflow
  return e / reduce_sum(e, {axis}, kKeepDims);
}

Facts Softmax::facts(const Node& /*node*/) const {
  return {.axes = AxisMap::along({axis}), .range = probability_range};
}

Facts InstanceNorm::facts() {
  return {.axes = AxisMap::fixed(),
          .affine = AffineTail{1, 1, 2},
          .scaling = Scaling::kNorm,
          .range = norm_range};
}

Facts LayerNorm::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(),
          .affine = AffineTail{1, axis, node.output().rank()},
          .scaling = Scaling::kNorm,
          .range = norm_range};
}

Type LayerNorm::infer(Value x, Value gamma, Value beta) const {
  require_axis(axis, x.rank());
  require_parameters(x, {gamma, beta}, sublist(x.shape(), axis));
  return x.type();
}

Value LayerNorm::decompose(Value x, Value gamma, Value beta) const {
  if (gamma || beta) return scale_and_shift(x.builder().add(*this, x), gamma, beta);
  return standardise(x, iota(axis, x.rank()), epsilon);
}

Type InstanceNorm::infer(Value x, Value gamma, Value beta) const {
  require(x.rank() >= 3, "expects spatial axes, got {}", x.type());
  require_parameters(x, {gamma, beta}, {x.dim(1)});
  return x.type();
}

Value InstanceNorm::decompose(Value x, Value gamma, Value beta) const {
  return scale_and_shift(layer_norm(x, 2, epsilon), along(gamma, 1, x.rank()),
                         along(beta, 1, x.rank()));
}

Type BatchNorm::infer(Value x, Value mean, Value variance, Value gamma, Value beta) const {
  require(mean && variance && gamma && beta, "a required input is missing");
  require_parameters(x, {mean, variance, gamma, beta}, {x.dim(1)});
  return x.type();
}

Value BatchNorm::decompose(Value x, Value mean, Value variance, Value gamma, Value beta) const {
  const Value scale = along(gamma / sqrt(variance + epsilon), 1, x.rank());
  return (x - along(mean, 1, x.rank())) * scale + along(beta, 1, x.rank());
}

Type Lrn::infer(Value x) const {
  require_float(x);
  require(x.rank() >= 2 && size > 0, "a size of {} does not suit {}", size, x.type());
  return x.type();
}

Value Lrn::decompose(Value x) const {
  const Pool across{
      Pool::Kind::kAverage, {size, 1}, {1, 1}, {1, 1}, {(size - 1) / 2, 0, size / 2, 0},
      /*count_pads=*/true};
  const Value squares = unsqueeze(merge_axes(square(x), 2, x.rank()), {1});
  const Value mean = reshape(x.builder().add(across, squares), x.shape());
  return x / power(bias + alpha * mean, beta);
}

Value softmax(Value x, int64_t axis) {
  return x.builder().add(Softmax{resolve_axis(axis, x.rank())}, x);
}

Value log_softmax(Value x, int64_t axis) {
  const Value shifted = x - reduce_max(x, {axis}, kKeepDims);
  return shifted - log(reduce_sum(exp(shifted), {axis}, kKeepDims));
}

Value layer_norm(Value x, int64_t axis, double epsilon, Value gamma, Value beta) {
  const LayerNorm op{resolve_axis(axis, x.rank()), epsilon};
  const Dims shape = sublist(x.shape(), op.axis);
  const auto fits = [&](Value parameter) { return !parameter || parameter.shape() == shape; };
  if (fits(gamma) && fits(beta)) return x.builder().add(op, x, gamma, beta);
  return scale_and_shift(x.builder().add(op, x), gamma, beta);
}

Value standardise(Value x, const Ints& axes, double epsilon) {
  return rms_norm(x - reduce_mean(x, axes, kKeepDims), axes, epsilon);
}

Value rms_norm(Value x, const Ints& axes, double epsilon) {
  return x / sqrt(reduce_mean(square(x), axes, kKeepDims) + epsilon);
}

}  // namespace pippin
