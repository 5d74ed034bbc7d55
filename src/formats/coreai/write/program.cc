#include "formats/coreai/write/program.h"

#include <bit>

#include "base/lists.h"
#include "formats/coreai/digest.h"

namespace pippin::coreai {
namespace {

using Fields = std::vector<Entry::Field>;

/// Apple's tools make a resource of any larger tensor that is not one element repeated.
constexpr int64_t kLargestInline = 255;
/// They also store equal bytes once. Larger weights than this are not read twice to find that out.
constexpr int64_t kLargestCompared = 1 << 17;

uint64_t zigzag(int64_t number) {
  return static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63);
}

Entry::Raw byte(int64_t value) { return {std::string(1, static_cast<char>(value))}; }

template <class Item>
void append_counted(Fields& fields, const std::vector<Item>& items) {
  fields.emplace_back(uint64_t{items.size()});
  fields.insert(fields.end(), items.begin(), items.end());
}

Refs type_refs_of(const Vals& values) {
  Refs types;
  for (const Val value : values) types.push_back(value->type);
  return types;
}

}  // namespace

const Element* element_of(DType dtype) {
  const auto* found = std::ranges::find(kElements, dtype, &Element::dtype);
  return found == kElements.end() ? nullptr : found;
}

TensorType::TensorType(DType dtype, Ints shape) : element(), shape(std::move(shape)) {
  refuse_unless(element_of(dtype) != nullptr, "Core AI has no {}", dtype);
  element = *element_of(dtype);
}

bool TensorType::is_static() const { return !contains(shape, kUnknownSize); }

Ref Program::intern(bool is_type, uint64_t code, Fields fields) {
  fields.insert(fields.begin(), code);
  return &*entries_.insert({is_type, std::move(fields)}).first;
}

Ref Program::attribute(AttributeCode code, Fields fields) {
  return intern(false, static_cast<uint64_t>(code), std::move(fields));
}

Ref Program::type(TypeCode code, Fields fields) {
  return intern(true, static_cast<uint64_t>(code), std::move(fields));
}

Ref Program::integer(int bits, bool is_signed, int64_t value) {
  const Entry::Field held = bits <= 8 ? Entry::Field(byte(value)) : zigzag(value);
  return attribute(AttributeCode::kInteger,
                   {static_cast<uint64_t>(bits), byte(is_signed ? 0 : 1), held});
}

Ref Program::real(float value) {
  return attribute(AttributeCode::kFloat, {uint64_t{32}, zigzag(std::bit_cast<uint32_t>(value))});
}

Ref Program::array(const Refs& items, AttributeCode code) {
  Fields fields;
  append_counted(fields, items);
  return attribute(code, fields);
}

Ref Program::named(const std::string& name, const Refs& items) {
  Fields fields{name};
  append_counted(fields, items);
  return attribute(AttributeCode::kNamed, fields);
}

const Resource* Program::resource(const Constant& value, int bits) {
  const auto entry = resources_[bits].try_emplace(value, Resource{value, bits}).first;
  if (!compares_contents || value.byte_count() > kLargestCompared) return &entry->second;
  Digest digest;
  value.stream([&](Bytes bytes) { digest.add(bytes); });
  return by_content_.try_emplace({bits, digest.finish()}, &entry->second).first->second;
}

Ref Program::elements(const Constant& value, int bits) {
  if (value.size() > kLargestInline)
    return attribute(AttributeCode::kResource, {resource(value, bits)});
  std::string data(as_text(value.load().bytes()));
  if (bits < 8) {
    for (char& element : data) element = static_cast<char>(element & ((1 << bits) - 1));
  }
  const size_t width = byte_size(value.dtype());
  const bool is_splat = !data.empty() && data.starts_with(data.substr(width));
  if (bits == 1 && !is_splat) {  // Only these are packed.
    std::vector<std::byte> packed((data.size() + 7) / 8);
    pack_bits(as_bytes(data), 1, packed);
    data = as_text(packed);
  }
  if (is_splat && value.dtype() != DType::kBool) data.resize(width);  // As Apple's tools do.
  return attribute(AttributeCode::kInlineTensor,
                   {byte(is_splat ? 1 : 0), uint64_t{data.size()}, Entry::Raw{data}});
}

Ref Program::location() {
  constexpr uint64_t kNone = 0;
  const Ref file =
      attribute(AttributeCode::kFile, {std::string("-"), std::string(), std::string()});
  const Ref span = attribute(AttributeCode::kSpan, {file, kNone, kNone, kNone, kNone});
  return attribute(AttributeCode::kLocation, {span, attribute(AttributeCode::kUnit), kNone, kNone});
}

Ref Program::tensor(const TensorType& type) {
  Fields fields{uint64_t{type.shape.size()}};
  for (const int64_t size : type.shape) fields.emplace_back(zigzag(size));
  fields.emplace_back(intern(true, type.element.code, {}));
  return this->type(TypeCode::kTensor, fields);
}

Ref Program::function(const Vals& arguments, const Vals& results) {
  Fields fields;
  append_counted(fields, type_refs_of(results));
  append_counted(fields, type_refs_of(arguments));
  return type(TypeCode::kFunction, fields);
}

}  // namespace pippin::coreai
