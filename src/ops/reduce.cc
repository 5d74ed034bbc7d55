#include "ops/reduce.h"

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/ranges.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

Dims reduced_shape(Value x, const Ints& axes, bool keep_dims) {
  require_axes(axes, x.rank());
  if (!keep_dims) return pick(x.shape(), other_axes(axes, x.rank()));
  Dims shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return shape;
}

}  // namespace

Facts Reduce::facts(const Node& node) const {
  const bool adds = kind == Kind::kSum || kind == Kind::kMean;
  const bool commutes = adds || kind == Kind::kL1 || kind == Kind::kL2;
  return {.axes = {1, axes, /*reduces=*/true, !keep_dims},
          .picks = kind == Kind::kMin || kind == Kind::kMax,
          .hazards = {.sums_squares = adds ? is_square(node.input(0)) : kind == Kind::kSumSquare},
          .scaling = commutes ? Scaling::kCommutes : Scaling::kUnknown,
          .range = reduction_range};
}

Facts ArgReduce::facts(const Node& /*node*/) const {
  return {.axes = {1, {axis}, /*reduces=*/true, !keep_dims}, .range = index_range};
}

Facts CumSum::facts(const Node& /*node*/) const {
  return {.axes = AxisMap::along({axis}), .range = running_sum_range};
}

void Reduce::work_along(const Ints& moved) { axes = sorted(moved); }

Type Reduce::infer(Value x) const {
  if (x.dtype() != DType::kBool || (kind != Kind::kMin && kind != Kind::kMax)) require_number(x);
  require(!axes.empty() && axes == sorted(axes), "axes {} are empty or not sorted", axes);
  return x.type().with_shape(reduced_shape(x, axes, keep_dims));
}

Value Reduce::decompose(Value x) const {
  // So many ones would overflow fp16, though their mean and their logarithm do not.
  const bool is_too_long =
      x.dtype() == DType::kFloat16 && (kind == Kind::kMean || kind == Kind::kLogSumExp) &&
      static_cast<double>(product(pick(x.shape(), axes)).highest()) > highest_value(x.dtype());
  if (is_too_long || (!is_float(x.dtype()) && (kind == Kind::kL2 || kind == Kind::kLogSumExp))) {
    return cast(reduce(kind, cast(x, DType::kFloat32), axes, keep_dims), x.dtype());
  }
  switch (kind) {
    case Kind::kMean:
      return reduce_sum(x, axes, keep_dims) /
             size_value(x.builder(), product(pick(x.shape(), axes)), x.dtype());
    case Kind::kL1: return reduce_sum(abs(x), axes, keep_dims);
    case Kind::kL2: return sqrt(reduce(Kind::kSumSquare, x, axes, keep_dims));
    case Kind::kSumSquare: return reduce_sum(square(x), axes, keep_dims);
    case Kind::kLogSumExp: {
      const Value largest = reduce_max(x, axes, kKeepDims);
      const double bound = highest_value(x.dtype());
      const Value shift = clip(largest, -bound, bound);  // An infinity less itself is NaN.
      const Value result = log(reduce_sum(exp(x - shift), axes, kKeepDims)) + shift;
      return keep_dims ? result : squeeze(result, axes);
    }
    default: return {};
  }
}

Contents Reduce::contents(Value x) const {
  if (x.rank() != 1 || x.data().contents.empty() || kind > Kind::kMax) return {};
  std::optional<Dim> result;
  for (const std::optional<Dim>& element : x.contents()) {
    if (!element) return {};
    if (!result) {
      result = element;
    } else if (kind == Kind::kSum || kind == Kind::kProd) {
      result = kind == Kind::kSum ? *result + *element : *result * *element;
    } else {
      result = kind == Kind::kMin ? min(*result, *element) : max(*result, *element);
    }
  }
  return {result};
}

Type ArgReduce::infer(Value x) const {
  require(x.dtype() != DType::kString, "expects numbers, got {}", x.type());
  const Dims shape = reduced_shape(x, {axis}, keep_dims);
  require(x.dim(axis) != 0 || product(shape) == 0, "axis {} of {} is empty", axis, x.type());
  return {dtype, shape};
}

Type CumSum::infer(Value x) const {
  require_number(x);
  require_axis(axis, x.rank());
  return x.type();
}

Value reduce(Reduce::Kind kind, Value x, const Ints& axes, bool keep_dims) {
  if (!axes.empty()) {
    return x.builder().add(Reduce{kind, sorted(resolve_axes(axes, x.rank())), keep_dims}, x);
  }
  if (kind == Reduce::Kind::kL1 || kind == Reduce::Kind::kL2) return abs(x);
  return kind == Reduce::Kind::kSumSquare ? square(x) : x;
}

Value arg_reduce(ArgReduce::Kind kind, Value x, int64_t axis, bool keep_dims) {
  return x.builder().add(ArgReduce{kind, resolve_axis(axis, x.rank()), keep_dims}, x);
}

}  // namespace pippin
