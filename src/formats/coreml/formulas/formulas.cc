#include "formats/coreml/formulas/formulas.h"

#include <cmath>

#include "base/checked.h"
#include "ops/checks.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

constexpr DType kIndex = DType::kInt64;
constexpr DType kReal = DType::kFloat32;

Ints or_default(const Ints& given, int64_t rank, int64_t fallback) {
  require(given.empty() || std::ssize(given) == rank, "expects {} entries, got {}", rank, given);
  return given.empty() ? Ints(rank, fallback) : given;
}

/// The IR's mode, and the updates to go with it.
std::pair<ScatterMode, Value> in_ir_terms(Scatter mode, Value updates) {
  switch (mode) {
    case Scatter::kUpdate: return {ScatterMode::kReplace, updates};
    case Scatter::kAdd: return {ScatterMode::kAdd, updates};
    case Scatter::kSub: return {ScatterMode::kAdd, -updates};
    case Scatter::kMax: return {ScatterMode::kMax, updates};
    case Scatter::kMin: return {ScatterMode::kMin, updates};
    default: return {ScatterMode::kMul, updates};
  }
}

/// `put(data, mode, updates)` is one of the IR's scatters.
template <class Put>
Value scatter_with(const Scattering& s, const Put& put) {
  const auto [mode, updates] = in_ir_terms(s.mode, s.updates);
  if (s.mode != Scatter::kDiv) return put(s.data, mode, updates);
  const Value ones = fill(shape_of(s.data), s.data.builder().scalar(1, s.data.dtype()));
  return s.data / put(ones, mode, updates);
}

/// `count` positions from `first` to `last`, along the last axis.
Value sample_positions(Sampling sampling, Value first, Value last, const Dim& count) {
  Builder& b = first.builder();
  const Value i = cast(arange(b, count), kReal);
  const Value n = size_value(b, count, kReal);
  const Value span = last - first;
  const Value aligned = first + i * span / maximum(n - 1, 1);
  switch (sampling) {
    case Sampling::kStrictAlignCorners: return aligned;
    case Sampling::kAlignCorners: return select(greater(n, 1), aligned, (first + last) / 2);
    case Sampling::kDefault: return first + i * (span + 1) / n;
    case Sampling::kOffsetCorners: return first + (i + 0.5) * maximum(span, 1) / n;
    default: return first + (i + 0.5) * (span + 1) / n - 0.5;
  }
}

Value interpolate_axis(Value x, int64_t axis, const Dim& count, Sampling sampling) {
  Builder& b = x.builder();
  const Value last = size_value(b, x.dim(axis) - 1, kReal);
  const Value position =
      minimum(relu(sample_positions(sampling, b.scalar(0, kReal), last, count)), last);
  const Value below = gather_in_range(x, cast(floor(position), kIndex), axis);
  const Value above = gather_in_range(x, cast(ceil(position), kIndex), axis);
  return below + (above - below) * along(position - floor(position), axis, x.rank());
}

Ints resized_axes(Value x, Value size) {
  require_rank(size, 1, "a size");
  require(size.dim(0).value() <= x.rank(), "cannot resize {} axes of {}", size.dim(0), x.type());
  return iota(x.rank() - size.dim(0).value(), x.rank());
}

Value scaled_length(Value x, int64_t axis, double factor) {
  Builder& b = x.builder();
  require(factor > 0 && factor < Dim::kUnbounded, "{} is not a scale factor", factor);
  if (factor == std::floor(factor)) return sizes(b, {x.dim(axis) * static_cast<int64_t>(factor)});
  return cast(floor(cast(sizes(b, {x.dim(axis)}), kReal) * factor), kIndex);
}

Value is_inside(Value position, Value size) {
  return greater_equal(position, 0) & less_equal(position, size - 1);
}

}  // namespace

Value strided_slice(Value x, const StridedSlice& how) {
  Builder& b = x.builder();
  const int64_t rank = x.rank();
  require_shape(how.begin, {rank}, "the begins");
  require_shape(how.end, {rank}, "the ends");
  const Ints strides = or_default(how.strides, rank, 1);
  const Ints begin_mask = or_default(how.begin_mask, rank, 0);
  const Ints end_mask = or_default(how.end_mask, rank, 0);
  const Ints squeeze_mask = or_default(how.squeeze_mask, rank, 0);
  const auto bound = [](Value list, int64_t axis) {
    return cast(slice(list, 0, axis, axis + 1), kIndex);
  };
  Slice op;
  Values starts;
  Values ends;
  Ints squeezed;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t step = strides[axis];
    if (squeeze_mask[axis] != 0) squeezed.push_back(axis);
    if (squeeze_mask[axis] != 0 || (begin_mask[axis] != 0 && end_mask[axis] != 0 && step == 1))
      continue;
    op.axes.push_back(axis);
    op.steps.push_back(step);
    starts.push_back(begin_mask[axis] != 0 ? b.ints({step > 0 ? 0 : -1}) : bound(how.begin, axis));
    ends.push_back(end_mask[axis] != 0 ? b.ints({step > 0 ? kMaxInt : -kMaxInt})
                                       : bound(how.end, axis));
  }
  Value y = op.axes.empty() ? x : b.add(op, x, concat(starts, 0), concat(ends, 0));
  for (auto axis = squeezed.rbegin(); axis != squeezed.rend(); ++axis) {
    y = begin_mask[*axis] != 0 ? take(y, *axis, 0) : gather(y, take(how.begin, 0, *axis), *axis);
  }
  return y;
}

Value interleave(const Values& parts, int64_t axis) {
  require(!parts.empty(), "has no inputs");
  axis = resolve_axis(axis, parts.front().rank());
  return merge_axes(stack(parts, axis + 1), axis, axis + 2);
}

Value sliding_windows(Value x, int64_t axis, int64_t size, int64_t stride) {
  Builder& b = x.builder();
  require(size > 0 && stride > 0 && x.dim(axis).highest() >= size,
          "windows of {} in steps of {} do not suit {}", size, stride, x.type());
  const Value starts = arange(b, floor_div(x.dim(axis) - size, stride) + 1) * stride;
  return gather_in_range(x, unsqueeze(starts, {1}) + arange(b, size), axis);
}

Value diagonal_numbers(Value x) {
  const Value rows = unsqueeze(arange(x.builder(), x.dim(-2)), {1});
  return arange(x.builder(), x.dim(-1)) - rows;
}

Value band_part(Value x, int64_t lower, int64_t upper) {
  const Value diagonal = diagonal_numbers(x);
  if (lower >= 0) x = select(greater_equal(diagonal, -lower), x, 0);
  return upper >= 0 ? select(less_equal(diagonal, upper), x, 0) : x;
}

Value squeeze_all(Value x) {
  Ints axes = iota(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) { return x.dim(axis) != 1; });
  return squeeze(x, axes);
}

Value fill(Value shape, Value scalar) {
  return shape.builder().add(Expand{}, reshape(scalar, {}), cast(shape, kIndex));
}

Value scatter_nd(const Scattering& s) {
  return scatter_with(s, [&](Value data, ScatterMode mode, Value updates) {
    return data.builder().add(ScatterNd{mode, s.wraps}, data, s.indices, updates);
  });
}

Value scatter_elements(const Scattering& s, int64_t axis) {
  return scatter_with(s, [&](Value data, ScatterMode mode, Value updates) {
    const ScatterElements op{resolve_axis(axis, data.rank()), mode, s.wraps};
    return data.builder().add(op, data, s.indices, updates);
  });
}

Value scatter_slices(const Scattering& s, int64_t axis) {
  axis = resolve_axis(axis, s.data.rank());
  const Value updates = merge_axes(s.updates, axis, axis + s.indices.rank());
  const Scattering rows{move_axis(s.data, axis, 0), unsqueeze(flatten(s.indices), {1}),
                        move_axis(updates, axis, 0), s.mode, s.wraps};
  return move_axis(scatter_nd(rows), 0, axis);
}

Value clamped_relu(Value x, double alpha, double beta) {
  return minimum(activation(Activation::Kind::kLeakyRelu, x, alpha), beta);
}

Value thresholded_relu(Value x, double alpha) { return select(greater_equal(x, alpha), x, 0); }

Value sigmoid_gelu(Value x) { return x * sigmoid(x * 1.702); }

Value l2_normalise(Value x, double epsilon) {
  return x / sqrt(reduce_sum(square(x), {-3, -2, -1}, kKeepDims) + epsilon);
}

Value local_response(Value x, const Lrn& how) {
  const Ints mirrored = how.size % 2 == 0 ? Ints{1} : Ints{};
  return reverse(x.builder().add(how, reverse(x, mirrored)), mirrored);
}

Value resize_linear(Value x, Value size, Sampling sampling) {
  Resize op{.axes = resized_axes(x, size), .mode = Resize::Mode::kLinear};
  const Dims lengths = held_sizes(size);
  const bool may_be_one =
      std::any_of(lengths.begin(), lengths.end(), [](const Dim& n) { return may_equal(n, 1); });
  if (sampling == Sampling::kOffsetCorners || (sampling == Sampling::kAlignCorners && may_be_one)) {
    // Resizing first puts sizes that are known only at run time into scope.
    const Dims shape = resize_nearest(x, size).shape();
    for (const int64_t axis : op.axes) x = interpolate_axis(x, axis, shape[axis], sampling);
    return x;
  }
  op.grid = Resize::Grid::kAlignCorners;
  if (sampling == Sampling::kDefault) op.grid = Resize::Grid::kAsymmetric;
  if (sampling == Sampling::kUnalignCorners) op.grid = Resize::Grid::kHalfPixel;
  return x.builder().add(op, x, cast(size, kIndex));
}

Value resize_nearest(Value x, Value size, bool from_centres) {
  const Resize op{
      .axes = resized_axes(x, size),
      .grid = from_centres ? Resize::Grid::kHalfPixelUnshifted : Resize::Grid::kAsymmetric,
      .rounding = Resize::Rounding::kFloor};
  return x.builder().add(op, x, cast(size, kIndex));
}

Value scaled_size(Value x, double height_factor, double width_factor) {
  return concat({scaled_length(x, -2, height_factor), scaled_length(x, -1, width_factor)}, 0);
}

Value sample(Value x, Value rows, Value columns, const Sampler& sampler) {
  Builder& b = x.builder();
  require_rank(x, 4, "an image");
  const Value height = size_value(b, x.dim(2));
  const Value width = size_value(b, x.dim(3));
  const Value pixels = merge_axes(x, 2, 4);
  const bool fills = sampler.padding == Pad::Mode::kConstant;
  const Pad::Mode mode = fills ? Pad::Mode::kEdge : sampler.padding;
  const auto pixel = [&](Value whole_row, Value whole_column) {
    const Value row = cast(whole_row, kIndex);
    const Value column = cast(whole_column, kIndex);
    const Value index =
        padded_source(row, height, mode) * width + padded_source(column, width, mode);
    const Value found = b.add(Gather{2, 1, false}, pixels, index);
    if (!fills) return found;
    return select(unsqueeze(is_inside(row, height) & is_inside(column, width), {1}), found,
                  sampler.fill);
  };
  const auto nearest = [](Value position) { return sign(position) * floor(abs(position) + 0.5); };
  if (sampler.nearest) return pixel(nearest(rows), nearest(columns));
  const Value top = floor(rows);
  const Value left = floor(columns);
  const Value down = unsqueeze(rows - top, {1});
  const Value across = unsqueeze(columns - left, {1});
  const auto line = [&](Value row) {
    return pixel(row, left) * (1 - across) + pixel(row, left + 1) * across;
  };
  return line(top) * (1 - down) + line(top + 1) * down;
}

Value crop_resize(Value x, Value boxes, const CropResize& how) {
  Builder& b = x.builder();
  require_rank(x, 4, "an image");
  require_shape(boxes, {x.dim(0), 4}, "boxes");
  // Apple's test of this expects values that its documentation does not explain.
  refuse_unless(!how.normalised || how.sampling != Sampling::kUnalignCorners,
                "it is not known where Core ML samples normalised boxes with unaligned corners");
  const Values parts = split_evenly(cast(boxes, kReal) * how.scale, 1, 4);
  const bool width_first =
      how.format == BoxFormat::kCornersWidthFirst || how.format == BoxFormat::kCentreWidthFirst;
  const auto positions = [&](int64_t part, const Dim& length, int64_t count) {
    const Value unit = size_value(b, how.normalised ? length - 1 : Dim(1), kReal);
    const Value first = parts[part] * unit;
    const Value second = parts[part + 2] * unit;
    if (how.format < BoxFormat::kCentreHeightFirst)
      return sample_positions(how.sampling, first, second, count);
    return sample_positions(how.sampling, first - second / 2, first + second / 2, count);
  };
  const Dims shape{x.dim(0), how.height, how.width};
  const Value rows =
      expand(unsqueeze(positions(width_first ? 1 : 0, x.dim(2), how.height), {2}), shape);
  const Value columns =
      expand(unsqueeze(positions(width_first ? 0 : 1, x.dim(3), how.width), {1}), shape);
  const Value crops = sample(x, rows, columns, {.padding = Pad::Mode::kEdge});
  if (how.sampling > Sampling::kAlignCorners && how.fill == 0) return crops;
  const Value inside = is_inside(rows, size_value(b, x.dim(2), kReal)) &
                       is_inside(columns, size_value(b, x.dim(3), kReal));
  return select(unsqueeze(inside, {1}), crops, how.fill);
}

Value crop_resize_regions(Value x, Value regions, const CropResize& how) {
  require_rank(regions, 5, "regions");
  const Value rows = flatten_2d(regions, 1);
  if (rows.dim(1) == 5) {
    const Value images = gather_in_range(x, cast(take(rows, 1, 0), kIndex), 0);
    return unsqueeze(crop_resize(images, slice(rows, 1, 1, 5), how), {1});
  }
  const Value images = tile(x, {rows.dim(0), 1, 1, 1});
  return split_axis(crop_resize(images, repeat_each(rows, 0, x.dim(0)), how), 0,
                    {rows.dim(0), x.dim(0)});
}

Values suppress_boxes(Value boxes, Value scores, const Suppression& how) {
  Builder& b = boxes.builder();
  require_rank(scores, 3, "scores");
  require_shape(boxes, {scores.dim(0), scores.dim(1), 4}, "boxes");
  require(how.limit.highest() > 0, "cannot keep {} boxes", how.limit);
  const Values halves = split_evenly(boxes, 2, 2);
  const Value corners = concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, 2);
  const Value best = reduce_max(scores, {2});
  Value contests = unsqueeze(best, {1});
  if (how.per_class) {
    contests =
        select(one_hot(arg_max(scores, 2), size_value(b, scores.dim(2)), 1), contests, -INFINITY);
  }
  const Dim most = min(how.limit, boxes.dim(1));
  const Value survivors =
      surviving_scores(corners, contests, size_value(b, most), how.overlap, how.floor);
  const Value count = size_value(b, boxes.dim(1));
  Value kept = greater(reduce_max(survivors, {1}), -INFINITY);
  if (how.keeps_one) kept = kept | one_hot(arg_max(best, 1), count, 1);
  const Values ranked = top_k(select(kept, best, -INFINITY), most, 1);
  const Value valid = greater(ranked[0], -INFINITY);
  const auto rows_of = [&](Value table) {
    const Value rows = b.add(Gather{1, 1, false}, table, ranked[1]);
    return pad_axis(select(unsqueeze(valid, {2}), rows, 0), 1, 0, how.limit - most);
  };
  const Value positions = cast(select(valid, ranked[1], -1), DType::kInt32);
  return {rows_of(boxes), rows_of(scores),
          pad_axis(positions, 1, 0, how.limit - most, b.scalar(-1, DType::kInt32)),
          reduce_sum(cast(valid, DType::kInt32), {1})};
}

Values classify(Value scores, const Tensor& labels) {
  const int64_t count = labels.size();
  require(count > 0 && may_equal(floor_div(scores.size(), count) * count, scores.size()),
          "{} labels do not suit the scores {}", count, scores.type());
  const Value rows = reshape(scores, {floor_div(scores.size(), count), count});
  return {gather_in_range(scores.builder().constant(labels), arg_max(rows, 1), 0), rows};
}

Value as_declared(Value result, const Port& port) {
  if (!result.type().is_tensor() || port.role == Port::Role::kScores) return result;
  const DType dtype = port.type.dtype();
  const bool to_pixels = port.is_image() && dtype == DType::kUInt8 && is_float(result.dtype());
  return cast(to_pixels ? clip(round(result), 0, 255) : result, dtype);
}

}  // namespace pippin::coreml
