#include "formats/onnx/write/protos.h"

#include <filesystem>

#include "formats/onnx/schema.h"
#include "formats/onnx/write/spellers.h"
#include "wire/utf8.h"

namespace pippin::onnx {
namespace {

using wire::Writer;

constexpr int64_t kSmallestExternal = 1024;
/// So that a runtime can map each tensor.
constexpr int64_t kExternalAlignment = 4096;

/// The bytes as ONNX stores them, with narrow elements packed.
Constant stored(const Constant& value) {
  const int bits = bit_width(value.dtype());
  if (bits >= 8 || value.dtype() == DType::kBool) return value;
  const Shape shape{(value.size() * bits + 7) / 8};
  return Constant::deferred(DType::kUInt8, shape, [=] {
    Tensor packed = Tensor::zeros(DType::kUInt8, shape);
    pack_bits(value.load().bytes(), bits, packed.mutable_bytes());
    return packed;
  });
}

Writer dimension(const Dim& size) {
  using namespace tensor_shape_proto::dimension;
  Writer dim;
  if (size.is_static()) dim.integer(kDimValue, size.value());
  const Dim::Atom* atom = size.as_atom();
  if (atom != nullptr && !atom->name.empty()) dim.string(kDimParam, atom->name);
  return dim;
}

Writer type_message(const Type& type) {
  using namespace type_proto;
  const auto holding = [&](int field) {
    return Writer().message(field, type_message(type.element()));
  };
  switch (type.kind()) {
    case Type::Kind::kUnknown: return {};
    case Type::Kind::kSequence:
      return Writer().message(kSequenceType, holding(sequence::kElemType));
    case Type::Kind::kOptional:
      return Writer().message(kOptionalType, holding(optional::kElemType));
    case Type::Kind::kMap:
      return Writer().message(
          kMapType, holding(map::kValueType).integer(map::kKeyType, code_of(type.dtype())));
    default: break;
  }
  Writer array;
  array.integer(tensor::kElemType, code_of(type.dtype()));
  if (type.is_ranked()) {
    Writer shape;
    for (const Dim& size : type.shape()) shape.message(tensor_shape_proto::kDim, dimension(size));
    array.message(tensor::kShape, shape);
  }
  return Writer().message(kTensorType, array);
}

/// Appends an attribute's value and says of which type it is.
struct AttributeFiller {
  Writer& out;

  AttributeType operator()(int64_t number) const {
    out.integer(attribute_proto::kI, number);
    return AttributeType::kInt;
  }
  AttributeType operator()(double number) const {
    out.float32(attribute_proto::kF, static_cast<float>(number));
    return AttributeType::kFloat;
  }
  AttributeType operator()(const std::string& text) const {
    out.bytes(attribute_proto::kS, text);
    return AttributeType::kString;
  }
  AttributeType operator()(const Ints& numbers) const {
    for (const int64_t number : numbers) out.integer(attribute_proto::kInts, number);
    return AttributeType::kInts;
  }
  AttributeType operator()(const std::vector<double>& numbers) const {
    for (const double number : numbers)
      out.float32(attribute_proto::kFloats, static_cast<float>(number));
    return AttributeType::kFloats;
  }
  AttributeType operator()(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) out.bytes(attribute_proto::kStrings, text);
    return AttributeType::kStrings;
  }
};

}  // namespace

Writer TensorWriter::tensor(const std::string& name, const Constant& value) {
  using namespace tensor_proto;
  Writer out;
  for (const int64_t size : value.shape()) out.integer(kDims, size);
  out.integer(kDataType, code_of(value.dtype())).string(kName, name);
  if (value.dtype() == DType::kString) {
    for (const std::string& text : value.load().to_strings()) out.bytes(kStringData, text);
    return out;
  }
  const Constant bytes = stored(value);
  if (data_path_.empty() || bytes.byte_count() < kSmallestExternal)
    return out.elements(kRawData, bytes);

  if (!data_) data_.emplace(data_path_);
  data_size_ = (data_size_ + kExternalAlignment - 1) / kExternalAlignment * kExternalAlignment;
  const std::string location = std::filesystem::path(data_path_).filename().string();
  out.entry(kExternalData, "location", wire::exact_utf8(location));
  out.entry(kExternalData, "offset", std::to_string(data_size_));
  out.entry(kExternalData, "length", std::to_string(bytes.byte_count()));
  bytes.stream([&](Bytes piece) {
    data_->write_at(data_size_, piece);
    data_size_ += std::ssize(piece);
  });
  return out.integer(kDataLocation, kExternalLocation);
}

void TensorWriter::finish() {
  if (data_) data_->close();
}

Writer value_info(const std::string& name, const Type& type, const std::string& description) {
  using namespace value_info_proto;
  Writer info;
  info.string(kName, name).message(kType, type_message(type));
  if (!description.empty()) info.string(kDocString, description);
  return info;
}

Writer attribute(const Attribute& attribute) {
  Writer out;
  out.string(attribute_proto::kName, attribute.name);
  const AttributeType type = std::visit(AttributeFiller{out}, attribute.value);
  return out.integer(attribute_proto::kType, static_cast<int64_t>(type));
}

Writer tensor_attribute(const std::string& name, const Writer& tensor) {
  using namespace attribute_proto;
  return Writer()
      .string(kName, name)
      .message(kT, tensor)
      .integer(kType, static_cast<int64_t>(AttributeType::kTensor));
}

Writer graph_attribute(const std::string& name, const Writer& graph) {
  using namespace attribute_proto;
  return Writer()
      .string(kName, name)
      .message(kG, graph)
      .integer(kType, static_cast<int64_t>(AttributeType::kGraph));
}

std::map<std::string, std::string> metadata_entries(const Model& model) {
  std::map<std::string, std::string> entries = model.metadata.custom;
  if (!model.metadata.author.empty()) entries["model_author"] = model.metadata.author;
  if (!model.metadata.license.empty()) entries["model_license"] = model.metadata.license;
  for (const Port& port : chain(model.signature.inputs, model.signature.outputs)) {
    if (port.source_name.empty() || port.source_name == port.name) continue;
    entries[std::string(kSourceNamePrefix) + port.name] = port.source_name;
  }
  return entries;
}

}  // namespace pippin::onnx
