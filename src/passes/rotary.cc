// Finds rotary embeddings. Within this file, u and v are the two halves of each head of x.
#include "base/lists.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/attention.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

using B = Binary::Kind;

bool joins_two(Value x) {
  const auto* op = x.produced_by<Concat>();
  return op != nullptr && op->axis == x.rank() - 1 && x.producer()->inputs.size() == 2;
}

/// x, if `part` is half number `index` of its last axis.
Value whole_of(Value part, size_t index) {
  const auto* split = part.produced_by<Split>();
  const auto* slice = part.produced_by<Slice>();
  if (split == nullptr && slice == nullptr) return {};
  const Value x = part.operand(0);
  if (x.rank() != 4 || !x.dim(3).is_static() || x.dim(3) != part.dim(3) * 2) return {};
  if (split != nullptr) {
    return split->sizes.size() == 2 && part.producer()->output(index) == part ? x : Value();
  }
  const std::optional<double> start = part.operand(1).scalar();
  if (slice->axes != Ints{3} || slice->steps != Ints{1} || !start) return {};
  const auto half = static_cast<double>(part.dim(3).value());
  return (index == 0 ? *start == 0 : std::abs(*start) == half) ? x : Value();
}

Value whole_of(Value u, Value v) {
  const Value x = whole_of(u, 0);
  return x == whole_of(v, 1) ? x : Value();
}

bool has_equal_halves(const Constant& table) {
  const std::vector<double> numbers = table.load().to_doubles();
  const int64_t half = table.shape().back() / 2;
  for (auto row = numbers.begin(); row != numbers.end(); row += 2 * half) {
    if (!std::equal(row, row + half, row + half)) return false;
  }
  return true;
}

/// Whether the node treats all positions along the last axis of its first input alike.
bool keeps_columns(const Node& node) {
  const Value x = node.input(0);
  if (!x || !x.type().is_ranked() || x.rank() == 0 || x.dim(-1) != node.output().dim(-1))
    return false;
  if (node.op.has(kElementwise)) {
    return node.inputs.size() == 1 || (node.inputs.size() == 2 && node.input(1).size() == 1);
  }
  if (const auto* op = node.as<Gather>()) return op->axis < x.rank() - 1;
  if (const auto* op = node.as<Slice>()) return !contains(op->axes, x.rank() - 1);
  return node.op.has(kKeepsOrder) || node.as<Expand>() != nullptr;
}

/// The first half of a table's last axis, if the second surely repeats it.
Value repeated_half(Value table, const Dim& width) {
  if (table.rank() == 0 || table.dim(-1) != width) return {};
  Value source = table;
  while (source.producer() != nullptr && keeps_columns(*source.producer()))
    source = source.operand(0);
  const bool repeats = source.constant() != nullptr
                           ? has_equal_halves(*source.constant())
                           : joins_two(source) && source.operand(0) == source.operand(1);
  if (!repeats) return {};
  return joins_two(table) ? table.operand(0) : slice(table, -1, 0, floor_div(width, 2));
}

/// y, if `product` is x * y.
Value factor_beside(Value product, Value x) {
  for (const size_t side : {0, 1}) {
    if (is(product, B::kMul) && product.operand(side) == x) return product.operand(1 - side);
  }
  return {};
}

/// The tables must be the same for all heads.
Value as_rotary(Value y, Value x, Value cosines, Value sines) {
  if (!cosines || !sines || cosines.shape() != sines.shape() || x.type() != y.type()) return {};
  if (cosines.rank() == 0 || cosines.dim(-1) * 2 != x.dim(3)) return {};
  if (cosines.rank() > 2 && cosines.dim(-3) != 1) return {};
  const auto without_heads = [](Value table) { return squeeze(with_rank(table, 4), {1}); };
  return x.builder().add(Rotary{}, x, without_heads(cosines), without_heads(sines));
}

/// x * cosines + concat(-v, u) * sines, where each table holds its angles twice.
Value from_quarter_turn(Value y, Value straight, Value crossed) {
  if (!is(crossed, B::kMul)) return {};
  for (const size_t side : {0, 1}) {
    const Value turned = crossed.operand(side);
    if (!joins_two(turned) || !is(turned.operand(0), Unary::Kind::kNeg)) continue;
    const Value x = whole_of(turned.operand(1), turned.operand(0).operand(0));
    const Value cosines = x ? factor_beside(straight, x) : Value();
    if (!cosines) continue;
    return as_rotary(y, x, repeated_half(cosines, x.dim(3)),
                     repeated_half(crossed.operand(1 - side), x.dim(3)));
  }
  return {};
}

/// concat(u * cosines - v * sines, u * sines + v * cosines)
Value from_halves(Value y) {
  const Value first = y.operand(0);
  const Value second = y.operand(1);
  if (!is(first, B::kSub) || !is(second, B::kAdd)) return {};
  if (!is(first.operand(0), B::kMul) || !is(first.operand(1), B::kMul)) return {};
  for (const Value u : first.operand(0).producer()->inputs) {
    for (const Value v : first.operand(1).producer()->inputs) {
      const Value x = whole_of(u, v);
      if (!x) continue;
      const Value cosines = factor_beside(first.operand(0), u);
      const Value sines = factor_beside(first.operand(1), v);
      for (const size_t side : {0, 1}) {
        if (factor_beside(second.operand(side), u) == sines &&
            factor_beside(second.operand(1 - side), v) == cosines)
          return as_rotary(y, x, cosines, sines);
      }
    }
  }
  return {};
}

}  // namespace

Value recognise_rotary(const Node& node) {
  const Value y = node.output();
  if (y.rank() != 4 || !is_float(y.dtype()) || y.dim(3) == 0) return {};
  if (joins_two(y)) return from_halves(y);
  if (!is(y, B::kAdd)) return {};
  const Value found = from_quarter_turn(y, y.operand(0), y.operand(1));
  return found ? found : from_quarter_turn(y, y.operand(1), y.operand(0));
}

}  // namespace pippin
