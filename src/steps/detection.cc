#include "steps/detection.h"

#include <cmath>
#include <numbers>

#include "ops/checks.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "steps/vision.h"

namespace pippin::steps {
namespace {

void require_boxes(Value boxes) {
  require(is_float(boxes.dtype()) && boxes.rank() >= 1 && boxes.dim(-1) == 4,
          "expects float boxes of shape [..., 4]");
}

/// Scaled to about 1, so that areas do not overflow in fp16. A power of two changes no overlap.
Value at_unit_scale(Value boxes) {
  constexpr int kMostHalvings = 14;  // Beyond that, fp16 has no normal number.
  std::vector<double> scales;
  for (int halvings = 0; halvings <= kMostHalvings; ++halvings)
    scales.push_back(std::ldexp(1.0, -halvings));
  const Value table = cast(boxes.builder().constant(Tensor::vector(scales)), boxes.dtype());
  const Value largest = maximum(reduce_max(abs(boxes), {1, 2}, kKeepDims), 1);
  const Value halvings = cast(floor(log(largest) / std::numbers::ln2), DType::kInt64);
  return boxes * gather_in_range(table, clip(halvings, 0, kMostHalvings), 0);
}

/// The intersection over the union of corners [batch, k, 4] and [batch, n, 4], as [batch, k, n].
Value overlaps(Value first, Value second) {
  const Values a = split_evenly(unsqueeze(first, {2}), 3, 2);
  const Values b = split_evenly(unsqueeze(second, {1}), 3, 2);
  const auto area = [](Value sides) {
    const Value width = take(sides, 3, 0);
    return width * take(sides, 3, 1);
  };
  const Value low = maximum(a[0], b[0]);
  const Value shared = area(relu(minimum(a[1], b[1]) - low));
  const Value own = area(a[1] - a[0]);
  const Value either = own + area(b[1] - b[0]) - shared;
  return shared / select(greater(either, 0), either, 1);
}

/// What each box [batch, n, 4] gives to each of those at the indices `kept` [batch, k], whose
/// classes' `scores` are [batch, k, n]. A box goes to the first that suppresses it.
Value blending_shares(Value boxes, Value kept, Value scores, const Suppression& settings) {
  Builder& b = boxes.builder();
  const Value is_near =
      greater(overlaps(b.add(Gather{1, 1, false}, boxes, kept), boxes), settings.iou);
  const Value near = cast(is_near & greater(scores, settings.score), scores.dtype());
  const Value is_free = equal(b.add(CumSum{.axis = 1, .exclusive = true}, near), 0);
  const Value weights = select(is_free, near * scores, 0);
  const Value total = reduce_sum(weights, {2}, kKeepDims);
  return weights / select(greater(total, 0), total, 1);
}

/// A scale and a shift for corners, which undo the history.
std::pair<Value, Value> way_back(Builder& b, const std::vector<Reframing>& history,
                                 bool normalized) {
  require(
      !history.empty(),
      "the model has no picture, and no resize, center_crop or letter_box comes before the model");
  const auto as_box = [&](const Dim& height, const Dim& width) {
    return cast(sizes(b, {width, height, width, height}), DType::kFloat32);
  };
  const auto margins = [&](const Dims& larger, const Dims& smaller) {
    return as_box(margin(larger[0], smaller[0]), margin(larger[1], smaller[1]));
  };
  const Dims& last = history.back().after;
  Value scale = normalized ? as_box(last[0], last[1]) : as_box(1, 1);
  Value shift = as_box(0, 0);
  for (auto step = history.rbegin(); step != history.rend(); ++step) {
    if (step->kind == Reframing::Kind::kCenterCrop)
      shift = shift + margins(step->before, step->after);
    if (step->kind == Reframing::Kind::kLetterBox)
      shift = shift - margins(step->after, step->before);
    if (step->kind != Reframing::Kind::kResize) continue;
    const Value ratio =
        as_box(step->before[0], step->before[1]) / as_box(step->after[0], step->after[1]);
    scale = scale * ratio;
    shift = shift * ratio;
  }
  return {scale, shift};
}

}  // namespace

Values split_boxes(Value rows, bool objectness) {
  const int64_t first_score = objectness ? 5 : 4;
  require(rows.rank() >= 1 && rows.dim(-1).lowest() > first_score,
          "expects rows of more than {} numbers", first_score);
  const Value scores = slice(rows, -1, first_score, rows.dim(-1));
  return {slice(rows, -1, 0, 4), objectness ? scores * slice(rows, -1, 4, 5) : scores};
}

Value convert_boxes(Value boxes, BoxFormat from, BoxFormat to) {
  require_boxes(boxes);
  if (from == to) return boxes;
  const auto swapped = [](Value corners) { return gather(corners, Ints{1, 0, 3, 2}, -1); };
  const Values halves = split_evenly(from == BoxFormat::kYxyx ? swapped(boxes) : boxes, -1, 2);
  const bool has_size = from == BoxFormat::kXywh || from == BoxFormat::kCxcywh;
  const Value size = has_size ? halves[1] : halves[1] - halves[0];
  const Value low = from == BoxFormat::kCxcywh ? halves[0] - size / 2 : halves[0];
  const Value high = has_size ? low + size : halves[1];
  switch (to) {
    case BoxFormat::kXyxy: return concat({low, high}, -1);
    case BoxFormat::kYxyx: return swapped(concat({low, high}, -1));
    case BoxFormat::kXywh: return concat({low, size}, -1);
    default: return concat({low + size / 2, size}, -1);
  }
}

Values nms(Value boxes, Value scores, const Suppression& settings, const Values& details) {
  require_boxes(boxes);
  require_rank(boxes, 3, "boxes");
  require_rank(scores, 3, "scores");
  require_same_dtype(boxes, scores);
  require_shape(scores, {boxes.dim(0), boxes.dim(1), scores.dim(2)}, "scores");
  require(0 <= settings.iou && settings.iou <= 1, "iou is {}, not between 0 and 1", settings.iou);
  Builder& b = boxes.builder();
  const DType real = boxes.dtype();
  const int64_t limit = settings.max_boxes;

  Ints classes = iota(0, scores.dim(2).value());
  if (settings.background) {
    require(std::erase(classes, *settings.background) == 1 && !classes.empty(),
            "class {} cannot be the background", *settings.background);
  }
  require(!settings.blends || classes.size() == 1, "'blend' is for one class");
  Value by_class = gather(swap_axes(scores, 1, 2), classes, 1);
  if (settings.best_class && classes.size() > 1) {
    const Value numbers = along(b.ints(iota(0, std::ssize(classes))), 1, 3);
    by_class = select(equal(arg_max(by_class, 1, kKeepDims), numbers), by_class, -INFINITY);
  }
  const Value kept =
      surviving_scores(at_unit_scale(boxes), by_class, b.scalar(limit, DType::kInt64),
                       b.scalar(settings.iou, real), b.scalar(settings.score, real));
  const Value pairs = merge_axes(kept, 1, 3);
  const int64_t missing = std::max<int64_t>(limit - pairs.dim(1).lowest(), 0);
  const Values best = top_k(pad_axis(pairs, 1, 0, missing, b.scalar(-INFINITY, real)), limit, 1);

  const Value found = greater(best[0], -INFINITY);
  const Value index = select(found, best[1], 0);
  const Value count = size_value(b, boxes.dim(1));
  const Value row = floor_divide(index, count);
  const Value label = gather_in_range(b.ints(classes), row, 0);
  const Value box = index - row * count;
  const Value shares =
      settings.blends ? blending_shares(at_unit_scale(boxes), box, by_class, settings) : Value();
  const auto kept_rows = [&](Value all) {
    require(all.rank() >= 3 && all.dim(1) == boxes.dim(1) && (!shares || all.rank() == 3),
            "{} does not have a row for each box", all.type());
    const Value rows = shares ? matmul(shares, all) : b.add(Gather{1, 1, false}, all, box);
    return select(unsqueeze(found, iota(2, all.rank())), rows, 0);
  };
  Values results{kept_rows(boxes), select(found, best[0], 0),
                 cast(select(found, label, -1), DType::kInt32),
                 reduce_sum(cast(found, DType::kInt32), {1})};
  for (const Value detail : details) results.push_back(kept_rows(detail));
  return results;
}

Value scale_boxes(Value boxes, const std::vector<Reframing>& history, bool normalized) {
  require_boxes(boxes);
  const auto [scale, shift] = way_back(boxes.builder(), history, normalized);
  return boxes * cast(scale, boxes.dtype()) + cast(shift, boxes.dtype());
}

Value scale_points(Value points, const std::vector<Reframing>& history, bool normalized) {
  require(is_float(points.dtype()) && points.rank() >= 2 && points.dim(-1).lowest() >= 2,
          "expects float points of shape [..., 2 or more]");
  Builder& b = points.builder();
  const auto [scale, shift] = way_back(b, history, normalized);
  const auto widened = [&](Value corners, double rest) {
    const Value pair = cast(slice(corners, 0, 0, 2), points.dtype());
    return pad_axis(pair, 0, 0, points.dim(-1) - 2, b.scalar(rest, points.dtype()));
  };
  const Value scaled = points * widened(scale, 1);
  return scaled + widened(shift, 0);
}

}  // namespace pippin::steps
