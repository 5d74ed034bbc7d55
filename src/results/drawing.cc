#include "results/drawing.h"

#include <cmath>

#include "base/output.h"
#include "data/picture_codec.h"
#include "results/canvas.h"
#include "results/maps.h"

namespace pippin::results {
namespace {

constexpr double kVeil = 0.5;

/// All are light enough for black text.
Colour colour_of(int64_t index) {
  constexpr auto kColours = std::to_array<Colour>({{80, 230, 90},
                                                   {70, 200, 255},
                                                   {255, 200, 40},
                                                   {255, 120, 200},
                                                   {255, 140, 70},
                                                   {180, 150, 255},
                                                   {60, 235, 210},
                                                   {220, 240, 70},
                                                   {255, 110, 110}});
  return kColours[static_cast<uint64_t>(index) % kColours.size()];
}

class Painter {
 public:
  Painter(const Tensor& pixels, const PictureFrame& frame)
      : canvas_(pixels),
        frame_(frame),
        pen_(std::max(2.0, std::round(std::hypot(canvas_.height(), canvas_.width()) / 400))) {}

  const Tensor& pixels() const { return canvas_.pixels(); }

  /// Class 0 is left bare, as it is most often the background.
  void classes(const Tensor& indices) {
    const FramedMap map(indices, frame_);
    for_each_pixel(map, [&](int64_t x, int64_t y) {
      const auto index = static_cast<int64_t>(map.nearest(x, y));
      if (index != 0) canvas_.blend(x, y, colour_of(index), kVeil);
    });
  }

  /// From dark blue for the lowest value to yellow for the highest.
  void depth(const Tensor& depths) {
    const FramedMap map(depths, frame_);
    std::vector<float> cells = map.cells_on_picture();
    std::erase_if(cells, [](float value) { return !std::isfinite(value); });
    if (cells.empty()) return;
    const float lowest = std::ranges::min(cells);
    const float span = std::ranges::max(cells) - lowest;
    for_each_pixel(map, [&](int64_t x, int64_t y) {
      const double level = (map.interpolated(x, y) - lowest) / span;
      const double share = level > 0 ? std::min(level, 1.0) : 0;
      canvas_.blend(x, y, {20 + 235 * share, 10 + 225 * share * share, 90 - 40 * share}, 1);
    });
  }

  void mask(const Detection& found) {
    const Tensor inside = mask_on_picture(found, frame_);
    for (int64_t i = 0; i < inside.size(); ++i) {
      if (inside.data<bool>()[i])
        canvas_.blend(i % inside.dim(1), i / inside.dim(1), colour_of(found.index), kVeil);
    }
  }

  void box(const Detection& found) {
    const auto [left, top, right, bottom] = found.box;
    const Colour colour = colour_of(found.index);
    canvas_.fill(left, top, right, top + pen_, colour);
    canvas_.fill(left, bottom - pen_, right, bottom, colour);
    canvas_.fill(left, top, left + pen_, bottom, colour);
    canvas_.fill(right - pen_, top, right, bottom, colour);
  }

  void caption(const Detection& found) {
    const std::string text = fmt::format("{} {:.2f}", to_text(found.label), found.score);
    canvas_.caption(found.box[0], found.box[1], text, text_size(), colour_of(found.index));
  }

  void points(const std::vector<Keypoint>& points) {
    constexpr double kFaintest = 0.25;
    for (size_t i = 0; i < points.size(); ++i) {
      if (points[i].score.value_or(1) < kFaintest) continue;
      canvas_.disc(points[i].x, points[i].y, 2.5 * pen_, {});
      canvas_.disc(points[i].x, points[i].y, 2 * pen_, colour_of(static_cast<int64_t>(i)));
    }
  }

  /// A line of the legend, which grows from the lower left corner.
  void legend(const std::string& text, const Colour& colour) {
    const double bottom = static_cast<double>(canvas_.height()) - legend_height_;
    legend_height_ += canvas_.caption(0, bottom, text, text_size(), colour);
  }

 private:
  int64_t text_size() const { return std::llround(7 * pen_); }

  template <class Paint>
  void for_each_pixel(const FramedMap& map, const Paint& paint) {
    for (int64_t y = 0; y < canvas_.height(); ++y) {
      for (int64_t x = 0; x < canvas_.width(); ++x) {
        if (map.covers(x, y)) paint(x, y);
      }
    }
  }

  Canvas canvas_;
  const PictureFrame& frame_;
  double pen_;
  double legend_height_ = 0;
};

}  // namespace

bool can_be_drawn(const Findings& findings) {
  return findings.frame && (findings.detections || findings.classes || findings.depth ||
                            !findings.keypoints.empty() || !findings.labels.empty());
}

void save_drawing(const std::string& path, const Tensor& picture, const Findings& findings) {
  constexpr size_t kLongestLegend = 8;
  Painter painter(picture_pixels(picture), findings.frame.value());
  if (findings.depth) painter.depth(findings.depth);
  if (findings.classes) painter.classes(findings.classes);
  std::vector<Detection> detections = findings.detections.value_or(std::vector<Detection>());
  std::ranges::reverse(detections);  // The best lies on top.
  for (const Detection& found : detections) {
    if (found.mask) painter.mask(found);
  }
  for (const Detection& found : detections) painter.box(found);
  for (const Detection& found : detections) painter.caption(found);
  for (const Detection& found : detections) painter.points(found.keypoints);
  painter.points(findings.keypoints);
  for (size_t i = 0; i < std::min(findings.regions.size(), kLongestLegend); ++i) {
    const Region& region = findings.regions[i];
    if (region.index != 0) painter.legend(to_text(region.label), colour_of(region.index));
  }
  if (!findings.labels.empty()) {
    const auto& [label, score] = findings.labels.front();
    painter.legend(fmt::format("{} {:.2f}", to_text(label), score), colour_of(0));
  }
  StagedOutput staged(path);
  write_file(staged.path(), encode_png(painter.pixels()));
  staged.commit();
}

}  // namespace pippin::results
