#include "formats/onnx/read/tensor.h"

#include <charconv>

#include "base/checked.h"
#include "base/model_parts.h"
#include "formats/onnx/schema.h"

namespace pippin::onnx {
namespace {

int64_t stored_size(DType dtype, const Shape& shape) {
  return checked_add(checked_mul(element_count(shape), bit_width(dtype)), 7) / 8;
}

Constant from_raw(DType dtype, const Shape& shape, const FileRef& file, Bytes bytes) {
  if (bit_width(dtype) >= 8) return Constant::mapped(dtype, shape, file, bytes);
  require(stored_size(dtype, shape) == std::ssize(bytes), "a tensor {}{} cannot have {} bytes",
          dtype, shape, bytes.size());
  return Constant::deferred(dtype, shape, [=] {
    Tensor tensor(dtype, shape);
    unpack_bits(bytes, bit_width(dtype), is_integer(dtype) && !is_unsigned(dtype),
                tensor.mutable_bytes());
    file->release(bytes);
    return tensor;
  });
}

/// Types of at most 32 bits are stored as their bit patterns, one to a varint.
Constant from_varints(DType dtype, const Shape& shape, const Ints& values) {
  const DType word = byte_size(dtype) == 1   ? DType::kUInt8
                     : byte_size(dtype) == 2 ? DType::kUInt16
                     : byte_size(dtype) == 4 ? DType::kUInt32
                                             : DType::kUInt64;
  const Tensor words = Tensor::vector(values).cast(word);
  const FileRef memory = MappedFile::from_memory(std::string(as_text(words.bytes())));
  return from_raw(dtype, shape, memory, memory->bytes());
}

uint64_t parse_count(const std::string& text) {
  uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  require(error == std::errc() && stop == end, "'{}' is not an offset or a length", text);
  return value;
}

Dim read_dim(const wire::Message& dim) {
  using namespace tensor_shape_proto::dimension;
  if (const int64_t size = dim.integer(kDimValue, -1); size >= 0) return size;
  const std::string name = dim.string(kDimParam);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  const bool is_number = error == std::errc() && end == name.data() + name.size();
  if (is_number && 0 < number && number < Dim::kUnbounded) return number;
  // Some exporters give one of these to every free size, without meaning that they are equal.
  const bool anonymous = name.empty() || name == "?" || name == "None" || name == "-1";
  return anonymous ? Dim::fresh(1) : Dim::symbol(name);
}

std::optional<DType> find_dtype(int64_t code) {
  for (const auto& [known, dtype] : kDataTypes) {
    if (known == code) return dtype;
  }
  return std::nullopt;
}

}  // namespace

DType dtype_from_code(int64_t code) {
  require(code > 0, "an element type is missing");
  const std::optional<DType> dtype = find_dtype(code);
  refuse_unless(dtype, "element type {} (such as complex or float8e8m0) is not supported", code);
  return *dtype;
}

Type read_type(const wire::Message& type, int depth) {
  using namespace type_proto;
  refuse_unless(depth < 16, "a type is nested too deeply");
  if (type.has(kSequenceType)) {
    return Type::sequence(
        read_type(type.message(kSequenceType).message(sequence::kElemType), depth + 1));
  }
  if (type.has(kOptionalType)) {
    return Type::optional(
        read_type(type.message(kOptionalType).message(optional::kElemType), depth + 1));
  }
  if (type.has(kMapType)) {
    const wire::Message entries = type.message(kMapType);
    return Type::map(dtype_from_code(entries.integer(map::kKeyType)),
                     read_type(entries.message(map::kValueType), depth + 1));
  }
  const wire::Message array = type.message(kTensorType);
  const std::optional<DType> dtype = find_dtype(array.integer(tensor::kElemType));
  if (!dtype) return {};
  if (!array.has(tensor::kShape)) return Type::unranked(*dtype);
  Dims shape;
  for (const wire::Message& dim :
       array.message(tensor::kShape).messages(tensor_shape_proto::kDim)) {
    shape.push_back(read_dim(dim));
  }
  return {*dtype, shape};
}

Constant TensorReader::dense(const wire::Message& tensor) {
  using namespace tensor_proto;
  const DType dtype = dtype_from_code(tensor.integer(kDataType));
  const Shape shape = tensor.integers(kDims);
  refuse_unless(!tensor.has(kSegment), "tensors in segments are not supported");
  if (tensor.integer(kDataLocation) == kExternalLocation) return external(tensor, dtype, shape);
  if (dtype == DType::kString) return Tensor::from_strings(shape, tensor.strings(kStringData));
  if (const Bytes raw = tensor.bytes(kRawData); !raw.empty())
    return from_raw(dtype, shape, model_, raw);
  switch (dtype) {
    case DType::kFloat32:
      if (const Bytes packed = tensor.packed(kFloatData); !packed.empty()) {
        return from_raw(dtype, shape, model_, packed);
      }
      return Tensor::of(shape, tensor.floats(kFloatData));
    case DType::kFloat64: return Tensor::of(shape, tensor.doubles(kDoubleData));
    case DType::kInt64: return Tensor::of(shape, tensor.integers(kInt64Data));
    case DType::kUInt32:
    case DType::kUInt64: return from_varints(dtype, shape, tensor.integers(kUint64Data));
    default: return from_varints(dtype, shape, tensor.integers(kInt32Data));
  }
}

Constant TensorReader::external(const wire::Message& tensor, DType dtype, const Shape& shape) {
  std::map<std::string, std::string> entries{{"offset", "0"}};
  for (const auto& [key, value] : tensor.string_map(tensor_proto::kExternalData))
    entries[key] = value;
  const std::string& location = entries["location"];
  require(!model_->path().empty(), "its data is in '{}', so the model must be read from its path",
          location);
  FileRef& file = data_files_[location];
  if (!file) {
    const std::string path = part_path(model_->path(), location);
    file = in_context("its external data, which must lie beside the model",
                      [&] { return MappedFile::open(path); });
  }
  const uint64_t length =
      entries.contains("length") ? parse_count(entries["length"]) : stored_size(dtype, shape);
  return from_raw(dtype, shape, file, file->part(parse_count(entries["offset"]), length));
}

Constant TensorReader::sparse(const wire::Message& tensor) {
  using namespace sparse_tensor_proto;
  const Shape shape = tensor.integers(kDims);
  const Tensor values = dense(tensor.message(kValues)).load();
  const Tensor indices = dense(tensor.message(kIndices)).load();
  // An index is either a position in the flat tensor or a row of coordinates.
  const Shape bounds = indices.rank() == 2 ? shape : Shape{element_count(shape)};
  require(indices.size() == values.size() * std::ssize(bounds),
          "sparse indices do not suit the values");
  const Ints coordinates = indices.to_ints();
  Ints positions(values.size());
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t bound = bounds[i % bounds.size()];
    require(0 <= coordinates[i] && coordinates[i] < bound, "a sparse index is out of range");
    positions[i / bounds.size()] = positions[i / bounds.size()] * bound + coordinates[i];
  }
  require(element_count(shape) > 0 || positions.empty(), "an empty sparse tensor has values");
  const auto densify = [=] {
    Tensor whole = Tensor::zeros(values.dtype(), shape);
    const int64_t width = byte_size(values.dtype());
    for (size_t i = 0; i < positions.size(); ++i) {
      std::memcpy(&whole.mutable_bytes()[positions[i] * width], &values.bytes()[i * width], width);
    }
    return whole;
  };
  return Constant::deferred(values.dtype(), shape, densify, {values, indices});
}

}  // namespace pippin::onnx
