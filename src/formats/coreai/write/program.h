// A program in Apple's dialect, as it is held until it is encoded.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <variant>

#include "base/constant.h"
#include "formats/coreai/schema.h"

namespace pippin::coreai {

struct TensorType {
  Element element;
  Ints shape;  ///< With kUnknownSize for a size that is not fixed.

  TensorType(Element element, Ints shape) : element(element), shape(std::move(shape)) {}
  TensorType(DType dtype, Ints shape);

  DType dtype() const { return element.dtype; }
  int64_t rank() const { return std::ssize(shape); }
  bool is_static() const;
  TensorType with_dtype(DType other) const { return {other, shape}; }
  TensorType with_shape(Ints other) const { return {element, std::move(other)}; }
  bool operator==(const TensorType& other) const = default;
};

/// Null for a type that Core AI lacks.
const Element* element_of(DType dtype);

/// Weights, which stay out of memory until the file is written.
struct Resource {
  Constant value;
  int bits;
  int64_t byte_count() const { return (value.size() * bits + 7) / 8; }
};

/// An attribute or a type. Equal ones are one object.
struct Entry {
  struct Raw {
    std::string bytes;
    bool operator==(const Raw& other) const = default;
    bool operator<(const Raw& other) const { return bytes < other.bytes; }
  };
  /// A number is a varint. A string, an entry and a resource are written as their indices.
  using Field = std::variant<uint64_t, std::string, Raw, const Entry*, const Resource*>;

  bool is_type;
  std::vector<Field> fields;  ///< The first is the code.

  bool operator<(const Entry& other) const {
    return std::tie(is_type, fields) < std::tie(other.is_type, other.fields);
  }
};

using Ref = const Entry*;
using Refs = std::vector<Ref>;

struct Property {
  Ref attribute;  ///< Null if it is optional and absent.
  bool is_optional = false;
};

/// An op's result or a block's argument.
struct Slot {
  Ref type;
  TensorType tensor;                   ///< For a handle or an image, that of what it holds.
  int depth;                           ///< How many regions enclose it.
  const Slot* widened_from = nullptr;  ///< Set if it is a cast that loses nothing.
};

using Val = const Slot*;
using Vals = std::vector<Val>;

struct Operation;

struct Block {
  Vals arguments;
  std::vector<Operation> ops;
};

struct Operation {
  std::string name;  ///< Without the dialect's.
  Vals operands = {};
  Vals results = {};
  std::vector<Property> properties = {};
  std::vector<Block> regions = {};
};

/// Owns what the operations refer to.
class Program {
 public:
  Ref attribute(AttributeCode code, std::vector<Entry::Field> fields = {});
  Ref type(TypeCode code, std::vector<Entry::Field> fields = {});
  Val slot(Slot slot) { return &slots_.emplace_back(std::move(slot)); }

  Ref text(const std::string& text) { return attribute(AttributeCode::kString, {text}); }
  Ref integer(int bits, bool is_signed, int64_t value);
  Ref real(float value);
  Ref array(const Refs& items, AttributeCode code = AttributeCode::kArray);
  Ref named(const std::string& name, const Refs& items);
  /// The attribute that holds a value of an enumeration.
  template <class Mode>
  Ref mode(AttributeCode code, Mode value) {
    return attribute(code, {static_cast<uint64_t>(value)});
  }
  /// Inline if it is small, and otherwise a resource, which equal constants share.
  Ref elements(const Constant& value, int bits);
  /// Apple's loader aborts on an op without one. This is its "unknown".
  Ref location();

  Ref tensor(const TensorType& type);
  Ref function(const Vals& arguments, const Vals& results);

  struct Callee {
    std::string name;
    Val result;
  };

  /// Whether small weights are read, so that equal ones are stored once.
  bool compares_contents = true;
  /// Weights that some op needs as they are.
  std::unordered_set<Constant> untransposed;
  std::vector<Operation> graphs;
  /// By the declaration and the type of the inputs.
  std::map<std::pair<Ref, Ref>, Callee> composites;

 private:
  Ref intern(bool is_type, uint64_t code, std::vector<Entry::Field> fields);
  const Resource* resource(const Constant& value, int bits);

  std::set<Entry> entries_;
  std::deque<Slot> slots_;
  std::map<int, std::unordered_map<Constant, Resource>> resources_;    ///< By bits.
  std::map<std::pair<int, std::string>, const Resource*> by_content_;  ///< By bits and hash.
};

}  // namespace pippin::coreai
