#pragma once

#include "ir/builder.h"

namespace pippin {

/// Greedy non-maximum suppression, for each batch and class alone.
///
/// `boxes` [batch, n, 4] hold two opposite corners as y1, x1, y2, x2, and `scores` are
/// [batch, classes, n]. The others are scalars: at most `limit` boxes a class are kept; a box that
/// overlaps a kept one by more than `overlap` (intersection over union) is dropped; and if `floor`
/// is given, only scores above it count. The result is [kept, 3]: batch, class and box, best first
/// within a class.
struct NonMaxSuppression {
  static constexpr std::string_view kName = "non_max_suppression";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value boxes, Value scores, Value limit, Value overlap, Value floor) const;
  Value decompose(Value boxes, Value scores, Value limit, Value overlap, Value floor) const;
};

/// The same choice in a fixed size: [batch, classes, limit] positions of boxes, with -1 once there
/// are no more. `floor` may be null.
Value best_boxes(Value boxes, Value scores, Value limit, Value overlap, Value floor);

/// Soft suppression: each choice also scales the other scores by exp(-decay * overlap squared).
/// Gives the positions, and their scores when they were chosen.
Values softly_best_boxes(Value boxes, Value scores, Value limit, Value overlap, Value floor,
                         Value decay);

/// `scores` with minus infinity for all but the boxes that are kept: here the best `limit` of all
/// the classes together. Its loop ends as soon as no candidate is left.
Value surviving_scores(Value boxes, Value scores, Value limit, Value overlap, Value floor);

}  // namespace pippin
