#include "library/bridge.h"

#include "base/strings.h"

namespace pippin {
namespace {

DType usual_type(DType dtype) {
  if (is_float(dtype))
    return bit_width(dtype) < 32 && dtype != DType::kFloat16 ? DType::kFloat32 : dtype;
  if (!is_integer(dtype) || bit_width(dtype) >= 8) return dtype;
  return is_unsigned(dtype) ? DType::kUInt8 : DType::kInt8;
}

}  // namespace

DType dtype_named(const std::string& name) {
  const std::optional<DType> dtype = parse_dtype(name);
  require(dtype, "'{}' is not an element type, such as f32 or i64", name);
  return dtype.value_or(DType::kFloat32);
}

Tensor to_tensor(const v1::Array& array) {
  return in_context(fmt::format("array '{}'", array.name), [&] {
    const DType dtype = dtype_named(array.dtype);
    if (dtype != DType::kString) return Tensor::from_bytes(dtype, array.shape, array.bytes);
    require(element_count(array.shape) == std::ssize(array.strings), "{} strings do not fill {}",
            array.strings.size(), array.shape);
    return passing_strings(array.shape, array.strings);
  });
}

Arrays from_public(const v1::Arrays& arrays) {
  Arrays converted;
  for (const v1::Array& array : arrays)
    converted.push_back({array.name, to_tensor(array), array.is_picture});
  return converted;
}

Progress from_public(const v1::Progress& progress) {
  if (!progress) return {};
  return [progress](std::string_view stage, double done) { progress(std::string(stage), done); };
}

v1::Arrays to_public(const Arrays& arrays) {
  v1::Arrays converted;
  for (const Array& array : arrays) {
    const Tensor tensor = array.tensor.cast(usual_type(array.tensor.dtype()));
    v1::Array& added =
        converted.emplace_back(v1::Array{array.name, to_string(tensor.dtype()), tensor.shape()});
    if (tensor.dtype() == DType::kString) {
      added.strings = tensor.to_strings();
    } else {
      added.bytes.assign(tensor.bytes().begin(), tensor.bytes().end());
    }
  }
  return converted;
}

}  // namespace pippin
