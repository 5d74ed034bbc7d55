// Gathers, scatters, sorts and reductions. Core AI's indices count from the end where negative.
#include "ops/index.h"

#include "base/lists.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/remedies.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreai {
namespace {

using enum DType;

/// On iOS 27.0, a maximum, an argmax and a top-k in fp16 are reported to give wrong numbers.
constexpr DTypeSet kSortable = kSigned | kUnsigned | DTypeSet{kFloat32, kFloat64};

Legality check(const Gather& op, const Node& /*n*/) {
  if (op.batch_dims != 0) return Objection{"Core AI's gathers have no batch axes"};
  if (op.axis != 0)
    return Objection{"Core AI gathers along the first axes", gather_along_first_axis};
  return {};
}

/// Each index as a list of one coordinate.
Val as_coordinates(Emitter& e, Value indices) {
  const TensorType result(kInt32, chain(type_of(indices).shape, {1}));
  if (indices.constant() != nullptr)
    return e.constant(Code::saturated(indices.constant()->load(), kInt32).reshaped(result.shape));
  // Apple's tools cancel a squeeze against the expansion that undoes it.
  const auto* squeezed = indices.produced_by<Squeeze>();
  if (squeezed != nullptr && squeezed->axes == Ints{indices.rank()})
    return e.whole(indices.operand(0), kInt32);
  return e.primitive("expand_dims", {e.whole(indices, kInt32), e.i32({indices.rank()})}, result);
}

Vals write(Emitter& e, const Gather& /*op*/, const Node& n) {
  return {e.primitive("gather_nd", {e[n.input(0)], as_coordinates(e, n.input(1))},
                      type_of(n.output()))};
}

Legality check(const GatherNd& op, const Node& /*n*/) {
  return op.batch_dims == 0 ? Legality() : Objection{"Core AI's gathers have no batch axes"};
}

Vals write(Emitter& e, const GatherNd& /*op*/, const Node& n) {
  return {
      e.primitive("gather_nd", {e[n.input(0)], e.whole(n.input(1), kInt32)}, type_of(n.output()))};
}

Legality check_other_sizes(const Node& n, int64_t axis) {
  const Ints others = other_axes({axis}, n.input(0).rank());
  if (pick(n.input(0).shape(), others) == pick(n.input(1).shape(), others)) return {};
  return Objection{"Core AI needs indices with the other sizes of the data"};
}

Legality check(const GatherElements& op, const Node& n) { return check_other_sizes(n, op.axis); }

Vals write(Emitter& e, const GatherElements& op, const Node& n) {
  const Vals operands{e[n.input(0)], e.whole(n.input(1), kInt32), e.axis(op.axis)};
  return {e.primitive("gather_along_axis", operands, type_of(n.output()))};
}

/// With one more update, which goes to a spare position that is then cut off.
Values with_spare_update(const Node& n) {
  Builder& b = n.builder();
  ScatterElements op = *n.as<ScatterElements>();
  const auto with_one_more = [&](Value x, Value filler) {
    Dims row = x.shape();
    row[op.axis] = 1;
    return concat({x, expand(cast(filler, x.dtype()), row)}, op.axis);
  };
  const Dim& size = n.input(0).dim(op.axis);
  const Value spare = size_value(b, size, n.input(1).dtype());
  const Value positions = op.wraps ? wrap_negative(n.input(1), spare) : n.input(1);
  const Value zero = b.scalar(0, n.output().dtype());
  op.wraps = false;
  const Value longer = b.add(op, with_one_more(n.input(0), zero), with_one_more(positions, spare),
                             with_one_more(n.input(2), zero));
  return {slice(longer, op.axis, 0, size)};
}

Legality check(const ScatterElements& op, const Node& n) {
  if (n.input(1).dim(op.axis).lowest() == 0)
    return Objection{"Apple's runtime crashes on a scatter of nothing", with_spare_update};
  if (Legality verdict = check_other_sizes(n, op.axis)) return verdict;
  const DType dtype = n.input(0).dtype();
  if (op.mode == ScatterMode::kAdd)
    return check_dtype("a scatter that adds", dtype, kFloats | kSigned);
  if (op.mode != ScatterMode::kMul) return {};
  return check_dtype("a scatter that multiplies", dtype, kFloats | DTypeSet{kInt64});
}

Vals write(Emitter& e, const ScatterElements& op, const Node& n) {
  constexpr std::array kModes{UpdateMode::kReplace, UpdateMode::kAdd, UpdateMode::kMul,
                              UpdateMode::kMin, UpdateMode::kMax};
  const Vals operands{e[n.input(0)], e.whole(n.input(1), kInt32), e[n.input(2)], e.axis(op.axis)};
  const Ref mode =
      e.program().mode(AttributeCode::kScatterMode, kModes[static_cast<size_t>(op.mode)]);
  return {e.primitive("scatter_along_axis", operands, operands[0]->tensor, mode)};
}

/// With one more update, which goes to a spare row that is then cut off.
Values with_spare_row(const Node& n) {
  Builder& b = n.builder();
  const Value x = n.input(0);
  const Value rows = n.input(1);
  if (may_wrap(n) || x.rank() != 2 || rows.rank() != 2 || rows.dim(1) != 1)
    return scatter_of_rows(n);
  const Value spare = reshape(size_value(b, x.dim(0), rows.dtype()), {1, 1});
  const Value zeros = full(b, {1, x.dim(1)}, 0, x.dtype());
  const Value longer =
      b.add(n.op, concat({x, zeros}, 0), concat({rows, spare}, 0), concat({n.input(2), zeros}, 0));
  return {slice(longer, 0, 0, x.dim(0))};
}

Legality check(const ScatterNd& op, const Node& n) {
  if (n.input(1).size() == 0) return Objection{"there is nothing to scatter", without_empty_inputs};
  if (n.input(1).size().lowest() == 0)
    return Objection{"Apple's runtime crashes on a scatter of nothing", with_spare_row};
  if (op.mode == ScatterMode::kReplace) return {};
  return Objection{"Core AI's scatter_nd only replaces", scatter_along_rows};
}

Vals write(Emitter& e, const ScatterNd& /*op*/, const Node& n) {
  const Vals operands{e[n.input(0)], e.whole(n.input(1), kInt32), e[n.input(2)]};
  const TensorType scalar = operands[0]->tensor.with_shape({});
  return {e.with_region("primitive.scatter_nd_v1", operands, operands[0]->tensor, {scalar, scalar},
                        [](Code& /*region*/, const Vals& in) { return Vals{in[1]}; })};
}

Legality check(const TopK& op, const Node& n) {
  if (n.output().dim(op.axis) == n.input(0).dim(op.axis)) return {};
  return Objection{"Core AI sorts only whole axes", sort_then_slice};
}

Vals write(Emitter& e, const TopK& op, const Node& n) {
  const Val x = e[n.input(0)];
  const Val axis = e.axis(op.axis);
  const Val order = e.primitive("argsort", {x, axis, e.flag(op.largest), /*stable=*/e.flag(true)},
                                x->tensor.with_dtype(kInt32));
  return {e.primitive("gather_along_axis", {x, order, axis}, x->tensor), e.cast(order, op.dtype)};
}

Vals write(Emitter& e, const NonZero& op, const Node& n) {
  const TensorType result = type_of(n.output()).with_dtype(kInt32);
  return {e.cast(e.primitive("non_zero", {e[n.input(0)]}, result), op.dtype)};
}

Ints reduced_axes(const Reduce& op) { return op.axes; }
Ints reduced_axes(const ArgReduce& op) { return {op.axis}; }

template <class Reducer>
Legality check_kept_axes(const Reducer& op) {
  if (op.keep_dims) return {};
  return Objection{"Core AI's reductions keep their axes", [op](const Node& n) {
                     Reducer keeping = op;
                     keeping.keep_dims = true;
                     const Value kept = n.builder().add(keeping, n.input(0));
                     return Values{squeeze(kept, reduced_axes(op))};
                   }};
}

Legality check(const Reduce& op, const Node& n) {
  if (n.input(0).size() == 0) return Objection{"there is nothing to reduce", without_empty_inputs};
  if (op.kind == Reduce::Kind::kSum || op.kind == Reduce::Kind::kProd) {
    constexpr DTypeSet kAccumulated = kFloats | DTypeSet{kInt32, kInt64, kUInt64};
    if (Legality verdict = check_dtype("a sum or a product", n.input(0).dtype(), kAccumulated))
      return verdict;
  }
  if (op.kind == Reduce::Kind::kMax && n.input(0).dtype() == kFloat16)
    return check_dtype("a maximum", kFloat16, kSortable);
  const bool is_real_mean = op.kind == Reduce::Kind::kMean && is_float(n.input(0).dtype());
  if (op.kind <= Reduce::Kind::kMax || is_real_mean) return check_kept_axes(op);
  return Objection{"Core AI lacks this reduction"};
}

Reduction reduction_for(Reduce::Kind kind, DType dtype) {
  switch (kind) {
    case Reduce::Kind::kSum: return Reduction::kSum;
    case Reduce::Kind::kProd: return Reduction::kProduct;
    case Reduce::Kind::kMin: return dtype == kBool ? Reduction::kAll : Reduction::kMin;
    default: return dtype == kBool ? Reduction::kAny : Reduction::kMax;
  }
}

Vals write(Emitter& e, const Reduce& op, const Node& n) {
  const Val x = e[n.input(0)];
  if (op.kind == Reduce::Kind::kMean) return {mean(e, x, op.axes)};
  return {reduce(e, reduction_for(op.kind, x->tensor.dtype()), x, op.axes)};
}

Legality check(const ArgReduce& op, const Node& /*n*/) {
  if (op.kind == ArgReduce::Kind::kMax) return check_kept_axes(op);
  return Objection{"Core AI has no argmin", as_arg_max};
}

Vals write(Emitter& e, const ArgReduce& op, const Node& n) {
  return {e.cast(argmax(e, e[n.input(0)], op.axis), op.dtype)};
}

Legality check(const CumSum& op, const Node& /*n*/) {
  return op.exclusive ? Objection{"Core AI's scan is inclusive", as_inclusive_sums} : Legality();
}

Vals write(Emitter& e, const CumSum& op, const Node& n) {
  const Vals operands{e[n.input(0)], e.scalar(static_cast<double>(op.axis), kUInt32),
                      e.flag(op.reverse)};
  return {e.primitive("scan", operands, operands[0]->tensor,
                      e.program().mode(AttributeCode::kScanMode, ScanMode::kSum))};
}

constexpr std::array kIndexTable{
    lowering<Gather, write, check>(kPlain),
    lowering<GatherNd, write, check>(kPlain),
    lowering<GatherElements, write, check>(kPlain),
    lowering<ScatterElements, write, check>(kPlain),
    lowering<ScatterNd, write, check>(kPlain),
    lowering<TopK, write, check>(kSortable),
    lowering<NonZero, write>(kPlain),
    lowering<Reduce, write, check>(kPlain),
    lowering<ArgReduce, write, check>(kSortable),
    lowering<CumSum, write, check>(kFloats | kSigned),
};

}  // namespace

std::span<const Lowering> index_lowerings() { return kIndexTable; }

}  // namespace pippin::coreai
