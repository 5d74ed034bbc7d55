// One op of a program, as the importers see it.
#pragma once

#include <span>

#include "formats/coreai/read/bytecode.h"
#include "ir/builder.h"

namespace pippin::coreai {

class OpView {
 public:
  OpView(const Bytecode& code, const StoredOp& op, Builder& builder, Values inputs)
      : code_(code), op_(op), builder_(builder), inputs_(std::move(inputs)) {}

  Builder& builder() const { return builder_; }
  const StoredOp& stored() const { return op_; }
  const Bytecode& code() const { return code_; }

  const Values& inputs() const { return inputs_; }
  Value input(size_t index) const;
  /// An operand that holds indices or sizes, as int64. Core AI takes them in at most 32 bits.
  Value whole(size_t index) const;
  /// These refuse an operand that is computed at run time.
  Ints ints(size_t index, std::string_view what) const;
  int64_t number(size_t index, std::string_view what) const;
  /// In [0, rank).
  int64_t axis(size_t index, int64_t rank) const;

  StoredType result_type() const;
  /// The op's one property, which is a value of an enumeration up to `last`.
  template <class Mode>
  Mode mode(AttributeCode kind, Mode last) const {
    const uint64_t value = code_.attribute(Cursor(op_.properties).varint(), kind).varint();
    require(value <= static_cast<uint64_t>(last), "its mode {} is not known", value);
    return static_cast<Mode>(value);
  }

 private:
  const Bytecode& code_;
  const StoredOp& op_;
  Builder& builder_;
  Values inputs_;
};

using Import = std::function<Values(const OpView& op)>;
/// By an op's name, without "primitive." and its version.
using Importers = std::map<std::string, Import, std::less<>>;

void add_arithmetic_importers(Importers& table);
void add_layer_importers(Importers& table);
void add_shape_importers(Importers& table);

/// For a function that gives one value.
Import giving(std::function<Value(const OpView& op)> import);

}  // namespace pippin::coreai
