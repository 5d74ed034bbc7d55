// A picture to draw on.
#pragma once

#include <array>

#include "base/tensor.h"

namespace pippin::results {

using Colour = std::array<double, 3>;

/// What would fall outside the picture is left out.
class Canvas {
 public:
  /// Draws on a copy of RGB bytes [1, height, width, 3].
  explicit Canvas(const Tensor& pixels);

  int64_t height() const { return pixels_.dim(1); }
  int64_t width() const { return pixels_.dim(2); }
  const Tensor& pixels() const { return pixels_; }

  void blend(int64_t x, int64_t y, const Colour& colour, double opacity);
  void fill(double left, double top, double right, double bottom, const Colour& colour);
  void disc(double x, double y, double radius, const Colour& colour);
  /// Black text on a ground, whose lower left corner is as near to x and y as fits. Gives its
  /// height.
  double caption(double x, double y, const std::string& text, int64_t size, const Colour& ground);

 private:
  Tensor pixels_;
};

}  // namespace pippin::results
