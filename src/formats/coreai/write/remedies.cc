#include "formats/coreai/write/remedies.h"

#include <cmath>
#include <utility>

#include "base/lists.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/remedies.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::coreai {
namespace {

using Kind = Binary::Kind;

struct Bounds {
  double lowest;
  double highest;

  static Bounds of(DType dtype) { return {lowest_value(dtype), highest_value(dtype)}; }
  bool lies_within(Bounds other) const {
    return other.lowest <= lowest && highest <= other.highest;
  }
};

Bounds bounds_of_contents(const Contents& contents, Bounds widest) {
  if (contents.empty() || contains(contents, std::nullopt)) return widest;
  Bounds bounds{INFINITY, -INFINITY};
  for (const std::optional<Dim>& element : contents) {
    bounds.lowest = std::min(bounds.lowest, static_cast<double>(element.value_or(0).lowest()));
    bounds.highest = std::max(bounds.highest, static_cast<double>(element.value_or(0).highest()));
  }
  return bounds;
}

/// Looks back through so many nodes.
Bounds bounds_of(Value x, int steps) {
  const Bounds widest = Bounds::of(x.dtype());
  Bounds bounds = bounds_of_contents(x.data().contents, widest);
  const auto* op = x.produced_by<Binary>();
  if (const std::optional<double> number = op != nullptr ? x.operand(1).scalar() : std::nullopt;
      number && steps > 0) {
    const auto [lowest, highest] = bounds_of(x.operand(0), steps - 1);
    if (op->kind == Kind::kBitAnd && *number >= 0) bounds = {0, *number};
    if (op->kind == Kind::kAdd) bounds = {lowest + *number, highest + *number};
    if (op->kind == Kind::kMin) bounds = {std::min(lowest, *number), std::min(highest, *number)};
    if (op->kind == Kind::kMax) bounds = {std::max(lowest, *number), std::max(highest, *number)};
  }
  return bounds.lies_within(widest) ? bounds : widest;
}

/// A double cannot hold every such number.
Value exactly(Builder& b, int64_t bits, DType dtype) {
  return b.constant(Tensor::of<int64_t>({}, {bits}).cast(dtype));
}

Value low_bits(Value x, int count) {
  const auto mask = static_cast<int64_t>((uint64_t{1} << count) - 1);
  return binary(Kind::kBitAnd, x, exactly(x.builder(), mask, x.dtype()));
}

template <class Window>
Window with_leading_axis(Window op) {
  op.strides = chain({1}, op.strides);
  op.dilations = chain({1}, op.dilations);
  op.pads = {0, op.pads[0], 0, op.pads[1]};
  return op;
}

}  // namespace

bool surely_fits(Value x, DType dtype) {
  if (holds_all_of(dtype, x.dtype())) return true;
  return bounds_of(x, 3).lies_within(Bounds::of(dtype));
}

Values wrapped_before_cast(const Node& node) {
  const Value x = node.input(0);
  const DType to = node.output().dtype();
  const Value wide = x.dtype() == DType::kUInt64 ? x : cast(x, DType::kInt64);
  if (bit_width(to) == 64) {
    const Value low = cast(low_bits(wide, 63), to);
    return {
        select(equal(low_bits(wide, 63), wide), low, low + exactly(node.builder(), INT64_MIN, to))};
  }
  const Value whole =
      wide.dtype() == DType::kInt64 ? wide : cast(low_bits(wide, 32), DType::kInt64);
  if (is_unsigned(to)) return {cast(low_bits(whole, bit_width(to)), to)};
  return {cast(low_bits(whole - lowest_value(to), bit_width(to)) + lowest_value(to), to)};
}

bool is_truncated(Value x) {
  const auto* difference = x.produced_by<Binary>();
  if (difference == nullptr || difference->kind != Kind::kSub) return false;
  const Value fraction = x.operand(1);
  const auto* remainder = fraction.produced_by<Binary>();
  return remainder != nullptr && remainder->kind == Kind::kRem &&
         fraction.operand(0) == x.operand(0) && fraction.operand(1).scalar() == 1.0;
}

Values truncated_before_cast(const Node& node) {
  const Value source = node.input(0);
  const bool computes = source.dtype() >= DType::kFloat16;
  const Value x = computes ? source : cast(source, DType::kFloat32);
  return {cast(x - binary(Kind::kRem, x, 1), node.output().dtype())};
}

Values whole_from_round(const Node& node) {
  const Value x = node.input(0);
  const Value nearest = round(x);
  if (node.as<Unary>()->kind == Unary::Kind::kFloor)
    return {nearest - cast(greater(nearest, x), x.dtype())};
  return {nearest + cast(less(nearest, x), x.dtype())};
}

Values sign_by_selection(const Node& node) {
  const Value x = node.input(0);
  return {select(greater(x, 0), 1, is_unsigned(x.dtype()) ? x : select(less(x, 0), -1, x))};
}

// In two halves, since the type cannot hold two to the power of its own width.
Values shift_by_arithmetic(const Node& node) {
  const Value x = node.input(0);
  const int bits = bit_width(x.dtype());
  const Value amount = select(less(node.input(1), 0), bits, minimum(node.input(1), bits));
  Ints powers;
  for (const int64_t bit : iota(0, bits / 2 + 1)) powers.push_back(int64_t{1} << bit);
  const Value table = cast(node.builder().ints(powers), x.dtype());
  const Value first = gather_in_range(table, floor_divide(amount, 2), 0);
  const Value second = gather_in_range(table, amount - floor_divide(amount, 2), 0);
  if (node.as<Binary>()->kind == Kind::kShiftLeft) return {x * first * second};
  return {floor_divide(floor_divide(x, first), second)};
}

Values in_two_dimensions(const Node& node) {
  Builder& b = node.builder();
  const Value x = unsqueeze(node.input(0), {2});
  if (const auto* op = node.as<Pool>()) {
    Pool planar = with_leading_axis(*op);
    planar.kernel = chain({1}, planar.kernel);
    return {squeeze(b.add(planar, x), {2})};
  }
  const Op planar = node.as<Conv>() != nullptr ? Op(with_leading_axis(*node.as<Conv>()))
                                               : Op(with_leading_axis(*node.as<ConvTranspose>()));
  return {squeeze(b.add(planar, x, unsqueeze(node.input(1), {2}), node.input(2)), {2})};
}

Values padded_beforehand(const Node& node) {
  Builder& b = node.builder();
  const Value x = node.input(0);
  const auto take_pads = [](Ints& pads) { return to_dims(std::exchange(pads, Ints(pads.size()))); };
  if (node.as<Conv>() != nullptr) {
    Conv op = *node.as<Conv>();
    const Dims pads = take_pads(op.pads);
    return {b.add(op, pad_spatial(x, pads), node.input(1), node.input(2))};
  }
  Pool op = *node.as<Pool>();
  const Dims pads = take_pads(op.pads);
  if (op.kind == Pool::Kind::kMax) {
    const double lowest = is_float(x.dtype()) ? -INFINITY : lowest_value(x.dtype());
    return {b.add(op, pad_spatial(x, pads, b.scalar(lowest, x.dtype())))};
  }
  const Value mean = b.add(op, pad_spatial(x, pads));
  if (op.count_pads) return {mean};
  const Value ones = full(b, chain({1, 1}, sublist(x.shape(), 2)), 1, x.dtype());
  return {mean / b.add(op, pad_spatial(ones, pads))};
}

Values bias_added_afterwards(const Node& node) {
  const Value y = node.builder().add(node.op, node.input(0), node.input(1));
  return {y + along(node.input(2), 1, y.rank())};
}

Values as_arg_max(const Node& node) {
  ArgReduce op = *node.as<ArgReduce>();
  op.kind = ArgReduce::Kind::kMax;
  const Value x = node.input(0);
  // The complement reverses the order of integers, and cannot overflow.
  return {node.builder().add(
      op, is_float(x.dtype()) ? -x : exactly(node.builder(), -1, x.dtype()) - x)};
}

Values as_inclusive_sums(const Node& node) {
  CumSum op = *node.as<CumSum>();
  op.exclusive = false;
  const Value x = node.input(0);
  const Value padded = pad_axis(x, op.axis, op.reverse ? 0 : 1, op.reverse ? 1 : 0);
  const Value shifted =
      op.reverse ? slice(padded, op.axis, 1, padded.dim(op.axis)) : slice(padded, op.axis, 0, -1);
  return {node.builder().add(op, shifted)};
}

Values gather_along_first_axis(const Node& node) {
  const Gather& op = *node.as<Gather>();
  const Value indices = node.input(1);
  const Value taken = node.builder().add(Gather{.axis = 0, .wraps = op.wraps},
                                         move_axis(node.input(0), op.axis, 0), indices);
  const int64_t count = indices.rank();
  return {transpose(taken, chain(iota(count, count + op.axis), iota(0, count),
                                 iota(count + op.axis, taken.rank())))};
}

Values scatter_along_rows(const Node& node) {
  const ScatterNd& op = *node.as<ScatterNd>();
  const Value x = node.input(0);
  const Value rows = node.input(1);
  if (x.rank() != 2 || rows.rank() != 2 || rows.dim(1) != 1) return scatter_of_rows(node);
  const Value updates = node.input(2);
  return {node.builder().add(ScatterElements{0, op.mode, op.wraps}, x,
                             expand(rows, updates.shape()), updates)};
}

Values update_by_scatter(const Node& node) {
  const Value x = node.input(0);
  const Value update = node.input(1);
  Ints partial = iota(0, x.rank());
  std::erase_if(partial, [&](int64_t axis) { return x.dim(axis) == update.dim(axis); });
  if (partial.size() != 1) return node.op.decompose(node);
  Builder& b = node.builder();
  const int64_t axis = partial.front();
  const Value start = take(node.input(2), 0, axis);
  const Value positions = along(arange(b, update.dim(axis), start.dtype()) + start, axis, x.rank());
  return {b.add(ScatterElements{.axis = axis, .wraps = false}, x, expand(positions, update.shape()),
                update)};
}

Values with_clamped_bounds(const Node& node) {
  const auto clamped = [](Value bounds) { return clip(bounds, INT32_MIN, INT32_MAX); };
  return {
      node.builder().add(node.op, node.input(0), clamped(node.input(1)), clamped(node.input(2)))};
}

Values blind_zeroed_afterwards(const Node& node) {
  Attention op = *node.as<Attention>();
  op.zeroes_blind = false;
  const auto attend = [&](Value mask) {
    return node.builder().add(op, node.input(0), node.input(1), node.input(2), mask);
  };
  const Value mask = node.input(3);
  if (!mask) return {attend({})};
  const bool is_bool = mask.dtype() == DType::kBool;
  const Value best = reduce_max(with_rank(mask, 1), {-1}, kKeepDims);
  const Value sees = is_bool ? best : greater(best, -INFINITY);
  const Value result = attend(is_bool ? mask | ~sees : select(sees, mask, 0));
  return {result * cast(sees, result.dtype())};
}

Values as_batch_of_one(const Node& node) {
  Values inputs = node.inputs;
  for (const size_t i : {0, 1, 2}) inputs[i] = with_rank(inputs[i], 4);
  return {squeeze(node.builder().add_node(node.op, inputs).front(), {0})};
}

Values rows_picked_beforehand(const Node& node) {
  const Value cosines = gather_in_range(node.input(1), node.input(3), 0);
  const Value sines = gather_in_range(node.input(2), node.input(3), 0);
  return {node.builder().add(node.op, node.input(0), cosines, sines)};
}

Values branch_as_selection(const Node& node) {
  const auto outside = [&](Value result) {
    return result.constant() != nullptr ? node.builder().constant(*result.constant()) : result;
  };
  Values results;
  for (size_t i = 0; i < node.results.size(); ++i) {
    const Value if_true = outside(node.regions[0].results[i]);
    const Value if_false = outside(node.regions[1].results[i]);
    if (if_true.type() == if_false.type()) {
      results.push_back(select(node.input(0), if_true, if_false));
      continue;
    }
    // Of two shapes, one is cut out of both laid end to end.
    const Value shape = select(node.input(0), shape_of(if_true), shape_of(if_false));
    const Value first = sizes(node.builder(), {if_true.size()});
    const Value both = concat({flatten(if_true), flatten(if_false)}, 0);
    const Value chosen = node.builder().add(Slice{{0}, {1}}, both, select(node.input(0), 0, first),
                                            select(node.input(0), first, shape_of(both)));
    results.push_back(node.builder().add(Reshape{}, chosen, shape));
  }
  return results;
}

}  // namespace pippin::coreai
