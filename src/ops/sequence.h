// Sequences and optionals. The functions see through those whose items are known, so that only the
// others leave ops in the graph.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// The inputs as a sequence. `dtype` tells what an empty one would hold.
struct MakeSequence {
  static constexpr std::string_view kName = "make_sequence";
  DType dtype;
  static auto fields() { return std::tuple{Field{"dtype", &MakeSequence::dtype}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(const Values& items) const;
};

/// Positions are integer scalars, and negative ones count from the end.
struct SequenceOp {
  static constexpr std::string_view kName = "sequence";
  enum class Kind : uint8_t {
    kLength,   ///< (sequence)
    kAt,       ///< (sequence, position)
    kErase,    ///< (sequence, position)
    kInsert,   ///< (sequence, position, item), before that position
    kConcat,   ///< (sequence), along `axis`, which may be negative
    kStack,    ///< (sequence), along a new `axis`, which may be negative
    kSplit,    ///< (tensor, lengths), along `axis`
    kUnstack,  ///< (tensor), into one item for each position along `axis`, without it
  };
  Kind kind;
  int64_t axis = 0;
  static auto fields() {
    return std::tuple{Field{"kind", &SequenceOp::kind}, Field{"axis", &SequenceOp::axis}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value subject, Value position, Value item) const;
};

struct OptionalOp {
  static constexpr std::string_view kName = "optional";
  enum class Kind : uint8_t {
    kNone,  ///< (), where `held` has the one type that it would hold
    kSome,  ///< (value)
    kHas,   ///< (optional)
    kGet,   ///< (optional)
  };
  Kind kind;
  Types held = {};
  static auto fields() {
    return std::tuple{Field{"kind", &OptionalOp::kind}, Field{"held", &OptionalOp::held}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value subject) const;
};

Value make_sequence(Builder& b, DType dtype, const Values& items);
/// The items of a sequence, if they are known.
std::optional<Values> items_of(Value sequence);
Value sequence_length(Value sequence);
Value sequence_at(Value sequence, Value position);
Value sequence_erase(Value sequence, Value position);
/// At the end if `position` is null.
Value sequence_insert(Value sequence, Value position, Value item);
Value sequence_join(Value sequence, int64_t axis, bool new_axis);
Value sequence_split(Value x, Value lengths, int64_t axis);
Value sequence_unstack(Value x, int64_t axis);

/// These also take a value that is not an optional, as one that is always there.
Value optional_has(Value optional);
Value optional_get(Value optional);

}  // namespace pippin
