#include "ops/formulas.h"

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

/// Combines each element with all before it. Each step doubles the length of the combined runs.
Value running(Value x, int64_t axis, Value (*combine)(Value, Value)) {
  Builder& b = x.builder();
  const Dim& size = x.dim(axis);
  const auto step = [&](Value runs, Value length) {
    const Value earlier = arange(b, size) - length;
    const Value joined = combine(gather_in_range(runs, maximum(earlier, 0), axis), runs);
    return select(along(greater_equal(earlier, 0), axis, x.rank()), joined, runs);
  };
  if (size.highest() < Dim::kUnbounded) {
    Value runs = x;
    for (int64_t length = 1; length < size.highest(); length *= 2)
      runs = step(runs, size_value(b, length));
    return runs;
  }
  const auto goes_on = [&](const Values& now) { return less(now[1], size_value(b, size)); };
  const auto advance = [&](const Values& now) { return Values{step(now[0], now[1]), now[1] * 2}; };
  return while_loop({x, size_value(b, 1)}, goes_on, advance).front();
}

Value log_add_exp(Value x, Value y) {
  const Value gap = select(equal(x, y), 0, abs(x - y));  // Equal infinities would give NaN.
  return maximum(x, y) + Log1p{}.decompose(exp(-gap));
}

/// [boxes, count] positions from `first` to `last`, in pixels of an axis of `size`.
Value spread_between(Value first, Value last, const Dim& size, int64_t count) {
  Builder& b = first.builder();
  const Value span = size_value(b, size - 1, first.dtype());
  if (count == 1) return (first + last) * 0.5 * span;
  return first * span + arange(b, count, first.dtype()) * ((last - first) * span / (count - 1));
}

}  // namespace

Value widened(Value x) {
  return is_float(x.dtype()) && bit_width(x.dtype()) < 32 ? cast(x, DType::kFloat32) : x;
}

Type Log1p::infer(Value x) const {
  require_float(x);
  return x.type();
}

// The factor undoes the rounding of 1 + x.
Value Log1p::decompose(Value x) const {
  const Value wide = widened(x);
  const Value sum = 1 + wide;
  const Value factor = select(less(wide, 1), wide / (sum - 1), 1);
  return cast(select(equal(sum, 1), wide, log(sum) * factor), x.dtype());
}

bool needs_fp64_input(const Node& node) {
  if (node.as<Log1p>() == nullptr || node.output().dtype() != DType::kFloat64) return false;
  Value x = node.input(0);
  while (x.producer() != nullptr && x.producer()->op.has(kKeepsOrder)) x = x.operand(0);
  return x.producer() == nullptr;
}

Value expm1(Value x) {
  const Value wide = widened(x);
  const Value half = tanh(wide / 2);
  return cast(select(less(abs(wide), 1), 2 * half / (1 - half), exp(wide) - 1), x.dtype());
}

Value running_product(Value x, int64_t axis, bool exclusive, bool backward) {
  const Ints reversed = backward ? Ints{axis} : Ints{};
  Value factors = reverse(widened(x), reversed);
  if (exclusive) {
    const Value one = x.builder().scalar(1, factors.dtype());
    factors = slice(pad_axis(factors, axis, 1, 0, one), axis, 0, -1);
  }
  const Value products = running(factors, axis, [](Value u, Value v) { return u * v; });
  return cast(reverse(products, reversed), x.dtype());
}

Value running_log_sum_exp(Value x, int64_t axis) {
  require_float(x);
  return cast(running(widened(x), axis, log_add_exp), x.dtype());
}

// Gauss-Jordan elimination with partial pivoting, on each matrix beside the identity.
Value inverse(Value x) {
  constexpr int64_t kLargest = 256;
  require_float(x);
  require(x.rank() >= 2 && may_equal(x.dim(-1), x.dim(-2)), "expects square matrices, got {}",
          x.type());
  Builder& b = x.builder();
  const int64_t size = x.dim(-1).value();
  refuse_unless(size <= kLargest, "matrices above {0} by {0} are not supported", kLargest);
  const Value matrices = merge_axes(widened(x), 0, x.rank() - 2);
  const Value rows = arange(b, size);
  const Value identity = cast(equal(unsqueeze(rows, {1}), rows), matrices.dtype());
  Value both = concat({matrices, expand(identity, matrices.shape())}, 2);
  for (const int64_t i : iota(0, size)) {
    const Value best = arg_max(abs(slice(take(both, 2, i), 1, i, size)), 1, kKeepDims) + i;
    const Value order = select(equal(rows, i), best, select(equal(rows, best), i, rows));
    both = b.add(Gather{1, 1, false}, both, order);
    const Value column = slice(both, 2, i, i + 1);
    const Value pivot_row = slice(both, 1, i, i + 1) / slice(column, 1, i, i + 1);
    both = select(unsqueeze(equal(rows, i), {1}), pivot_row, both - column * pivot_row);
  }
  return cast(reshape(slice(both, 2, size, 2 * size), x.shape()), x.dtype());
}

Value crop_and_resize(Value pictures, Value boxes, Value owners, const Ints& size,
                      Resize::Mode mode, double outside) {
  require_rank(pictures, 4, "pictures");
  require_shape(boxes, {owners.dim(0), 4}, "boxes");
  require(size.size() == 2 && size[0] > 0 && size[1] > 0, "{} is no size for a crop", size);
  Builder& b = pictures.builder();
  const Values corners = split_evenly(boxes, 1, 4);
  const Value y = unsqueeze(spread_between(corners[0], corners[2], pictures.dim(1), size[0]), {2});
  const Value x = unsqueeze(spread_between(corners[1], corners[3], pictures.dim(2), size[1]), {1});
  const Value last_row = size_value(b, pictures.dim(1) - 1, y.dtype());
  const Value last_column = size_value(b, pictures.dim(2) - 1, y.dtype());

  const Value pixels = merge_axes(cast(pictures, boxes.dtype()), 0, 3);
  const Value first_row = along(cast(owners, DType::kInt64), 0, 3) * size_value(b, pictures.dim(1));
  const auto at = [&](Value row, Value column) {
    const auto index = [](Value position, Value last) {
      return cast(minimum(maximum(position, 0), last), DType::kInt64);
    };
    const Value start = (first_row + index(row, last_row)) * size_value(b, pictures.dim(2));
    return gather_in_range(pixels, start + index(column, last_column), 0);
  };
  const auto blend = [](Value low, Value high, Value position) {
    return low + (high - low) * unsqueeze(position - floor(position), {3});
  };
  const auto along_row = [&](Value row) { return blend(at(row, floor(x)), at(row, ceil(x)), x); };
  const Value sampled = mode == Resize::Mode::kNearest
                            ? at(floor(y + 0.5), floor(x + 0.5))
                            : blend(along_row(floor(y)), along_row(ceil(y)), y);
  const auto within = [](Value position, Value last) {
    return greater_equal(position, 0) & less_equal(position, last);
  };
  return select(unsqueeze(within(y, last_row) & within(x, last_column), {3}), sampled, outside);
}

}  // namespace pippin
