#include "formats/tflite/read/operation.h"

#include "ops/checks.h"
#include "ops/quantize.h"

namespace pippin::tflite {
namespace {

Values with_parameters(Value x, const Quantization& quantization) {
  Builder& b = x.builder();
  const auto parameter = [&](const Constant& constant) {
    // A file need not declare the rank of a tensor that an operator computes.
    return b.constant(constant.size() == 1 ? constant.reshaped(Shape(x.rank(), 1)) : constant);
  };
  const Value scale = parameter(quantization.scale);
  return {x, scale, quantization.zero ? parameter(*quantization.zero) : Value()};
}

}  // namespace

Value to_real(Value stored, const TensorView& tensor) {
  if (!tensor.quantization || !tensor.is_quantized()) return stored;
  return stored.builder().add_node(Dequantize{}, with_parameters(stored, *tensor.quantization))[0];
}

Value to_stored(Value real, const TensorView& tensor) {
  if (!tensor.quantization || !is_float(real.dtype())) return real;
  const Values inputs = with_parameters(cast(real, DType::kFloat32), *tensor.quantization);
  return real.builder().add_node(Quantize{tensor.dtype}, inputs)[0];
}

Value activate(Value x, int64_t fused_activation) {
  switch (static_cast<FusedActivation>(fused_activation)) {
    case FusedActivation::kNone: return x;
    case FusedActivation::kRelu: return relu(x);
    case FusedActivation::kReluN1To1: return clip(x, -1, 1);
    case FusedActivation::kRelu6: return clip(x, 0, 6);
    case FusedActivation::kTanh: return tanh(x);
    case FusedActivation::kSigmoid: return sigmoid(x);
    default: refuse("fused activation {} is not supported", fused_activation);
  }
}

const TensorView& Operation::input_tensor(int64_t index) const {
  require(has_input(index), "input {} is missing", index);
  return subgraph_.tensors[view_.inputs[index]];
}

const TensorView& Operation::output_tensor(int64_t index) const {
  require(index < output_count(), "output {} is missing", index);
  return subgraph_.tensors[view_.outputs[index]];
}

Value Operation::stored(int64_t index) const {
  require(has_input(index), "input {} is missing", index);
  return values_[view_.inputs[index]];
}

Values Operation::stored_from(int64_t first) const {
  Values values;
  for (const int64_t index : iota(first, input_count())) values.push_back(stored(index));
  return values;
}

Value Operation::input(int64_t index) const { return to_real(stored(index), input_tensor(index)); }

Values Operation::inputs() const {
  require(input_count() > 0, "has no inputs");
  Values values;
  for (const int64_t index : iota(0, input_count())) values.push_back(input(index));
  return values;
}

Value Operation::optional_input(int64_t index) const {
  return has_input(index) && stored(index).size() != 0 ? input(index) : Value();
}

Value Operation::bias(int64_t index) const {
  const Value value = optional_input(index);
  if (!value || is_float(value.dtype())) return value;
  const std::optional<Quantization>& quantization = input_tensor(index).quantization;
  if (!quantization) refuse("an integer bias without a scale is not supported");
  const Values parts = with_parameters(value, *quantization);
  return Dequantize{}.decompose(parts[0], parts[1], parts[2]);
}

Value Operation::indices(int64_t index) const {
  require_integer(stored(index), "sizes and positions");
  return cast(stored(index), DType::kInt64);
}

int64_t Operation::integer(int64_t index, std::string_view what) const {
  const Ints numbers = indices(index).ints(what);
  require(numbers.size() == 1, "expects one number as {}, got {}", what, numbers.size());
  return numbers[0];
}

void Operation::update(int64_t index, Value value) const {
  const Value next = reshape(to_stored(value, input_tensor(index)), stored(index).shape());
  values_[view_.inputs[index]] = next;
}

Value Operation::activate(Value x) const {
  const int64_t code = options().integer("fused_activation_function");
  // Outside recurrent layers, TFLite's kernels disagree on whether to apply the others at all.
  refuse_unless(code <= static_cast<int64_t>(FusedActivation::kRelu6),
                "fused activation {} is not supported here", code);
  return tflite::activate(x, code);
}

}  // namespace pippin::tflite
