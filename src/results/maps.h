// A map's values at the pixels of the picture that was given.
#pragma once

#include "results/findings.h"

namespace pippin::results {

/// Floats [height, width] that cover the model's input. It must not outlive the frame.
class FramedMap {
 public:
  FramedMap(Tensor map, const PictureFrame& frame) : map_(std::move(map)), frame_(frame) {}

  /// Whether the model saw this pixel.
  bool covers(int64_t x, int64_t y) const;
  float nearest(int64_t x, int64_t y) const;
  float interpolated(int64_t x, int64_t y) const;

  /// As floats of the picture's size.
  Tensor on_picture(float (FramedMap::*sample)(int64_t, int64_t) const, float unseen) const;

  /// The values of the cells that lie on the picture, and not on a letterbox's margins.
  std::vector<float> cells_on_picture() const;

 private:
  /// Of a pixel's centre, in cells from the map's edge.
  double coordinate_of(int axis, int64_t pixel) const;
  float cell(double line, double column) const;

  Tensor map_;
  const PictureFrame& frame_;
};

/// Booleans of the picture's size, which tell the pixels of an object that has a mask.
Tensor mask_on_picture(const Detection& detection, const PictureFrame& frame);

}  // namespace pippin::results
