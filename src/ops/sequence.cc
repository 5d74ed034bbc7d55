#include "ops/sequence.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

using Kind = SequenceOp::Kind;
constexpr int64_t kLongestSpelledSequence = 4096;

const Type& item_type(Value sequence) {
  const Type& item = sequence.type().element();
  require(sequence.type().kind() == Type::Kind::kSequence, "expects a sequence, got {}",
          sequence.type());
  return item;
}

/// Items may differ where their common type has a symbol, so each use gets symbols of its own.
Type one_item(const Type& item) {
  if (!item.is_ranked()) return item;
  Dims shape = item.shape();
  for (Dim& size : shape) size = size.is_static() ? size : Dim::fresh();
  return item.with_shape(shape);
}

/// A known position among `count` items. One past the end is allowed where `slack` is 1.
std::optional<int64_t> known_position(Value position, int64_t count, int64_t slack = 0) {
  if (position.constant() == nullptr) return std::nullopt;
  const int64_t index = position.ints("the position").at(0);
  require(-count <= index && index < count + slack, "position {} is outside a sequence of {}",
          index, count);
  return index < 0 ? index + count : index;
}

/// The op that cut a tensor into the sequence. Null if it was made otherwise.
const SequenceOp* cut_of(Value sequence) {
  const auto* op = sequence.produced_by<SequenceOp>();
  return op != nullptr && (op->kind == Kind::kSplit || op->kind == Kind::kUnstack) ? op : nullptr;
}

/// One of the parts that `lengths` cut x into.
Value part_at(Value x, Value lengths, Value position, int64_t axis) {
  Builder& b = x.builder();
  position = cast(position, DType::kInt64);
  const bool is_even = lengths.produced_by<Expand>() != nullptr && lengths.operand(0).scalar();
  if (is_even) {
    const int64_t length = lengths.operand(0).ints("the length").front();
    return gather(x, position * length + arange(b, length), axis);
  }
  const auto entry = [&](Value list) { return gather(list, unsqueeze(position, {0}), 0); };
  const Value end = entry(b.add(CumSum{0}, lengths));
  return b.add(Slice{{axis}, {1}}, x, end - entry(lengths), end);
}

/// The type of the items of a sequence that is empty until a loop inserts into it, or else of any.
const Type& collected_type(Value sequence) {
  if (sequence.produced_by<While>() == nullptr) return item_type(sequence);
  const Node& loop = *sequence.producer();
  const size_t variable = &sequence.data() - loop.results.data();
  const Value next = loop.regions[1].results[variable];
  const auto* op = next.produced_by<SequenceOp>();
  const bool only_inserts = op != nullptr && op->kind == Kind::kInsert &&
                            next.operand(0) == loop.regions[1].parameters()[variable];
  const bool starts_empty = items_of(loop.input(variable)) == Values();
  return only_inserts && starts_empty ? next.operand(2).type() : item_type(sequence);
}

const OptionalOp* made_as(Value optional, OptionalOp::Kind kind) {
  const auto* op = optional.produced_by<OptionalOp>();
  return op != nullptr && op->kind == kind ? op : nullptr;
}

}  // namespace

Type MakeSequence::infer(const Values& items) const {
  Type common = items.empty() ? Type::unranked(dtype) : items.front().type();
  for (const Value item : items) common = either(common, item.type());
  return Type::sequence(common);
}

Type SequenceOp::infer(Value subject, Value position, Value item) const {
  if (kind == Kind::kSplit || kind == Kind::kUnstack) {
    require_axis(axis, subject.rank());
    Dims shape = subject.shape();
    shape[axis] = Dim::fresh();
    if (kind == Kind::kSplit) require_integer(position, "lengths");
    if (kind == Kind::kUnstack) shape.erase(shape.begin() + axis);
    return Type::sequence(subject.type().with_shape(shape));
  }
  const Type& held = kind == Kind::kInsert ? item_type(subject) : collected_type(subject);
  if (kind == Kind::kLength) return {DType::kInt64, {}};
  if (kind == Kind::kConcat || kind == Kind::kStack) {
    if (!held.is_ranked()) return Type::unranked(held.dtype());
    Dims shape = one_item(held).shape();
    const int64_t slot = resolve_axis(axis, held.rank() + (kind == Kind::kStack ? 1 : 0));
    if (kind == Kind::kStack) shape.insert(shape.begin() + slot, 0);
    shape[slot] = Dim::fresh();
    return held.with_shape(shape);
  }
  require_integer(position, "the position");
  require_shape(position, {}, "a position");
  if (kind == Kind::kAt) return one_item(held);
  return kind == Kind::kInsert ? Type::sequence(either(held, item.type())) : subject.type();
}

Type OptionalOp::infer(Value subject) const {
  if (kind == Kind::kSome) return Type::optional(subject.type());
  if (kind == Kind::kNone) {
    require(held.size() == 1, "the type of an empty optional is missing");
    return Type::optional(held.front());
  }
  const Type& element = subject.type().element();
  return kind == Kind::kHas ? Type(DType::kBool, {}) : one_item(element);
}

Value make_sequence(Builder& b, DType dtype, const Values& items) {
  return b.add_node(MakeSequence{dtype}, items).front();
}

std::optional<Values> items_of(Value sequence) {
  if (sequence.produced_by<MakeSequence>() == nullptr) return std::nullopt;
  return sequence.producer()->inputs;
}

Value sequence_length(Value sequence) {
  Builder& b = sequence.builder();
  if (const auto items = items_of(sequence)) return size_value(b, std::ssize(*items));
  if (const SequenceOp* cut = cut_of(sequence)) {
    const bool has_lengths = cut->kind == Kind::kSplit;
    return size_value(
        b, has_lengths ? sequence.operand(1).dim(0) : sequence.operand(0).dim(cut->axis));
  }
  return b.add(SequenceOp{Kind::kLength}, sequence);
}

Value sequence_at(Value sequence, Value position) {
  if (const auto items = items_of(sequence)) {
    if (const auto index = known_position(position, std::ssize(*items))) return (*items)[*index];
    const auto alike = [&](Value item) { return item.type() == item_type(sequence); };
    if (!items->empty() && std::all_of(items->begin(), items->end(), alike)) {
      return gather(stack(*items, 0), position, 0);
    }
  }
  if (const SequenceOp* cut = cut_of(sequence)) {
    const Value x = sequence.operand(0);
    if (cut->kind == Kind::kUnstack) return gather(x, position, cut->axis);
    return part_at(x, sequence.operand(1), position, cut->axis);
  }
  return sequence.builder().add(SequenceOp{Kind::kAt}, sequence, position);
}

Value sequence_erase(Value sequence, Value position) {
  Builder& b = sequence.builder();
  auto items = items_of(sequence);
  const auto index = items ? known_position(position, std::ssize(*items)) : std::nullopt;
  if (!index) return b.add(SequenceOp{Kind::kErase}, sequence, position);
  items->erase(items->begin() + *index);
  return make_sequence(b, item_type(sequence).dtype(), *items);
}

Value sequence_insert(Value sequence, Value position, Value item) {
  Builder& b = sequence.builder();
  if (!position) position = sequence_length(sequence);
  auto items = items_of(sequence);
  const auto index = items ? known_position(position, std::ssize(*items), 1) : std::nullopt;
  if (!index) return b.add(SequenceOp{Kind::kInsert}, sequence, position, item);
  items->insert(items->begin() + *index, item);
  return make_sequence(b, item.dtype(), *items);
}

Value sequence_join(Value sequence, int64_t axis, bool new_axis) {
  if (const auto items = items_of(sequence)) {
    return new_axis ? stack(*items, axis) : concat(*items, axis);
  }
  return sequence.builder().add(SequenceOp{new_axis ? Kind::kStack : Kind::kConcat, axis},
                                sequence);
}

Value sequence_split(Value x, Value lengths, int64_t axis) {
  Builder& b = x.builder();
  if (lengths.type().is_static() && !contains(lengths.contents(), std::nullopt)) {
    return make_sequence(b, x.dtype(), split(x, axis, held_sizes(lengths)));
  }
  if (lengths.type().is_static() && lengths.size().value() <= kLongestSpelledSequence) {
    Values parts;
    for (const int64_t i : iota(0, lengths.size().value()))
      parts.push_back(part_at(x, lengths, size_value(b, i), resolve_axis(axis, x.rank())));
    return make_sequence(b, x.dtype(), parts);
  }
  return b.add(SequenceOp{Kind::kSplit, resolve_axis(axis, x.rank())}, x, lengths);
}

Value sequence_unstack(Value x, int64_t axis) {
  Builder& b = x.builder();
  if (!x.dim(axis).is_static() || x.dim(axis).value() > kLongestSpelledSequence) {
    return b.add(SequenceOp{Kind::kUnstack, resolve_axis(axis, x.rank())}, x);
  }
  Values items;
  for (int64_t i = 0; i < x.dim(axis).value(); ++i) items.push_back(take(x, axis, i));
  return make_sequence(b, x.dtype(), items);
}

Value optional_has(Value optional) {
  Builder& b = optional.builder();
  if (made_as(optional, OptionalOp::Kind::kNone) != nullptr) return b.scalar(0, DType::kBool);
  const bool plain = optional.type().is_tensor() || optional.type().kind() == Type::Kind::kSequence;
  if (plain || made_as(optional, OptionalOp::Kind::kSome) != nullptr)
    return b.scalar(1, DType::kBool);
  return b.add(OptionalOp{OptionalOp::Kind::kHas}, optional);
}

Value optional_get(Value optional) {
  if (optional.type().kind() != Type::Kind::kOptional) return optional;
  if (made_as(optional, OptionalOp::Kind::kSome) != nullptr) return optional.operand(0);
  return optional.builder().add(OptionalOp{OptionalOp::Kind::kGet}, optional);
}

}  // namespace pippin
