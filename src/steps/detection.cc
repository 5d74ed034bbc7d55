#include "steps/detection.h"

#include <cmath>
#include <numbers>

#include "ops/checks.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/index.h"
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

Values nms(Value boxes, Value scores, const Suppression& settings) {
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
  const Value by_class = gather(swap_axes(scores, 1, 2), classes, 1);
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
  return {select(unsqueeze(found, {2}), b.add(Gather{1, 1, false}, boxes, index - row * count), 0),
          select(found, best[0], 0), cast(select(found, label, -1), DType::kInt32),
          reduce_sum(cast(found, DType::kInt32), {1})};
}

Value scale_boxes(Value boxes, const std::vector<Reframing>& history, bool normalized) {
  require_boxes(boxes);
  require(!history.empty(), "no resize, center_crop or letter_box comes before the model");
  const auto as_box = [&](const Dim& height, const Dim& width) {
    return cast(sizes(boxes.builder(), {width, height, width, height}), DType::kFloat32);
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
  return boxes * cast(scale, boxes.dtype()) + cast(shift, boxes.dtype());
}

}  // namespace pippin::steps
