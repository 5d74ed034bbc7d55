#include "ops/image.h"

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

using Mode = Resize::Mode;
constexpr DType kReal = DType::kFloat32;
constexpr DType kIndex = DType::kInt64;

/// How many pixels to each side a filter reaches.
int64_t reach(Mode mode) { return mode == Mode::kCubic ? 2 : 1; }

/// The weight of a pixel at this distance from the sample.
Value filter(Mode mode, Value offset, double a) {
  const Value d = abs(offset);
  if (mode == Mode::kLinear) return relu(1 - d);
  const Value near = ((a + 2) * d - (a + 3)) * d * d + 1;
  const Value far = ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
  return select(less_equal(d, 1), near, select(less(d, 2), far, 0));
}

Value is_within(Value position, Value size) {
  return greater_equal(position, 0) & less_equal(position, size - 1);
}

Value gather_clamped(Value x, Value position, int64_t axis) {
  const Value size = size_value(x.builder(), x.dim(axis));
  return gather_in_range(x, padded_source(cast(position, kIndex), size, Pad::Mode::kEdge), axis);
}

/// One axis of a Resize. The values are fp32 scalars.
struct AxisResize {
  const Resize& op;
  int64_t axis;
  Value in;
  Value out;
  Value scale;
  Value roi_start = {};
  Value roi_end = {};

  Value source_positions(Value i) const {
    const Value half_pixel = (i + 0.5) / scale - 0.5;
    switch (op.grid) {
      case Resize::Grid::kHalfPixel: return half_pixel;
      case Resize::Grid::kHalfPixelSymmetric: return in / 2 * (1 - out / (scale * in)) + half_pixel;
      case Resize::Grid::kPytorchHalfPixel: return select(greater(out, 1), half_pixel, 0);
      case Resize::Grid::kAlignCorners: return i * (in - 1) / maximum(out - 1, 1);
      case Resize::Grid::kAsymmetric: return i / scale;
      case Resize::Grid::kHalfPixelUnshifted: return (i + 0.5) / scale;
      default:
        const Value spread = i * (roi_end - roi_start) * (in - 1) / maximum(out - 1, 1);
        return select(greater(out, 1), roi_start * (in - 1) + spread,
                      0.5 * (roi_start + roi_end) * (in - 1));
    }
  }

  Value nearest(Value x, Value position) const {
    switch (op.rounding) {
      case Resize::Rounding::kHalfDown: return gather_clamped(x, ceil(position - 0.5), axis);
      case Resize::Rounding::kHalfUp: return gather_clamped(x, floor(position + 0.5), axis);
      case Resize::Rounding::kFloor: return gather_clamped(x, floor(position), axis);
      default: return gather_clamped(x, ceil(position), axis);
    }
  }

  Value interpolate(Value x, Value position) const {
    Builder& b = x.builder();
    const Value one = b.scalar(1, kReal);
    const Value squeeze_by = op.antialias ? minimum(scale, 1) : one;
    const Value radius = ceil(reach(op.mode) / squeeze_by);
    const Value centre = unsqueeze(position, {1});
    const Value taps = floor(centre) + b.add(Range{}, 1 - radius, radius + 1, one);  // [out, taps]
    Value weights = filter(op.mode, (taps - centre) * squeeze_by, op.cubic_a);
    if (op.exclude_outside) weights = select(is_within(taps, in), weights, 0);
    if (op.exclude_outside || op.antialias) weights = weights / reduce_sum(weights, {1}, kKeepDims);
    weights = cast(weights, x.dtype());
    if (op.antialias) {
      const Value spread = unsqueeze(weights, iota(2, x.rank() + 1 - axis));
      return reduce_sum(gather_clamped(x, taps, axis) * spread, {axis + 1});
    }
    Value sum;
    for (int64_t tap = 0; tap < 2 * reach(op.mode); ++tap) {
      const Value weight = along(take(weights, 1, tap), axis, x.rank());
      sum = add_if_given(gather_clamped(x, take(taps, 1, tap), axis) * weight, sum);
    }
    return sum;
  }
};

/// A pixel to read for each sample, and how much of it.
struct Tap {
  Value index;
  Value weight;
};

std::vector<Tap> taps_along(const GridSample& op, Value coordinate, const Dim& length) {
  Builder& b = coordinate.builder();
  const Value size = size_value(b, length, coordinate.dtype());
  const Value position =
      op.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  const Pad::Mode mirror = op.align_corners ? Pad::Mode::kReflect : Pad::Mode::kSymmetric;
  const bool reflects = op.padding == GridSample::Padding::kReflection;
  const bool nearest = op.mode == Mode::kNearest;
  std::vector<Tap> taps;
  for (const int64_t step : nearest ? Ints{0} : iota(1 - reach(op.mode), reach(op.mode) + 1)) {
    const Value slot = nearest ? round(position) : floor(position) + step;
    Value weight = nearest ? b.scalar(1, slot.dtype()) : filter(op.mode, slot - position, -0.75);
    if (op.padding == GridSample::Padding::kZeros)
      weight = select(is_within(slot, size), weight, 0);
    const Value near = reflects ? slot : minimum(maximum(slot, 0), size - 1);
    const Value index = cast(near, kIndex);
    taps.push_back(
        {reflects ? padded_source(index, size_value(b, length), mirror) : index, weight});
  }
  return taps;
}

Dim whole_part(const Dim& size, int64_t divisor, Value x) {
  require(divisor > 0 && may_equal(floor_div(size, divisor) * divisor, size),
          "a size of {} does not divide by {}", x.type(), divisor);
  return floor_div(size, divisor);
}

}  // namespace

Type Resize::infer(Value x, Value sizes, Value scales, Value roi) const {
  require(mode == Mode::kNearest || is_number(x.dtype()), "cannot interpolate {}", x.type());
  require_axes(axes, x.rank());
  require_shape(sizes, {std::ssize(axes)}, "sizes");
  require_shape(scales, {std::ssize(axes)}, "scales");
  require_shape(roi, {2 * std::ssize(axes)}, "a region");
  require(grid != Grid::kCrop || roi, "the region to crop is missing");
  const Dims wanted = held_sizes(sizes);
  Dims shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = wanted.at(i);
  return x.type().with_shape(shape);
}

Value Resize::decompose(Value x, Value sizes, Value scales, Value roi) const {
  Builder& b = x.builder();
  const DType dtype = x.dtype();
  const bool rounds = mode != Mode::kNearest && !is_float(dtype);
  Value y = rounds ? cast(x, kReal) : x;
  Value inside;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Value count = cast(take(sizes, 0, i), kIndex);
    AxisResize step{*this, axes[i], size_value(b, x.dim(axes[i]), kReal), cast(count, kReal), {}};
    step.scale = scales ? cast(take(scales, 0, i), kReal) : step.out / step.in;
    if (grid == Grid::kCrop) {
      step.roi_start = cast(take(roi, 0, i), kReal);
      step.roi_end = cast(take(roi, 0, std::ssize(axes) + i), kReal);
    }
    const Value slots = b.add(Range{}, b.scalar(0, kIndex), count, b.scalar(1, kIndex));
    const Value position = step.source_positions(cast(slots, kReal));
    y = mode == Mode::kNearest ? step.nearest(y, position) : step.interpolate(y, position);
    if (grid != Grid::kCrop) continue;
    const Value within = along(is_within(position, step.in), axes[i], x.rank());
    inside = inside ? inside & within : within;
  }
  if (inside) y = select(inside, y, outside);
  return rounds ? cast(clip(round(y), lowest_value(dtype), highest_value(dtype)), dtype) : y;
}

Type GridSample::infer(Value x, Value grid) const {
  require_float(x);
  require_float(grid);
  require(x.rank() >= 3 && grid.rank() == x.rank() && may_equal(grid.dim(-1), x.rank() - 2),
          "a grid {} does not suit {}", grid.type(), x.type());
  const Dim batch = unify(x.dim(0), grid.dim(0));
  return {x.dtype(), chain({batch, x.dim(1)}, sublist(grid.shape(), 1, grid.rank() - 1))};
}

Value GridSample::decompose(Value x, Value grid) const {
  refuse_unless(x.rank() <= 6, "samples along more than four axes");  // Each multiplies the taps.
  Builder& b = x.builder();
  const Value points = merge_axes(grid, 1, grid.rank() - 1);
  std::vector<Tap> taps = taps_along(*this, take(points, 2, -1), x.dim(2));
  for (int64_t axis = 3; axis < x.rank(); ++axis) {
    const Value size = size_value(b, x.dim(axis));
    std::vector<Tap> finer;
    for (const Tap& next : taps_along(*this, take(points, 2, x.rank() - 1 - axis), x.dim(axis))) {
      for (const Tap& tap : taps) {
        finer.push_back({tap.index * size + next.index, tap.weight * next.weight});
      }
    }
    taps = finer;
  }
  const Value pixels = merge_axes(x, 2, x.rank());
  Value sum;
  for (const Tap& tap : taps) {
    const Value weight = unsqueeze(with_rank(cast(tap.weight, x.dtype()), 2), {1});
    sum = add_if_given(b.add(Gather{2, 1, false}, pixels, tap.index) * weight, sum);
  }
  return reshape(sum, infer(x, grid).shape());
}

Type DepthToSpace::infer(Value x) const {
  require_rank(x, 4, "its input");
  const Dim channels = whole_part(whole_part(x.dim(1), block, x), block, x);
  return {x.dtype(), {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block}};
}

Value DepthToSpace::decompose(Value x) const {
  const Dims shape = infer(x).shape();
  if (order == BlockOrder::kBlocksFirst) {
    return reshape(transpose(split_axis(x, 1, {block, block, shape[1]}), {0, 3, 4, 1, 5, 2}),
                   shape);
  }
  return reshape(transpose(split_axis(x, 1, {shape[1], block, block}), {0, 1, 4, 2, 5, 3}), shape);
}

Type SpaceToDepth::infer(Value x) const {
  require_rank(x, 4, "its input");
  return {x.dtype(),
          {x.dim(0), x.dim(1) * block * block, whole_part(x.dim(2), block, x),
           whole_part(x.dim(3), block, x)}};
}

Value SpaceToDepth::decompose(Value x) const {
  const Dims shape = infer(x).shape();
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), shape[2], block, shape[3], block});
  const Ints perm =
      order == BlockOrder::kBlocksFirst ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return reshape(transpose(blocks, perm), shape);
}

Type ChannelShuffle::infer(Value x) const {
  whole_part(x.dim(1), groups, x);
  return x.type();
}

Value ChannelShuffle::decompose(Value x) const {
  const Dim slots = product(sublist(x.shape(), 2));
  const Value grouped = reshape(x, {x.dim(0), groups, floor_div(x.dim(1), groups), slots});
  return reshape(swap_axes(grouped, 1, 2), x.shape());
}

}  // namespace pippin
