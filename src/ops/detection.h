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

/// Pools regions of the pictures x [batch, channels, rows, columns] to [regions, channels, height,
/// width]. `boxes` [regions, 4] are left, top, right and bottom, and `owners` [regions] number
/// their pictures. Each bin is the mean of bilinear samples, or else their largest weighted tap.
struct RoiAlign {
  static constexpr std::string_view kName = "roi_align";
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;  ///< Along each side of a bin. With 0, one for each pixel.
  double scale = 1;     ///< From the boxes' units to pixels.
  bool half_pixel =
      true;  ///< A pixel's centre is at 0.5. Otherwise no box is smaller than a pixel.
  bool averages = true;
  static auto fields() {
    return std::tuple{
        Field{"height", &RoiAlign::height},         Field{"width", &RoiAlign::width},
        Field{"samples", &RoiAlign::samples},       Field{"scale", &RoiAlign::scale},
        Field{"half_pixel", &RoiAlign::half_pixel}, Field{"averages", &RoiAlign::averages}};
  }
  static Facts facts() {
    return {.axes = AxisMap::fixed(), .hazards = {.computes_positions = true, .position_input = 1}};
  }
  Type infer(Value x, Value boxes, Value owners) const;
  Value decompose(Value x, Value boxes, Value owners) const;
};

}  // namespace pippin
