#include "ops/detection.h"

#include <array>
#include <cmath>

#include "ops/checks.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

/// The last axis holds the two sides.
Value area(Value sides) { return reduce(Reduce::Kind::kProd, sides, {-1}); }

/// The corners of [batch, n, 4] boxes, in order.
struct Corners {
  explicit Corners(Value boxes) {
    const Values halves = split_evenly(boxes, 2, 2);
    low = minimum(halves[0], halves[1]);
    high = maximum(halves[0], halves[1]);
  }

  /// [batch, k, n]: the intersection over union of each box with a `chosen` one [batch, k, 1].
  Value overlaps_with(Value chosen) const {
    Builder& b = chosen.builder();
    const Value all_low = unsqueeze(low, {1});
    const Value all_high = unsqueeze(high, {1});
    const Value its_low = b.add(Gather{1, 1, false}, low, chosen);
    const Value its_high = b.add(Gather{1, 1, false}, high, chosen);
    const Value shared = area(relu(minimum(all_high, its_high) - maximum(all_low, its_low)));
    const Value united = area(all_high - all_low) + area(its_high - its_low) - shared;
    return select(greater(shared, 0), shared / united, 0);
  }

  /// Which boxes the chosen one rules out, itself included.
  Value ruled_out_by(Value chosen, Value overlap) const {
    const Value overlaps = overlaps_with(chosen);
    return greater(overlaps, maximum(overlap, 0)) |
           equal(arange(chosen.builder(), low.dim(1)), chosen);
  }

  Value low;
  Value high;
};

Value above(Value floor, Value scores) {
  return floor ? select(greater(scores, floor), scores, -INFINITY) : scores;
}

/// The samples of every bin along one axis of the regions, each as [regions, bins, samples].
struct BinSamples {
  std::array<Value, 2> pixels;
  std::array<Value, 2> weights;
  Value used;   ///< Regions that need fewer samples than the largest leave the rest unused.
  Value count;  ///< [regions, 1, 1]
};

BinSamples sample_bins(Value start, Value length, int64_t bins, int64_t ratio, const Dim& extent) {
  Builder& b = start.builder();
  const DType real = start.dtype();
  const Value bin = along(length, 0, 3) / bins;
  const Value count = ratio > 0 ? b.scalar(static_cast<double>(ratio), real) : ceil(bin);
  const Value most = maximum(reduce_max(count, iota(0, count.rank())), 1);
  const Value sample = b.add(Range{}, b.scalar(0, real), most, b.scalar(1, real));
  const Value position = along(start, 0, 3) + along(arange(b, bins, real), 1, 3) * bin +
                         (sample + 0.5) * bin / maximum(count, 1);
  const Value size = size_value(b, extent, real);
  const Value used = expand(less(sample, count), position.shape());
  const Value inside = cast(used & greater_equal(position, -1) & less_equal(position, size), real);
  const Value clamped = minimum(maximum(position, 0), size - 1);
  const Value low = floor(clamped);
  return {{cast(low, DType::kInt64), cast(minimum(low + 1, size - 1), DType::kInt64)},
          {inside * (1 - (clamped - low)), inside * (clamped - low)},
          used,
          with_rank(maximum(count, 1), 3)};
}

}  // namespace

Type NonMaxSuppression::infer(Value boxes, Value scores, Value limit, Value overlap,
                              Value floor) const {
  require_float(boxes);
  require_rank(scores, 3, "scores");
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "boxes");
  require_integer(limit, "the limit");
  require_float(overlap);
  for (const Value real : {scores, overlap, floor}) require_same_dtype(boxes, real);
  for (const Value scalar : {limit, overlap, floor}) require_shape(scalar, {}, "a threshold");
  return {DType::kInt64, {Dim::fresh(), 3}};
}

Value NonMaxSuppression::decompose(Value boxes, Value scores, Value limit, Value overlap,
                                   Value floor) const {
  Builder& b = boxes.builder();
  const Value most = minimum(cast(limit, DType::kInt64), size_value(b, boxes.dim(1)));
  const Value chosen = best_boxes(boxes, scores, most, overlap, floor);
  const Value indices = b.add(NonZero{}, greater_equal(chosen, 0));
  const Value box = b.add(GatherNd{.wraps = false}, chosen, indices);
  return concat({slice(indices, 1, 0, 2), unsqueeze(box, {1})}, 1);
}

Value best_boxes(Value boxes, Value scores, Value limit, Value overlap, Value floor) {
  const Corners corners(boxes);
  const auto choose_one = [&](Value /*trip*/, const Values& state) {
    const Value left = state[0];
    const Value best = arg_max(left, 2, kKeepDims);
    const Value found = greater(reduce_max(left, {2}), -INFINITY);
    return LoopStep{{select(corners.ruled_out_by(best, overlap), -INFINITY, left)},
                    {select(found, squeeze(best, {2}), -1)}};
  };
  return move_axis(loop(boxes.builder(), limit, {}, {above(floor, scores)}, choose_one).back(), 0,
                   2);
}

Values softly_best_boxes(Value boxes, Value scores, Value limit, Value overlap, Value floor,
                         Value decay) {
  const Corners corners(boxes);
  const auto choose_one = [&](Value /*trip*/, const Values& state) {
    const Value left = state[0];
    const Value best = arg_max(left, 2, kKeepDims);
    const Value score = reduce_max(left, {2});
    const Value found = greater(score, -INFINITY);
    const Value lowered = left * exp(-decay * square(corners.overlaps_with(best)));
    const Value stays = ~corners.ruled_out_by(best, overlap) & greater(lowered, floor);
    return LoopStep{{select(stays, lowered, -INFINITY)},
                    {select(found, squeeze(best, {2}), -1), select(found, score, 0)}};
  };
  const Values rows = loop(boxes.builder(), limit, {}, {above(floor, scores)}, choose_one);
  return {move_axis(rows[1], 0, 2), move_axis(rows[2], 0, 2)};
}

Value surviving_scores(Value boxes, Value scores, Value limit, Value overlap, Value floor) {
  Builder& b = boxes.builder();
  const Corners corners(boxes);
  const Value count = size_value(b, boxes.dim(1));
  const Value classes = along(arange(b, scores.dim(1)), 1, 3);
  const Value eligible = above(floor, scores);
  const auto goes_on = [&](const Values& state) {
    return less(state[2], limit) & greater(reduce_max(state[0], {0, 1, 2}), -INFINITY);
  };
  const auto keep_one = [&](const Values& state) {
    const Value left = state[0];
    const Value index = unsqueeze(arg_max(merge_axes(left, 1, 3), 1), {1, 2});
    const Value label = floor_divide(index, count);
    const Value box = index - label * count;
    const Value in_class = equal(classes, label);
    const Value is_best = in_class & equal(arange(b, boxes.dim(1)), box);
    return Values{select(in_class & corners.ruled_out_by(box, overlap), -INFINITY, left),
                  select(is_best, maximum(left, state[1]), state[1]), state[2] + 1};
  };
  const Value none = full(b, scores.shape(), -INFINITY, scores.dtype());
  return while_loop({eligible, none, b.scalar(0, limit.dtype())}, goes_on, keep_one)[1];
}

Type RoiAlign::infer(Value x, Value boxes, Value owners) const {
  require_float(x);
  require_rank(x, 4, "its input");
  require_same_dtype(x, boxes);
  require_integer(owners, "the pictures' numbers");
  require_rank(owners, 1, "the pictures' numbers");
  require_shape(boxes, {owners.dim(0), 4}, "boxes");
  require(height > 0 && width > 0, "cannot pool to {} by {}", height, width);
  return {x.dtype(), {unify(boxes.dim(0), owners.dim(0)), x.dim(1), height, width}};
}

Value RoiAlign::decompose(Value x, Value boxes, Value owners) const {
  Builder& b = x.builder();
  const Value corners = boxes * scale - (half_pixel ? 0.5 : 0.0);
  const auto along_axis = [&](int64_t column, int64_t bins, const Dim& extent) {
    const Value start = take(corners, 1, column);
    const Value length = take(corners, 1, column + 2) - start;
    return sample_bins(start, half_pixel ? length : maximum(length, 1), bins, samples, extent);
  };
  const BinSamples rows = along_axis(1, height, x.dim(2));
  const BinSamples columns = along_axis(0, width, x.dim(3));

  // [regions, bins, samples] twice, as [regions, row bins, column bins, all samples].
  const auto cross = [](Binary::Kind kind, Value row, Value column) {
    return merge_axes(binary(kind, unsqueeze(row, {2, 4}), unsqueeze(column, {1, 3})), 3, 5);
  };
  const Value pixels = merge_axes(move_axis(x, 1, 3), 0, 3);
  const Value first_row = along(cast(owners, DType::kInt64), 0, 3) * size_value(b, x.dim(2));
  Value taps;
  for (const int i : {0, 1}) {
    for (const int j : {0, 1}) {
      const Value row_start = (first_row + rows.pixels[i]) * size_value(b, x.dim(3));
      const Value tap =
          gather_in_range(pixels, cross(Binary::Kind::kAdd, row_start, columns.pixels[j]), 0) *
          unsqueeze(cross(Binary::Kind::kMul, rows.weights[i], columns.weights[j]), {4});
      // ONNX defines the maximum over the weighted taps, not over their sum.
      taps = !taps ? tap : averages ? taps + tap : maximum(taps, tap);
    }
  }
  if (averages)
    return move_axis(reduce_sum(taps, {3}) / unsqueeze(rows.count * columns.count, {3}), 3, 1);
  const Value used = unsqueeze(cross(Binary::Kind::kAnd, rows.used, columns.used), {4});
  const Value largest = reduce_max(select(used, taps, -INFINITY), {3});
  return move_axis(select(equal(largest, -INFINITY), 0, largest), 3, 1);
}

}  // namespace pippin
