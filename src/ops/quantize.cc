#include "ops/quantize.h"

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace pippin {
namespace {

void require_blocks(Value data, Value scale, Value zero) {
  require_float(scale);
  require_rank(scale, data.rank(), "a scale");
  require_shape(zero, scale.shape(), "a zero point");
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    const Dim& blocks = scale.dim(axis);
    require(may_equal(blocks, data.dim(axis)) ||
                may_equal(floor_div(data.dim(axis), blocks) * blocks, data.dim(axis)),
            "a scale {} does not suit {}", scale.type(), data.type());
  }
}

/// One zero point for every entry of the scale. A constant stays one, however many that makes.
Value for_every_scale(Value zero, Value scale) {
  if (zero.constant() == nullptr || !scale.type().is_static() || !is_integer(zero.dtype()))
    return expand(reshape(zero, {}), scale.shape());
  const Shape shape = to_ints(scale.shape());
  const auto repeated = [shape, one = zero.tensor("a zero point")] {
    return Tensor::of(shape, Ints(element_count(shape), one.to_ints()[0])).cast(one.dtype());
  };
  return zero.builder().constant(Constant::deferred(zero.dtype(), shape, repeated));
}

Values with_parameters(Value data, Value scale, Value zero, int64_t axis) {
  if (scale.size() == 1) {
    scale = reshape(scale, Dims(data.rank(), 1));
  } else if (scale.rank() == 1) {
    scale = along(scale, axis, data.rank());
  }
  if (!zero) return {data, scale};
  if (zero.size() == 1) return {data, scale, for_every_scale(zero, scale)};
  return {data, scale, reshape(zero, scale.shape())};
}

/// fp16 cannot hold every 16-bit integer.
DType working_type(DType real) { return real == DType::kFloat64 ? real : DType::kFloat32; }

}  // namespace

Type Quantize::infer(Value x, Value scale, Value zero) const {
  require_blocks(x, scale, zero);
  require_same_dtype(x, scale);
  require(is_number(to), "cannot quantise to {}", to);
  return x.type().with_dtype(to);
}

Value Quantize::decompose(Value x, Value scale, Value zero) const {
  const DType real = working_type(x.dtype());
  const Value steps = cast(x / spread_blocks(scale, x), real);
  Value level = is_float(to) ? steps : round(steps);
  if (zero) level = level + spread_blocks(cast(zero, real), x);
  return cast(clip(level, lowest_value(to), highest_value(to)), to);
}

Type Dequantize::infer(Value data, Value scale, Value zero) const {
  require_number(data);
  require_blocks(data, scale, zero);
  return data.type().with_dtype(scale.dtype());
}

Value Dequantize::decompose(Value data, Value scale, Value zero) const {
  const DType real = working_type(scale.dtype());
  Value level = cast(data, real);
  if (zero) level = level - spread_blocks(cast(zero, real), data);
  return cast(level * spread_blocks(cast(scale, real), data), scale.dtype());
}

Value quantize(Value x, Value scale, Value zero, DType to, int64_t axis) {
  return x.builder().add_node(Quantize{to}, with_parameters(x, scale, zero, axis)).front();
}

Value dequantize(Value data, Value scale, Value zero, int64_t axis) {
  return data.builder().add_node(Dequantize{}, with_parameters(data, scale, zero, axis)).front();
}

Value spread_blocks(Value parameter, Value data) {
  if (parameter.size() == 1) return parameter;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (parameter.dim(axis) == 1 || parameter.dim(axis) == data.dim(axis)) continue;
    parameter = repeat_each(parameter, axis, floor_div(data.dim(axis), parameter.dim(axis)));
  }
  return parameter;
}

bool is_weight(Value x) {
  if (x.producer() == nullptr || !x.producer()->op.has(kNeverFolded))
    return x.constant() != nullptr;
  const Values& inputs = x.producer()->inputs;
  return std::all_of(inputs.begin(), inputs.end(), [](Value v) { return v.constant() != nullptr; });
}

Value transpose_weight(Value x, const Ints& perm) {
  if (x.produced_by<Dequantize>() == nullptr || !is_weight(x)) return transpose(x, perm);
  Values inputs = x.producer()->inputs;
  for (Value& input : inputs) input = transpose(input, perm);
  return x.builder().add_node(Dequantize{}, inputs).front();
}

}  // namespace pippin
