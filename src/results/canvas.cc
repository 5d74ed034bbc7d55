#include "results/canvas.h"

#include <cmath>

#include "base/words.h"
#include "data/picture_codec.h"

namespace pippin::results {
namespace {

/// NaN gives 0.
int64_t pixel_within(double coordinate, int64_t size) {
  return coordinate > 0 ? std::llround(std::min(coordinate, static_cast<double>(size))) : 0;
}

}  // namespace

Canvas::Canvas(const Tensor& pixels)
    : pixels_(Tensor::from_bytes(DType::kUInt8, pixels.shape(), pixels.bytes())) {}

void Canvas::blend(int64_t x, int64_t y, const Colour& colour, double opacity) {
  if (x < 0 || y < 0 || x >= width() || y >= height()) return;
  uint8_t* pixel = pixels_.mutable_data<uint8_t>() + (y * width() + x) * 3;
  for (size_t i = 0; i < colour.size(); ++i)
    pixel[i] = static_cast<uint8_t>(std::lround(pixel[i] + (colour[i] - pixel[i]) * opacity));
}

void Canvas::fill(double left, double top, double right, double bottom, const Colour& colour) {
  for (int64_t y = pixel_within(top, height()); y < pixel_within(bottom, height()); ++y) {
    for (int64_t x = pixel_within(left, width()); x < pixel_within(right, width()); ++x)
      blend(x, y, colour, 1);
  }
}

void Canvas::disc(double x, double y, double radius, const Colour& colour) {
  const int64_t end = pixel_within(y + radius, height());
  for (int64_t line = pixel_within(y - radius, height()); line < end; ++line) {
    const auto top = static_cast<double>(line);
    const double half = std::sqrt(std::max(radius * radius - std::pow(top + 0.5 - y, 2), 0.0));
    fill(x - half, top, x + half, top + 1, colour);
  }
}

double Canvas::caption(double x, double y, const std::string& text, int64_t size,
                       const Colour& ground) {
  constexpr size_t kLongest = 200;
  const Tensor ink = text.size() <= kLongest ? render_text(printable(text), size) : Tensor();
  if (!ink) return 0;
  const int64_t margin = size / 4;
  const int64_t tall = ink.dim(0) + 2 * margin;
  const int64_t wide = ink.dim(1) + 2 * margin;
  const int64_t left = pixel_within(x, std::max<int64_t>(width() - wide, 0));
  const int64_t top = pixel_within(y - static_cast<double>(tall), height());
  for (int64_t i = 0; i < tall * wide; ++i) blend(left + i % wide, top + i / wide, ground, 1);
  for (int64_t i = 0; i < ink.size(); ++i) {
    blend(left + margin + i % ink.dim(1), top + margin + i / ink.dim(1), {},
          ink.data<uint8_t>()[i] / 255.0);
  }
  return static_cast<double>(tall);
}

}  // namespace pippin::results
