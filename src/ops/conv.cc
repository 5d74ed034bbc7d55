#include "ops/conv.h"

#include <cmath>

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/ranges.h"
#include "ops/shape.h"

namespace pippin {
namespace {

constexpr int64_t kLargestSpelledWindow = 4096;

Dim extent(const Dim& kernel, int64_t dilation) { return (kernel - 1) * dilation + 1; }

void require_window(Value x, const Dims& kernel, const Ints& strides, const Ints& dilations,
                    const Ints& pads) {
  const size_t spatial = kernel.size();
  require(spatial > 0 && x.rank() == std::ssize(kernel) + 2, "a kernel {} does not suit {}", kernel,
          x.type());
  require(strides.size() == spatial && dilations.size() == spatial && pads.size() == 2 * spatial,
          "strides {}, dilations {} and pads {} do not suit {}", strides, dilations, pads,
          x.type());
  for (size_t i = 0; i < spatial; ++i) {
    require(strides[i] > 0 && dilations[i] > 0 && kernel[i].highest() > 0,
            "kernel {}, strides {} and dilations {} must be positive", kernel, strides, dilations);
  }
}

Dims window_counts(Value x, const Dims& kernel, const Ints& strides, const Ints& dilations,
                   const Ints& pads) {
  require_window(x, kernel, strides, dilations, pads);
  require(sorted(pads).front() >= 0, "pads {} are negative", pads);
  Dims counts;
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    const Dim padded = x.dim(i + 2) + pads[i] + pads[kernel.size() + i];
    const Dim spare = padded - extent(kernel[i], dilations[i]);
    require(spare.highest() >= 0, "a kernel {} does not fit in {}", kernel, x.type());
    counts.push_back(floor_div(spare, strides[i]) + 1);
  }
  return counts;
}

void require_filter(Value x, Value weight, Value bias, int64_t groups) {
  require_number(x);
  require_same_dtype(x, weight);
  require_same_dtype(x, bias);
  require_rank(weight, x.rank(), "weights");
  require(groups > 0 && may_equal(floor_div(weight.dim(0), groups) * groups, weight.dim(0)),
          "weights {} do not divide into {} groups", weight.type(), groups);
}

Value lowest_like(Value x) {
  return x.builder().scalar(is_float(x.dtype()) ? -INFINITY : lowest_value(x.dtype()), x.dtype());
}

/// Ones in the shape of one channel of x.
Value plane_of_ones(Value x) {
  return full(x.builder(), chain({1, 1}, sublist(x.shape(), 2)), 1, x.dtype());
}

/// What each position of a window meets as it moves along one axis.
Values views_along(Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation) {
  refuse_unless(size <= kLargestSpelledWindow, "a window of {} is too large", size);
  Values views;
  for (int64_t index = 0; index < size; ++index) {
    const Dim beyond = Dim(size - 1 - index) * dilation;
    const Dim end = beyond == 0 ? x.dim(axis) : 0 - beyond;
    views.push_back(slice(x, axis, Dim(index) * dilation, end, stride));
  }
  return views;
}

/// The extra trailing pads that turn a floor into a ceiling, at any size.
Dims ceil_pads(const Pool& op, const Dims& pads, Value x) {
  const size_t spatial = op.kernel.size();
  Dims extra(2 * spatial);
  for (size_t i = 0; i < spatial; ++i) {
    const Dim window = extent(op.kernel[i], op.dilations[i]);
    const Dim most = max(0, min(op.strides[i] - 1, window - 1 - pads[spatial + i]));
    const Dim spare = x.shape()[i + 2] + pads[i] + pads[spatial + i] - window;
    const Dim needed = max(0, floor_div(spare + most, op.strides[i]) * op.strides[i] - spare);
    extra[spatial + i] = needed.is_static() ? needed : most;
  }
  return extra;
}

}  // namespace

Facts Pool::facts() {
  return {.axes = AxisMap::fixed(), .scaling = Scaling::kCommutes, .range = average_range};
}

Facts Conv::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(),
          .work = {chain(node.output().shape(), sublist(node.input(1).shape(), 1))},
          .weights = 1,
          .affine = AffineTail{1, 1, 2},
          .scaling = Scaling::kProduct};
}

Type Conv::infer(Value x, Value weight, Value bias) const {
  require_filter(x, weight, bias, groups);
  require(may_equal(x.dim(1), weight.dim(1) * groups),
          "weights {} in {} groups do not suit the channels of {}", weight.type(), groups,
          x.type());
  require_shape(bias, {weight.dim(0)}, "a bias");
  const Dims counts = window_counts(x, sublist(weight.shape(), 2), strides, dilations, pads);
  return {x.dtype(), chain({x.dim(0), weight.dim(0)}, counts)};
}

Value Conv::decompose(Value x, Value weight, Value bias) const {
  if (bias) return x.builder().add(*this, x, weight) + along(bias, 1, x.rank());
  const Ints kernel = to_ints(sublist(weight.shape(), 2));
  const Values views = window_views(pad_spatial(x, to_dims(pads)), kernel, strides, dilations);
  const Dim depth = weight.dim(1) * element_count(kernel);
  const Dim indices = product(sublist(views[0].shape(), 2));
  Values flat_views;
  for (const Value view : views) flat_views.push_back(merge_axes(view, 2, x.rank()));
  const Value columns = reshape(stack(flat_views, 2), {x.dim(0), groups, depth, indices});
  const Value filters = reshape(weight, {groups, floor_div(weight.dim(0), groups), depth});
  return reshape(matmul(filters, columns), infer(x, weight, {}).shape());
}

Facts ConvTranspose::facts(const Node& node) const {
  return {.axes = AxisMap::fixed(),
          .work = {chain(node.input(0).shape(), sublist(node.input(1).shape(), 1))},
          .weights = 1,
          .affine = AffineTail{1, 1, 2},
          .scaling = Scaling::kProduct};
}

Type ConvTranspose::infer(Value x, Value weight, Value bias) const {
  require_filter(x, weight, bias, groups);
  require(may_equal(x.dim(1), weight.dim(0)), "weights {} do not suit the channels of {}",
          weight.type(), x.type());
  const Dims kernel = sublist(weight.shape(), 2);
  require_window(x, kernel, strides, dilations, pads);
  Dims shape{x.dim(0), weight.dim(1) * groups};
  require_shape(bias, {shape[1]}, "a bias");
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    const Dim whole = (x.dim(i + 2) - 1) * strides[i] + extent(kernel[i], dilations[i]);
    shape.push_back(whole - pads[i] - pads[kernel.size() + i]);
  }
  return {x.dtype(), shape};
}

Value ConvTranspose::decompose(Value x, Value weight, Value bias) const {
  Builder& b = x.builder();
  const int64_t spatial = std::ssize(strides);
  if (!all_equal(pads, 0)) {
    const bool extends = sorted(pads).front() < 0;
    const ConvTranspose whole{strides, dilations, Ints(pads.size()), groups};
    Value y = b.add(whole, x, weight, extends ? Value() : bias);
    Dims extension;
    for (const int64_t amount : pads) extension.push_back(max(0 - Dim(amount), 0));
    y = pad_spatial(y, extension);
    for (int64_t i = 0; i < spatial; ++i) {
      const Dim end = pads[spatial + i] > 0 ? -pads[spatial + i] : y.dim(i + 2);
      y = slice(y, i + 2, max(pads[i], 0), end);
    }
    return extends ? add_if_given(y, along(bias, 1, x.rank())) : y;
  }
  Dims margins(2 * spatial);
  for (int64_t i = 0; i < spatial; ++i) {
    margins[i] = margins[spatial + i] = extent(weight.dim(i + 2), dilations[i]) - 1;
    if (strides[i] == 1) continue;
    const Value spread = pad_axis(unsqueeze(x, {i + 3}), i + 3, 0, strides[i] - 1);
    x = slice(merge_axes(spread, i + 2, i + 4), i + 2, 0, 1 - strides[i]);
  }
  const Value grouped = split_axis(weight, 0, {groups, floor_div(weight.dim(0), groups)});
  const Value flipped = reverse(merge_axes(swap_axes(grouped, 1, 2), 0, 2), iota(2, x.rank()));
  return conv({Ints(spatial, 1), dilations, {}, groups}, margins, x, flipped, bias);
}

Type Pool::infer(Value x) const {
  require_number(x);
  const Dims counts = window_counts(x, to_dims(kernel), strides, dilations, pads);
  return {x.dtype(), chain({x.dim(0), x.dim(1)}, counts)};
}

Value Pool::decompose(Value x) const {
  const auto combine = [&](Binary::Kind how, Value data, Value fill) {
    Value result = pad_spatial(data, to_dims(pads), fill);
    for (int64_t i = 0; i < std::ssize(kernel); ++i) {  // Sums and maxima are separable.
      const Values views = views_along(result, i + 2, kernel[i], strides[i], dilations[i]);
      result = views.front();
      for (const Value view : sublist(views, 1)) result = binary(how, result, view);
    }
    return result;
  };
  if (kind == Kind::kMax) return combine(Binary::Kind::kMax, x, lowest_like(x));
  const Value sums = combine(Binary::Kind::kAdd, x, {});
  if (count_pads || all_equal(pads, 0)) return sums / element_count(kernel);
  return sums / combine(Binary::Kind::kAdd, plane_of_ones(x), {});
}

Dims same_pads(Value x, const Ints& kernel, const Ints& strides, const Ints& dilations,
               SamePadding side) {
  require_window(x, to_dims(kernel), strides, dilations, Ints(2 * kernel.size()));
  Dims smaller;
  Dims larger;
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    const Dim last_start = (ceil_div(x.dim(i + 2), strides[i]) - 1) * strides[i];
    const Dim total =
        kernel[i] == 1 ? 0 : max(0, last_start + extent(kernel[i], dilations[i]) - x.dim(i + 2));
    smaller.push_back(floor_div(total, 2));
    larger.push_back(total - smaller.back());
  }
  return side == SamePadding::kMoreAfter ? chain(smaller, larger) : chain(larger, smaller);
}

Value pad_spatial(Value x, const Dims& pads, Value fill) {
  const int64_t spatial = std::ssize(pads) / 2;
  return pad(x, chain({0, 0}, sublist(pads, 0, spatial)), chain({0, 0}, sublist(pads, spatial)),
             Pad::Mode::kConstant, fill);
}

Value conv(Conv op, const Dims& pads, Value x, Value weight, Value bias) {
  op.pads = is_static(pads) ? to_ints(pads) : Ints(pads.size());
  return x.builder().add(op, is_static(pads) ? x : pad_spatial(x, pads), weight, bias);
}

Value pool(Pool op, const Dims& pads, Value x, bool ceil_mode) {
  Builder& b = x.builder();
  require_window(x, to_dims(op.kernel), op.strides, op.dilations, Ints(pads.size()));
  const Dims extra = ceil_mode ? ceil_pads(op, pads, x) : Dims(pads.size());
  const bool averages = op.kind == Pool::Kind::kAverage;
  if (averages && op.count_pads && !all_equal(extra, 0)) {
    op.count_pads = false;  // The pads count, but what a window overhangs beyond them does not.
    return pool(op, extra, pad_spatial(x, pads));
  }
  Dims total = pads;
  for (size_t i = 0; i < total.size(); ++i) total[i] = total[i] + extra[i];
  op.pads = is_static(total) ? to_ints(total) : Ints(total.size());
  if (is_static(total)) return b.add(op, x);
  if (!averages) return b.add(op, pad_spatial(x, total, lowest_like(x)));
  const Value mean = b.add(op, pad_spatial(x, total));
  return op.count_pads ? mean : mean / b.add(op, pad_spatial(plane_of_ones(x), total));
}

Values window_views(Value x, const Ints& kernel, const Ints& strides, const Ints& dilations) {
  refuse_unless(element_count(kernel) <= kLargestSpelledWindow, "a window {} is too large", kernel);
  Values views{x};
  for (int64_t i = 0; i < std::ssize(kernel); ++i) {
    Values finer;
    for (const Value view : views) {
      std::ranges::copy(views_along(view, i + 2, kernel[i], strides[i], dilations[i]),
                        std::back_inserter(finer));
    }
    views = finer;
  }
  return views;
}

}  // namespace pippin
