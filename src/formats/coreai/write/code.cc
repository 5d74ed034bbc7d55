#include "formats/coreai/write/code.h"

namespace pippin::coreai {

Val Code::value(const TensorType& tensor, Ref type) {
  return program_.slot({type != nullptr ? type : program_.tensor(tensor), tensor, depth_});
}

Val Code::argument(const TensorType& tensor, Ref type) {
  return block_.arguments.emplace_back(value(tensor, type));
}

Vals Code::add(Operation op) { return block_.ops.emplace_back(std::move(op)).results; }

Val Code::add(std::string name, Vals operands, const TensorType& result, Ref property) {
  Operation op{std::move(name), std::move(operands), {value(result)}};
  if (property != nullptr) op.properties = {{property}};
  return add(std::move(op)).front();
}

Val Code::primitive(std::string_view name, Vals operands, const TensorType& result, Ref property) {
  const bool is_second =
      name == "reshape" || name == "get_shape" || name == "blockwise_shift_scale";
  return add(fmt::format("primitive.{}_v{}", name, is_second ? 2 : 1), std::move(operands), result,
             property);
}

Val Code::with_region(std::string name, Vals operands, const TensorType& result,
                      const TensorTypes& arguments, const Body& body) {
  Code region = inner();
  for (const TensorType& type : arguments) region.argument(type);
  Operation op{std::move(name), std::move(operands), {value(result)}};
  op.regions.push_back(region.finish(kYield, body(region, region.arguments())));
  return add(std::move(op)).front();
}

Block Code::finish(std::string terminator, Vals results) {
  add({std::move(terminator), std::move(results)});
  return std::move(block_);
}

Val Code::constant(const Constant& value) {
  return constant(value, TensorType(value.dtype(), {}).element);
}

Val Code::constant(const Constant& value, Element element) {
  return primitive("constant", {}, {element, value.shape()},
                   program_.elements(value, element.bits));
}

Val Code::zeros(const TensorType& type) {
  const Ref splat = program_.elements(Tensor::zeros(type.dtype(), {}), type.element.bits);
  return primitive("constant", {}, type, splat);
}

Val Code::cast(Val x, DType to) {
  if (x->tensor.dtype() == to) return x;
  if (x->widened_from != nullptr && x->widened_from->tensor.dtype() == to) return x->widened_from;
  const TensorType type = x->tensor.with_dtype(to);
  const Val source = holds_all_of(to, x->tensor.dtype()) ? x : nullptr;
  return add({"primitive.cast_v1",
              {x},
              {program_.slot({program_.tensor(type), type, depth_, source})}})
      .front();
}

Val Code::reshape(Val x, const Ints& shape) {
  return primitive("reshape", {x, i32(shape)}, x->tensor.with_shape(shape));
}

Val Code::shape_of(Val x) {
  if (x->tensor.is_static()) return u32(x->tensor.shape);
  return primitive("get_shape", {x}, {DType::kUInt32, {x->tensor.rank()}});
}

Tensor Code::saturated(const Tensor& integers, DType dtype) {
  std::vector<double> numbers = integers.to_doubles();
  for (double& number : numbers)
    number = std::clamp(number, lowest_value(dtype), highest_value(dtype));
  return Tensor::of(integers.shape(), numbers).cast(dtype);
}

TensorTypes types_of(const Vals& values) {
  TensorTypes types;
  for (const Val value : values) types.push_back(value->tensor);
  return types;
}

}  // namespace pippin::coreai
