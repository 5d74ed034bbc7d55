#include "formats/coreml/program/write/encode.h"

#include "formats/coreml/container/versions.h"
#include "formats/coreml/program/schema.h"
#include "wire/utf8.h"

namespace pippin::coreml {
namespace {

using wire::Writer;

constexpr int64_t kSmallestBlob = 10;

StoredType stored_as(DType dtype, int bits) {
  if (bits == 0) return {dtype, dtype == DType::kBool ? 8 : bit_width(dtype)};
  return {bits <= 2 ? DType::kUInt2 : bits <= 4 ? DType::kUInt4 : DType::kUInt8, bits};
}

bool suits_weight_file(const Constant& value, int spec) {
  const DType dtype = value.dtype();
  if (!is_number(dtype) || value.size() < kSmallestBlob) return false;
  return is_float(dtype) || bit_width(dtype) <= 8 || spec >= kIos18;
}

Writer encode_elements(const Constant& value) {
  namespace field = mil::tensor_value;
  Writer list;
  switch (value.dtype()) {
    case DType::kFloat32:
      return Writer().message(field::kFloats, list.elements(mil::kRepeatedValues, value));
    case DType::kBool:
      return Writer().message(field::kBools, list.elements(mil::kRepeatedValues, value));
    case DType::kInt16:
    case DType::kUInt16:
    case DType::kInt32:
      list.integers(mil::kRepeatedValues, value.load().to_ints());
      return Writer().message(field::kInts, list);
    case DType::kInt64:
      return Writer().message(field::kLongInts,
                              list.integers(mil::kRepeatedValues, value.load().to_ints()));
    case DType::kString:
      for (const std::string& text : value.load().to_strings())
        list.string(mil::kRepeatedValues, wire::exact_utf8(text));
      return Writer().message(field::kStrings, list);
    default: break;
  }
  const int bits = bit_width(value.dtype());
  if (bits >= 8) return Writer().message(field::kBytes, list.elements(mil::kRepeatedValues, value));
  Tensor packed = Tensor::zeros(DType::kUInt8, {(value.size() * bits + 7) / 8});
  pack_bits(value.load().bytes(), bits, packed.mutable_bytes());
  return Writer().message(field::kBytes, list.elements(mil::kRepeatedValues, packed));
}

Writer immediate(const Type& type, const Writer& elements) {
  return Writer()
      .message(mil::value::kType, encode_type(type))
      .message(mil::value::kImmediateValue,
               Writer().message(mil::immediate_value::kTensor, elements));
}

}  // namespace

Writer encode_type(const Type& type, int bits) {
  Writer tensor;
  tensor.integer(mil::tensor_type::kDataType, data_type_code(stored_as(type.dtype(), bits)));
  if (type.rank() > 0) tensor.integer(mil::tensor_type::kRank, type.rank());
  for (const Dim& size : type.shape()) {
    Writer dimension;
    if (size.is_static()) {
      dimension.message(mil::dimension::kConstant,
                        Writer().integer(mil::constant_dimension::kSize, size.value()));
    } else {
      dimension.message(mil::dimension::kUnknown, {});
    }
    tensor.message(mil::tensor_type::kDimensions, dimension);
  }
  return Writer().message(mil::value_type::kTensorType, tensor);
}

Writer encode_named_type(const std::string& name, const Type& type) {
  return Writer()
      .string(mil::named_value_type::kName, name)
      .message(mil::named_value_type::kType, encode_type(type));
}

Writer encode_named_state(const std::string& name, const Type& type) {
  const Writer state = Writer().message(mil::state_type::kWrappedType, encode_type(type));
  return Writer()
      .string(mil::named_value_type::kName, name)
      .message(mil::named_value_type::kType, Writer().message(mil::value_type::kStateType, state));
}

Writer encode_text(std::string_view text) {
  const Writer list = Writer().string(mil::kRepeatedValues, text);
  return immediate(Type(DType::kString, {}), Writer().message(mil::tensor_value::kStrings, list));
}

Writer encode_classes(const Tensor& labels) {
  const Type item(labels.dtype(), {});
  Writer items;
  if (labels.dtype() == DType::kString) {
    for (const std::string& name : labels.to_strings())
      items.message(mil::list_value::kValues, encode_text(name));
  } else {
    for (const int64_t number : labels.to_ints())
      items.message(mil::list_value::kValues,
                    immediate(item, encode_elements(Tensor::of<int64_t>({}, {number}))));
  }
  const Writer length = Writer().message(
      mil::dimension::kConstant, Writer().integer(mil::constant_dimension::kSize, labels.size()));
  const Writer list = Writer()
                          .message(mil::list_type::kType, encode_type(item))
                          .message(mil::list_type::kLength, length);
  return Writer()
      .message(mil::value::kType, Writer().message(mil::value_type::kListType, list))
      .message(mil::value::kImmediateValue, Writer().message(mil::immediate_value::kList, items));
}

Writer encode_scores_type(DType label) {
  Writer map;
  map.message(mil::dictionary_type::kKeyType, encode_type(Type(label, {})));
  map.message(mil::dictionary_type::kValueType, encode_type(Type(DType::kFloat64, {})));
  return Writer().message(mil::value_type::kDictionaryType, map);
}

Writer encode_value(const Constant& value, int spec, WeightWriter& weights, int bits) {
  const Type type(value.dtype(), to_dims(value.shape()));
  if (bits == 0 && !suits_weight_file(value, spec)) return immediate(type, encode_elements(value));
  const StoredType stored = stored_as(value.dtype(), bits);
  const Writer blob = Writer()
                          .string(mil::blob_file_value::kFileName, kWeightFileName)
                          .integer(mil::blob_file_value::kOffset,
                                   weights.add(value.cast(stored.dtype), stored.bits));
  return Writer()
      .message(mil::value::kType, encode_type(type, bits))
      .message(mil::value::kBlobFileValue, blob);
}

}  // namespace pippin::coreml
