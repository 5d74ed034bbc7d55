// Steps on a detector's results. Boxes are [..., 4].
#pragma once

#include "ir/builder.h"

namespace pippin::steps {

/// Rows of a box and then its classes' scores become boxes and scores. With `objectness`, one more
/// number follows the box, and scales the scores.
Values split_boxes(Value rows, bool objectness);

enum class BoxFormat : uint8_t {
  kXyxy,    ///< Left, top, right, bottom.
  kYxyx,    ///< Top, left, bottom, right.
  kXywh,    ///< Left, top, width, height.
  kCxcywh,  ///< Centre, width, height.
};

Value convert_boxes(Value boxes, BoxFormat from, BoxFormat to);

struct Suppression {
  double iou;    ///< A box goes if it overlaps a better one of its class by more than this.
  double score;  ///< Only scores above this count.
  int64_t max_boxes;
  std::optional<int64_t> background = {};  ///< A class to leave out.
  bool best_class = false;                 ///< Whether a box competes only in its best class.
  /// Whether a box becomes the mean, by score, of itself and those that it suppresses.
  bool blends = false;
};

/// From corners [batch, n, 4] and scores [batch, n, classes]: boxes [batch, max_boxes, 4], their
/// scores and their int32 classes, best first, and an int32 count [batch]. Rows beyond the count
/// are zero, with class -1. Then come the same rows of each of `details`, [batch, n, ...].
Values nms(Value boxes, Value scores, const Suppression& settings, const Values& details = {});

/// One change to a picture's geometry. The sizes are height and width.
struct Reframing {
  enum class Kind : uint8_t { kNone, kResize, kCenterCrop, kLetterBox };
  Kind kind;
  Dims before;
  Dims after;
};

/// Takes kXyxy boxes back through `history`, to pixels of the picture as it first was. `normalized`
/// boxes run from 0 to 1 over the last picture, and others are in its pixels.
Value scale_boxes(Value boxes, const std::vector<Reframing>& history, bool normalized);
/// The same for points [..., 2 or more], whose first numbers are x and y.
Value scale_points(Value points, const std::vector<Reframing>& history, bool normalized);

}  // namespace pippin::steps
