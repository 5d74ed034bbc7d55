// An .aimodel's program, parsed. Attributes and types are decoded only when they are asked for:
// most are locations, of kinds that need not be known.
#pragma once

#include <map>

#include "base/constant.h"
#include "formats/coreai/read/cursor.h"
#include "formats/coreai/schema.h"
#include "ir/type.h"

namespace pippin::coreai {

/// Values are numbered through the whole program.
using ValueId = size_t;
using ValueIds = std::vector<ValueId>;

struct StoredOp;

struct StoredRegion {
  ValueIds arguments;
  std::vector<StoredOp> ops;
};

struct StoredOp {
  std::string_view name;  ///< Without the dialect's.
  Bytes properties;
  ValueIds operands;
  ValueIds results;
  std::vector<StoredRegion> regions;
};

struct StoredType {
  TypeCode code;
  /// Of a tensor, of what a handle holds, or of an image's [height, width, channels].
  Element element = {};
  Ints shape = {};
  PixelFormat pixels = PixelFormat::kRgb;
};

class Bytecode {
 public:
  explicit Bytecode(FileRef file);

  const StoredOp& asset() const { return asset_; }
  size_t value_count() const { return value_types_.size(); }
  StoredType type_of(ValueId value) const { return type(value_types_[value]); }

  /// The fields of an attribute that must be of that kind.
  Cursor attribute(uint64_t index, AttributeCode code) const;
  AttributeCode code_of(uint64_t attribute) const;
  std::string_view string(uint64_t index) const;
  std::string_view text(uint64_t attribute) const;
  int64_t integer(uint64_t attribute) const;
  /// The elements that an inline tensor or a resource holds.
  Constant constant(uint64_t attribute, const StoredType& type) const;

 private:
  struct Scope;

  std::map<uint8_t, Cursor> read_sections() const;
  Cursor read_section(Cursor& cursor, uint8_t& id) const;
  void skip_padding(Cursor& cursor, uint64_t alignment) const;
  void read_strings(Cursor cursor);
  void read_op_names(Cursor cursor);
  void read_entries(Cursor sizes, Cursor entries);
  void read_resources(Cursor listing, Cursor data);
  StoredOp read_op(Cursor& cursor, Scope& scope, int depth);
  StoredRegion read_region(Cursor& cursor, const Scope* outer, int depth);
  ValueId define(Scope& scope, uint64_t type);
  StoredType type(uint64_t index) const;

  FileRef file_;
  std::vector<std::string_view> strings_;
  std::vector<std::string_view> op_names_;
  std::vector<Bytes> attributes_;
  std::vector<Bytes> types_;
  std::vector<Bytes> resources_;
  std::vector<Bytes> properties_;
  std::vector<uint64_t> value_types_;
  StoredOp asset_;
};

}  // namespace pippin::coreai
