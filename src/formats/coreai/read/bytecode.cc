#include "formats/coreai/read/bytecode.h"

#include <bit>

#include "base/checked.h"
#include "base/lists.h"

namespace pippin::coreai {
namespace {

constexpr int kDeepestRegion = 64;
/// A splat takes no space in the file, but does once it is used.
constexpr int64_t kLargestSplat = int64_t{1} << 31;

template <class T>
const T& at(const std::vector<T>& table, uint64_t index, std::string_view what) {
  require(index < table.size(), "the program refers to {} {}, and has {}", what, index,
          table.size());
  return table[index];
}

void skip_use_orders(Cursor& cursor, size_t value_count) {
  for (uint64_t left = value_count > 1 ? cursor.count() : 1; left > 0; --left) {
    if (value_count > 1) cursor.varint();
    for (uint64_t indices = cursor.flagged().number; indices > 0; --indices) cursor.varint();
  }
}

Element element_with_code(uint64_t code) {
  const auto* found = std::ranges::find(kElements, code, &Element::code);
  refuse_unless(found != kElements.end(),
                "tensors of element type {}, such as complex ones, are not supported", code);
  return *found;
}

Constant unpacked(const FileRef& file, Bytes bytes, const StoredType& type) {
  const int64_t needed =
      checked_add(checked_mul(element_count(type.shape), type.element.bits), 7) / 8;
  require(std::ssize(bytes) == needed, "a tensor {}{} needs {} bytes, but has {}",
          type.element.dtype, type.shape, needed, bytes.size());
  return Constant::unpacked(type.element.dtype, type.shape, file, bytes, [file, bytes, type] {
    Tensor elements(type.element.dtype, type.shape);
    const bool is_signed = is_integer(elements.dtype()) && !is_unsigned(elements.dtype());
    unpack_bits(bytes, type.element.bits, is_signed, elements.mutable_bytes());
    return elements;
  });
}

/// Elements of under 8 bits that have a byte each, or bools, with whatever is in the other bits.
Tensor from_low_bits(Bytes bytes, const Shape& shape, Element element) {
  Tensor elements = Tensor::from_bytes(element.dtype, shape, bytes);
  const bool is_signed = is_integer(element.dtype) && !is_unsigned(element.dtype);
  for (std::byte& held : elements.mutable_bytes()) {
    const std::byte stored = held;
    if (element.dtype == DType::kBool) {
      held = std::byte{stored != std::byte{0}};
    } else {
      unpack_bits({&stored, 1}, element.bits, is_signed, {&held, 1});
    }
  }
  return elements;
}

Constant repeated(const Tensor& element, const Shape& shape) {
  refuse_unless(element_count(shape) <= kLargestSplat, "a constant of shape {} is too large",
                shape);
  const auto fill = [element, shape] {
    Tensor all(element.dtype(), shape);
    const Bytes one = element.bytes();
    for (int64_t i = 0; i < all.size(); ++i)
      std::ranges::copy(one, all.mutable_bytes().begin() + i * std::ssize(one));
    return all;
  };
  return Constant::deferred(element.dtype(), shape, fill, {element});
}

}  // namespace

/// The values of one region. Their numbers in the file follow all of the enclosing region's.
struct Bytecode::Scope {
  const Scope* outer;
  uint64_t first;
  uint64_t count;
  ValueIds defined = {};

  ValueId find(uint64_t number) const {
    if (number < first) return outer->find(number);
    require(number - first < defined.size(), "an op uses value {} before it is defined", number);
    return defined[number - first];
  }
};

Bytecode::Bytecode(FileRef file) : file_(std::move(file)) {
  std::map<uint8_t, Cursor> sections = read_sections();
  read_strings(sections[section::kStrings]);
  read_op_names(sections[section::kDialects]);
  read_entries(sections[section::kEntrySizes], sections[section::kEntries]);
  read_resources(sections[section::kResourceIndex], sections[section::kResources]);
  Cursor& properties = sections[section::kProperties];
  for (uint64_t left = properties.count(); left > 0; --left)
    properties_.push_back(properties.sized());

  Cursor& ops = sections[section::kOps];
  const Cursor::Flagged top = ops.flagged();
  require(top.number == 1 && !top.flag, "the program does not hold one asset");
  Scope scope{nullptr, 0, 0};
  asset_ = read_op(ops, scope, 0);
  require(asset_.name == "serialization.asset" && asset_.regions.size() == 1,
          "the program holds a {}, not an asset", asset_.name);
}

std::map<uint8_t, Cursor> Bytecode::read_sections() const {
  Cursor cursor(file_->bytes());
  require(as_text(cursor.rest()).starts_with(kMagic), "the program is not MLIR bytecode");
  cursor.take(kMagic.size());
  const uint64_t version = cursor.varint();
  refuse_unless(version == kBytecodeVersion, "its bytecode has version {}, and Pippin reads {}",
                version, kBytecodeVersion);
  while (cursor.byte() != 0) {  // The producer's name.
  }
  std::map<uint8_t, Cursor> sections;
  while (!cursor.at_end()) {
    uint8_t id = 0;
    const Cursor payload = read_section(cursor, id);
    require(sections.emplace(id, payload).second, "the program has section {} twice", id);
  }
  return sections;
}

Cursor Bytecode::read_section(Cursor& cursor, uint8_t& id) const {
  const uint8_t head = cursor.byte();
  const uint64_t length = cursor.varint();
  id = head & ~section::kAligned;
  if ((head & section::kAligned) != 0) {
    const uint64_t alignment = cursor.varint();
    skip_padding(cursor, alignment);
  }
  return Cursor(cursor.take(length));
}

void Bytecode::skip_padding(Cursor& cursor, uint64_t alignment) const {
  require(std::has_single_bit(alignment), "the alignment {} is not a power of two", alignment);
  const auto offset = static_cast<uint64_t>(cursor.rest().data() - file_->bytes().data());
  cursor.take(-offset % alignment);
}

void Bytecode::read_strings(Cursor cursor) {
  std::vector<uint64_t> lengths(cursor.count());
  for (auto length = lengths.rbegin(); length != lengths.rend(); ++length)
    *length = cursor.varint();
  for (const uint64_t length : lengths)
    strings_.push_back(as_text(cursor.take(length)).substr(0, length - 1));
}

void Bytecode::read_op_names(Cursor cursor) {
  const uint64_t dialect_count = cursor.count();
  const auto [name, has_version] = cursor.flagged();
  refuse_unless(dialect_count == 1 && string(name) == kDialect && has_version,
                "its ops are in the dialect '{}', and a Core AI model's are all in '{}'",
                string(name), kDialect);
  uint8_t id = 0;
  const uint64_t version = read_section(cursor, id).varint();
  refuse_unless(version == kDialectVersion, "its dialect has version {}, and Pippin reads {}",
                version, kDialectVersion);
  cursor.varint();  // The total, and then groups by dialect.
  while (!cursor.at_end()) {
    cursor.varint();
    for (uint64_t left = cursor.count(); left > 0; --left)
      op_names_.push_back(string(cursor.flagged().number));
  }
}

void Bytecode::read_entries(Cursor sizes, Cursor entries) {
  const std::array counts{sizes.count(), sizes.count()};
  for (const size_t kind : {0, 1}) {
    std::vector<Bytes>& table = kind == 0 ? attributes_ : types_;
    while (table.size() < counts[kind]) {
      sizes.varint();  // The dialect.
      for (uint64_t left = sizes.count(); left > 0; --left) {
        const auto [length, is_encoded] = sizes.flagged();
        refuse_unless(is_encoded, "attributes and types in MLIR's text form are not supported");
        table.push_back(entries.take(length));
      }
    }
  }
}

void Bytecode::read_resources(Cursor listing, Cursor data) {
  if (listing.at_end()) return;
  refuse_unless(listing.varint() == 0, "resources outside the dialect are not supported");
  while (!listing.at_end()) {
    listing.varint();  // The dialect.
    for (uint64_t left = listing.count(); left > 0; --left) {
      listing.varint();  // The key.
      Cursor blob(data.take(listing.varint()));
      require(listing.byte() == 0, "a resource is not binary data");
      const uint64_t alignment = blob.varint();
      const uint64_t length = blob.varint();
      skip_padding(blob, alignment);
      resources_.push_back(blob.take(length));
      file_->release(resources_.back());  // Reading its header has mapped the pages around that.
    }
  }
}

ValueId Bytecode::define(Scope& scope, uint64_t type) {
  require(scope.defined.size() < scope.count, "a region defines more values than it says");
  value_types_.push_back(type);
  return scope.defined.emplace_back(value_types_.size() - 1);
}

StoredOp Bytecode::read_op(Cursor& cursor, Scope& scope, int depth) {
  StoredOp op{at(op_names_, cursor.varint(), "op name")};
  const uint8_t mask = cursor.byte();
  require(code_of(cursor.varint()) == AttributeCode::kLocation,
          "a {} has a location of a kind on which Apple's loader aborts", op.name);
  if ((mask & has::kDictionary) != 0) cursor.varint();
  if ((mask & has::kProperties) != 0) op.properties = at(properties_, cursor.varint(), "property");
  std::vector<uint64_t> result_types((mask & has::kResults) != 0 ? cursor.count() : 0);
  for (uint64_t& type : result_types) type = cursor.varint();
  op.operands.resize((mask & has::kOperands) != 0 ? cursor.count() : 0);
  for (ValueId& operand : op.operands) operand = scope.find(cursor.varint());
  if ((mask & has::kUseOrder) != 0) skip_use_orders(cursor, result_types.size());
  if ((mask & has::kRegions) != 0) {
    refuse_unless(depth < kDeepestRegion, "regions are nested more than {} deep", kDeepestRegion);
    const auto [count, is_isolated] = cursor.flagged();
    uint8_t id = 0;
    Cursor own = is_isolated ? read_section(cursor, id) : Cursor();
    for (uint64_t i = 0; i < count; ++i)
      op.regions.push_back(
          read_region(is_isolated ? own : cursor, is_isolated ? nullptr : &scope, depth + 1));
  }
  for (const uint64_t type : result_types) op.results.push_back(define(scope, type));
  return op;
}

StoredRegion Bytecode::read_region(Cursor& cursor, const Scope* outer, int depth) {
  refuse_unless(cursor.varint() == 1, "a region does not have exactly one block");
  Scope scope{outer, outer == nullptr ? 0 : outer->first + outer->count, cursor.count()};
  StoredRegion region;
  const auto [op_count, has_arguments] = cursor.flagged();
  for (uint64_t left = has_arguments ? cursor.count() : 0; left > 0; --left) {
    const auto [type, has_location] = cursor.flagged();
    if (has_location) cursor.varint();
    region.arguments.push_back(define(scope, type));
  }
  if (has_arguments && cursor.byte() != 0) skip_use_orders(cursor, region.arguments.size());
  for (uint64_t i = 0; i < op_count; ++i) region.ops.push_back(read_op(cursor, scope, depth));
  return region;
}

StoredType Bytecode::type(uint64_t index) const {
  const auto open = [this](uint64_t entry) { return Cursor(at(types_, entry, "type")); };
  Cursor fields = open(index);
  StoredType type{static_cast<TypeCode>(std::min<uint64_t>(fields.varint(), UINT8_MAX))};
  if (type.code == TypeCode::kToken) return type;
  if (type.code == TypeCode::kImage) {
    type.pixels =
        static_cast<PixelFormat>(attribute(fields.varint(), AttributeCode::kPixelFormat).varint());
    refuse_unless(contains(std::array{PixelFormat::kRgb, PixelFormat::kArgb, PixelFormat::kBgra},
                           type.pixels),
                  "planar images are not supported");
    type.element = *std::ranges::find(kElements, DType::kUInt8, &Element::dtype);
    for (int i = 0; i < 2; ++i)
      type.shape.push_back(static_cast<int32_t>(fields.varint() & INT32_MAX));
    type.shape.push_back(type.pixels == PixelFormat::kRgb ? 3 : 4);
    return type;
  }
  if (type.code == TypeCode::kHandle) {
    fields = open(fields.varint());
    require(fields.varint() == static_cast<uint64_t>(TypeCode::kTensor), "a state is not a tensor");
  } else {
    refuse_unless(type.code == TypeCode::kTensor || type.code == TypeCode::kSparseTensor,
                  "values of type {} are not supported", static_cast<int>(type.code));
  }
  const uint64_t rank = fields.count();
  refuse_unless(rank <= Type::kMaxRank, "a tensor has {} axes", rank);
  for (uint64_t axis = 0; axis < rank; ++axis) {
    const int64_t size = type.shape.emplace_back(fields.signed_varint());
    require(size >= 0 || size == kUnknownSize, "a tensor has the size {}", size);
  }
  type.element = element_with_code(open(fields.varint()).varint());
  return type;
}

AttributeCode Bytecode::code_of(uint64_t attribute) const {
  const uint64_t code = Cursor(at(attributes_, attribute, "attribute")).varint();
  return static_cast<AttributeCode>(std::min<uint64_t>(code, UINT8_MAX));
}

Cursor Bytecode::attribute(uint64_t index, AttributeCode code) const {
  Cursor fields(at(attributes_, index, "attribute"));
  const uint64_t found = fields.varint();
  require(found == static_cast<uint64_t>(code),
          "expects an attribute of kind {}, got one of kind {}", static_cast<int>(code), found);
  return fields;
}

std::string_view Bytecode::string(uint64_t index) const { return at(strings_, index, "string"); }

std::string_view Bytecode::text(uint64_t index) const {
  return string(attribute(index, AttributeCode::kString).varint());
}

int64_t Bytecode::integer(uint64_t index) const {
  Cursor fields = attribute(index, AttributeCode::kInteger);
  const uint64_t bits = fields.varint();
  fields.byte();  // Whether it is unsigned.
  return bits <= 8 ? fields.byte() : fields.signed_varint();
}

Constant Bytecode::constant(uint64_t index, const StoredType& type) const {
  require(type.code == TypeCode::kTensor && !contains(type.shape, kUnknownSize),
          "a constant is not a tensor of fixed sizes");
  const Element& element = type.element;
  const bool has_spare_bits = element.bits < 8 || element.dtype == DType::kBool;
  if (code_of(index) == AttributeCode::kResource) {
    const Bytes bytes =
        at(resources_, attribute(index, AttributeCode::kResource).varint(), "resource");
    if (element.bits < 8) return unpacked(file_, bytes, type);
    if (has_spare_bits) return from_low_bits(bytes, type.shape, element);
    return Constant::mapped(element.dtype, type.shape, file_, bytes);
  }
  Cursor fields = attribute(index, AttributeCode::kInlineTensor);
  const bool is_splat = fields.byte() != 0;
  const Bytes bytes = fields.sized();
  if (is_splat) {
    const Bytes one = Cursor(bytes).take(byte_size(element.dtype));
    return repeated(has_spare_bits ? from_low_bits(one, {}, element)
                                   : Tensor::from_bytes(element.dtype, {}, one),
                    type.shape);
  }
  if (element.bits == 1) return unpacked(file_, bytes, type);
  if (has_spare_bits) return from_low_bits(bytes, type.shape, element);
  return Constant::mapped(element.dtype, type.shape, file_, bytes);
}

}  // namespace pippin::coreai
