// Non-maximum suppression. Results have fixed sizes, with zeros after the last detection.
#include "ops/detection.h"

#include <cmath>

#include "formats/tflite/read/custom_options.h"
#include "ops/checks.h"
#include "ops/index.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

/// The rows of x at `positions`, and zeros where a place is -1.
Value rows_at(Value x, Value positions) {
  const Value rows = gather_in_range(x, maximum(positions, 0), 0);
  return select(along(greater_equal(positions, 0), 0, rows.rank()), rows, 0);
}

Value count_found(Value positions) {
  return reduce_sum(cast(greater_equal(positions, 0), DType::kInt32), {0});
}

Value suppress(const Operation& op, Value overlap) {
  require_rank(op.input(0), 2, "boxes");
  require_rank(op.input(1), 1, "scores");
  return flatten(best_boxes(with_rank(op.input(0), 3), with_rank(op.input(1), 3),
                            reshape(op.indices(2), {}), overlap, reshape(op.input(4), {})));
}

/// These operators drop a box whose overlap reaches the threshold, the IR one that passes it.
Value just_below(Value threshold) {
  return reshape(threshold, {}) * double{std::nextafter(1.0F, 0.0F)};
}

Values read_suppression_v4(const Operation& op) {
  const Value positions = suppress(op, just_below(op.input(3)));
  return {cast(maximum(positions, 0), DType::kInt32), count_found(positions)};
}

Values suppress_softly(const Operation& op) {
  require_rank(op.input(0), 2, "boxes");
  require_rank(op.input(1), 1, "scores");
  const Value sigma = reshape(op.input(5), {});
  const Values best = softly_best_boxes(
      with_rank(op.input(0), 3), with_rank(op.input(1), 3), reshape(op.indices(2), {}),
      just_below(op.input(3)), reshape(op.input(4), {}), select(greater(sigma, 0), 0.5 / sigma, 0));
  const Value positions = flatten(best[0]);
  return {cast(maximum(positions, 0), DType::kInt32), flatten(best[1]), count_found(positions)};
}

Values read_suppression_v5(const Operation& op) {
  if (op.input(5).scalar() != 0.0) return suppress_softly(op);
  const Value positions = suppress(op, just_below(op.input(3)));
  return {cast(maximum(positions, 0), DType::kInt32), rows_at(op.input(1), positions),
          count_found(positions)};
}

/// TFLite_Detection_PostProcess: decodes an SSD's boxes against their anchors and picks the best.
class PostProcess {
 public:
  explicit PostProcess(const Operation& op) : op_(op), options_(op) {}

  Values run() const {
    const Value all_scores = only_batch(op_.input(1));
    const int64_t background = all_scores.dim(1).value() - options_.count("num_classes");
    require(background == 0 || background == 1, "scores {} do not suit {} classes",
            all_scores.type(), options_.count("num_classes"));
    const Value scores = slice(all_scores, 1, background, all_scores.dim(1));
    const Value boxes = decoded_boxes();
    const Choice choice =
        options_.flag("use_regular_nms") ? by_class(boxes, scores) : by_best_class(boxes, scores);
    const Value found = greater_equal(choice.boxes, 0);
    return {unsqueeze(rows_at(boxes, choice.boxes), {0}),
            unsqueeze(select(found, cast(choice.classes, DType::kFloat32), 0), {0}),
            unsqueeze(select(found, choice.scores, 0), {0}),
            unsqueeze(cast(count_found(choice.boxes), DType::kFloat32), {0})};
  }

 private:
  struct Choice {
    Value boxes;  ///< Their positions, or -1.
    Value classes;
    Value scores;
  };

  static Value only_batch(Value x) {
    require_rank(x, 3, "boxes and scores");
    return squeeze(x, {0});
  }

  /// Encodings and anchors both hold y, x, height and width.
  Value decoded_boxes() const {
    std::vector<float> scales;
    for (const char* name : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
      scales.push_back(static_cast<float>(options_.real(name)));
    }
    const Value encodings = slice(only_batch(op_.input(0)), 1, 0, 4);
    const Values offsets =
        split_evenly(encodings / op_.builder().constant(Tensor::vector(scales)), 1, 2);
    const Values anchors = split_evenly(op_.input(2), 1, 2);
    const Value centre = offsets[0] * anchors[1] + anchors[0];
    const Value half = 0.5 * exp(offsets[1]) * anchors[1];
    return concat({centre - half, centre + half}, 1);
  }

  /// [classes, limit] positions, for `scores` [classes, boxes]. A score at the threshold counts.
  Value survivors(Value boxes, Value scores, int64_t limit) const {
    Builder& b = op_.builder();
    const Value eligible =
        select(greater_equal(scores, options_.real("nms_score_threshold")), scores, -INFINITY);
    const Value overlap = b.scalar(options_.real("nms_iou_threshold"), DType::kFloat32);
    return squeeze(
        best_boxes(with_rank(boxes, 3), with_rank(eligible, 3), size_value(b, limit), overlap, {}),
        {0});
  }

  /// Each box competes once, with its best class.
  Choice by_best_class(Value boxes, Value scores) const {
    refuse_unless(options_.count("max_classes_per_detection") == 1,
                  "several classes a detection are not supported");
    const Value best = reduce_max(scores, {1});
    const Value positions = flatten(survivors(boxes, best, options_.count("max_detections")));
    return {positions, rows_at(arg_max(scores, 1), positions), rows_at(best, positions)};
  }

  /// Each class is suppressed alone, and the best of all remain.
  Choice by_class(Value boxes, Value scores) const {
    constexpr int64_t kDefaultPerClass = 100;
    refuse_unless(options_.count("max_classes_per_detection") == 1,
                  "several classes a detection are not supported");
    const int64_t most = options_.count("max_detections");
    const char* const limit = "detections_per_class";
    const int64_t each =
        std::min(most, options_.has(limit) ? options_.count(limit) : kDefaultPerClass);
    const Value class_scores = transpose(scores, {1, 0});
    const Value kept = survivors(boxes, class_scores, each);
    const Dim shortfall = max(0, most - kept.size());
    const Value positions =
        pad_axis(flatten(kept), 0, 0, shortfall, op_.builder().scalar(-1, kept.dtype()));
    const Value kept_scores = flatten(gather_elements(class_scores, maximum(kept, 0), 1));
    const Value ranked =
        select(greater_equal(positions, 0), pad_axis(kept_scores, 0, 0, shortfall), -INFINITY);
    const Values best = top_k(ranked, most, 0);
    return {gather_in_range(positions, best[1], 0), floor_divide(best[1], each), best[0]};
  }

  const Operation& op_;
  CustomOptions options_;
};

Values read_post_process(const Operation& op) { return PostProcess(op).run(); }

}  // namespace

Importers detection_importers() {
  return {
      {"NON_MAX_SUPPRESSION_V4", read_suppression_v4},
      {"NON_MAX_SUPPRESSION_V5", read_suppression_v5},
  };
}

Importers custom_detection_importers() {
  return {{"TFLite_Detection_PostProcess", read_post_process}};
}

}  // namespace pippin::tflite
