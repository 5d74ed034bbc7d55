#include "formats/coreml/program/read/values.h"

#include "base/lists.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/program/schema.h"

namespace pippin::coreml {
namespace {

using wire::Message;

Type read_tensor_type(const Message& tensor) {
  const DType dtype = stored_type(tensor.integer(mil::tensor_type::kDataType)).dtype;
  const int64_t rank = tensor.integer(mil::tensor_type::kRank);
  if (rank < 0) return Type::unranked(dtype);
  Dims shape;
  for (const Message& size : tensor.messages(mil::tensor_type::kDimensions)) {
    if (size.message(mil::dimension::kUnknown).boolean(mil::unknown_dimension::kVariadic))
      return Type::unranked(dtype);
    const bool known = size.has(mil::dimension::kConstant);
    shape.push_back(
        known ? Dim(size.message(mil::dimension::kConstant).integer(mil::constant_dimension::kSize))
              : Dim::fresh());
  }
  require(rank == std::ssize(shape), "a type of rank {} has {} sizes", rank, shape.size());
  return {dtype, shape};
}

Constant read_immediate(const FileRef& file, const Message& tensor, StoredType type,
                        const Shape& shape) {
  using enum DType;
  namespace field = mil::tensor_value;
  const auto values = [&](int number, std::initializer_list<DType> allowed) {
    require(contains(allowed, type.dtype), "a constant of {} is stored as another type",
            type.dtype);
    return tensor.message(number);
  };
  const auto whole_numbers = [&](const Message& list) {
    return Tensor::of(shape, list.integers(mil::kRepeatedValues)).cast(type.dtype);
  };
  if (element_count(shape) == 0) return Tensor::zeros(type.dtype, shape);
  if (tensor.has(field::kFloats))
    return Tensor::of(shape, values(field::kFloats, {kFloat32}).floats(mil::kRepeatedValues));
  if (tensor.has(field::kDoubles))
    return Tensor::of(shape, values(field::kDoubles, {kFloat64}).doubles(mil::kRepeatedValues));
  if (tensor.has(field::kInts))
    return whole_numbers(values(field::kInts, {kInt32, kInt16, kUInt16}));
  if (tensor.has(field::kLongInts))
    return whole_numbers(values(field::kLongInts, {kInt64, kUInt64}));
  if (tensor.has(field::kBools)) return whole_numbers(values(field::kBools, {kBool}));
  if (tensor.has(field::kStrings)) {
    return Tensor::from_strings(shape,
                                values(field::kStrings, {kString}).strings(mil::kRepeatedValues));
  }
  const Message bytes = values(field::kBytes, {kFloat16, kBFloat16, kFloat8E4M3, kFloat8E5M2, kInt8,
                                               kUInt8, kUInt32, kInt4, kUInt4, kUInt2});
  return packed_constant(file, bytes.bytes(mil::kRepeatedValues), type.dtype, type.bits, shape);
}

}  // namespace

Type read_type(const Message& type) {
  const Message held =
      type.has(mil::value_type::kStateType)
          ? type.message(mil::value_type::kStateType).message(mil::state_type::kWrappedType)
          : type;
  return held.has(mil::value_type::kTensorType)
             ? read_tensor_type(held.message(mil::value_type::kTensorType))
             : Type();
}

Constant ConstantReader::read_tensor(const Message& value) {
  const Message type = value.message(mil::value::kType);
  refuse_unless(type.has(mil::value_type::kTensorType),
                "only tensors and lists of scalars are supported as constants");
  const Message tensor_type = type.message(mil::value_type::kTensorType);
  const StoredType stored = stored_type(tensor_type.integer(mil::tensor_type::kDataType));
  const Type declared = read_tensor_type(tensor_type);
  require(declared.is_static(), "a constant has the type {}", declared);
  const Shape shape = to_ints(declared.shape());
  if (!value.has(mil::value::kBlobFileValue)) {
    return read_immediate(
        model_, value.message(mil::value::kImmediateValue).message(mil::immediate_value::kTensor),
        stored, shape);
  }
  const Message blob = value.message(mil::value::kBlobFileValue);
  const std::string name = blob.string(mil::blob_file_value::kFileName);
  FileRef& file = weight_files_[name];
  if (!file) file = MappedFile::open(weight_file(model_->path(), name));
  return read_blob(file, blob.integer(mil::blob_file_value::kOffset), stored.dtype, stored.bits,
                   shape);
}

Constant ConstantReader::read(const Message& value) {
  const Message immediate = value.message(mil::value::kImmediateValue);
  if (!immediate.has(mil::immediate_value::kList)) return read_tensor(value);
  std::vector<std::string> strings;
  Ints numbers;
  for (const Message& item :
       immediate.message(mil::immediate_value::kList).messages(mil::list_value::kValues)) {
    const Tensor scalar = read_tensor(item).load();
    refuse_unless(scalar.size() == 1 && !is_float(scalar.dtype()),
                  "a constant list may hold only strings or integers");
    if (scalar.dtype() == DType::kString) {
      strings.push_back(scalar.to_strings().front());
    } else {
      numbers.push_back(scalar.to_ints().front());
    }
  }
  require(strings.empty() || numbers.empty(), "a list mixes strings and integers");
  return strings.empty() ? Tensor::vector(numbers)
                         : Tensor::from_strings({std::ssize(strings)}, strings);
}

}  // namespace pippin::coreml
