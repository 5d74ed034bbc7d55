#include "verification/inputs/signals.h"

#include <array>
#include <cmath>

#include "base/lists.h"

namespace pippin {
namespace {

using Samples = std::vector<float>;

/// Noise of about equal strength in every octave, as in a photograph.
Samples natural_plane(int64_t height, int64_t width, Noise& noise, float strength) {
  Samples plane(height * width);
  for (float& value : plane) value = strength * noise.next();
  if (height <= 2 && width <= 2) return plane;
  const int64_t coarse_width = width / 2 + 1;
  const Samples coarse =
      natural_plane(height / 2 + 1, coarse_width, noise, std::min(1.5F * strength, 0.4F));
  for (int64_t y = 0; y < height; ++y) {
    const float* above = &coarse[y / 2 * coarse_width];
    const float* below = &coarse[(y + 1) / 2 * coarse_width];
    for (int64_t x = 0; x < width; ++x)
      plane[y * width + x] +=
          (above[x / 2] + above[(x + 1) / 2] + below[x / 2] + below[(x + 1) / 2]) / 4;
  }
  return plane;
}

/// One picture, with its channels first.
class Canvas {
 public:
  Canvas(const Shape& sizes, Noise& noise)
      : channels_(sizes[0]), height_(sizes[1]), width_(sizes[2]), noise_(noise) {
    constexpr float kFinestGrain = 0.1F;
    constexpr float kColour = 0.4F;
    pixels_.reserve(channels_ * height_ * width_);
    const Samples light = natural_plane(height_, width_, noise, kFinestGrain);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const Samples tint =
          channels_ > 1 ? natural_plane(height_, width_, noise, kFinestGrain) : light;
      for (size_t i = 0; i < light.size(); ++i) pixels_.push_back(light[i] + kColour * tint[i]);
    }
  }

  const Samples& pixels() const { return pixels_; }

  void expose(float contrast, float level) {
    for (float& pixel : pixels_) pixel = level + contrast * pixel;
  }

  /// Ellipses and rectangles, from large to small.
  void add_objects() {
    constexpr int kObjects = 24;
    for (int i = 0; i < kObjects; ++i) {
      const int64_t largest = std::min(height_, width_) * 2 / (3 + i);
      const Box box{noise_.below(height_), noise_.below(width_), 2 + noise_.below(largest),
                    2 + noise_.below(largest)};
      paint(box, noise_.next(), /*is_round=*/i % 2 == 0);
    }
  }

  /// Lines of dark strokes, as letters have.
  void add_writing(int64_t line_spacing) {
    const int64_t size = 8 + noise_.below(8);
    const int64_t pen = 1 + size / 10;
    for (int64_t top = size / 2; top + size < height_; top += line_spacing * size) {
      for (int64_t left = size; left + size < width_; left += size * 3 / 4) {
        if (noise_.below(6) == 0) continue;
        paint({top, left + noise_.below(2) * size / 2, size, pen}, -0.9F, /*is_round=*/false);
        for (int stroke = 0; stroke < 2; ++stroke)
          paint({top + noise_.below(3) * (size - pen) / 2, left, pen, size / 2}, -0.9F,
                /*is_round=*/false);
      }
    }
  }

 private:
  struct Box {
    int64_t top;
    int64_t left;
    int64_t height;
    int64_t width;
  };

  /// Some of the texture shows through.
  void paint(const Box& box, float light, bool is_round) {
    const auto off_centre = [](int64_t at, int64_t size) {
      const float share = 2 * (static_cast<float>(at) + 0.5F) / static_cast<float>(size) - 1;
      return share * share;
    };
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float colour = light + 0.3F * noise_.next();
      for (int64_t y = 0; y < std::min(box.height, height_ - box.top); ++y) {
        float* row = &pixels_[(channel * height_ + box.top + y) * width_ + box.left];
        for (int64_t x = 0; x < std::min(box.width, width_ - box.left); ++x) {
          if (!is_round || off_centre(y, box.height) + off_centre(x, box.width) <= 1)
            row[x] = colour + 0.2F * row[x];
        }
      }
    }
  }

  int64_t channels_;
  int64_t height_;
  int64_t width_;
  Noise& noise_;
  Samples pixels_;
};

void compose(Canvas& canvas, size_t turn) {
  switch (turn % 4) {
    case 0: canvas.add_objects(); return canvas.add_writing(/*line_spacing=*/8);
    case 1: canvas.expose(0.15F, 0.8F); return canvas.add_writing(/*line_spacing=*/2);
    case 2: canvas.add_objects(); return canvas.expose(0.25F, -0.75F);
    default: return;
  }
}

/// A formant: a damped oscillator that turns by about `step` radians a sample.
struct Resonator {
  double step = 0;
  double level = 0;
  double slope = 0;

  double next(double force) {
    constexpr double kDamping = 0.04;
    slope += step * (force - level) - kDamping * slope;
    return level += step * slope;
  }
};

}  // namespace

std::vector<float> seeded_pictures(const Shape& shape, bool channels_last, size_t turn,
                                   Noise& noise) {
  const Shape last = sublist(shape, std::ssize(shape) - 3);
  const Shape sizes = channels_last ? pick(last, {2, 0, 1}) : last;
  const int64_t channels = sizes[0];
  const int64_t area = sizes[1] * sizes[2];
  Samples pixels(element_count(shape));
  for (int64_t start = 0; start < std::ssize(pixels); start += channels * area) {
    Canvas canvas(sizes, noise);
    compose(canvas, turn++);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t i = 0; i < area; ++i) {
        const int64_t offset = channels_last ? i * channels + channel : channel * area + i;
        pixels[start + offset] = std::clamp(canvas.pixels()[channel * area + i], -1.0F, 1.0F);
      }
    }
  }
  return pixels;
}

std::vector<float> seeded_speech(int64_t length, size_t turn, Noise& noise) {
  constexpr std::array kPeaks{0.4F, 0.02F, 1.0F, 0.001F};
  constexpr int64_t kSyllable = 3200;  // A fifth of a second at 16 kHz.
  constexpr float kHiss = 1e-3F;
  Samples sound(length);
  float peak = 0;
  for (int64_t start = 0; start < length; start += kSyllable) {
    if (start / kSyllable % 4 == 3) continue;  // A pause of exact zeros.
    const int64_t period = 70 + noise.below(80);
    Resonator first{0.2 + 0.1 * noise.next()};
    Resonator second{0.65 + 0.25 * noise.next()};
    const int64_t count = std::min(kSyllable, length - start);
    for (int64_t i = 0; i < count; ++i) {
      const double pulse = static_cast<double>(i % period) / static_cast<double>(period) - 0.5;
      const double progress = (static_cast<double>(i) + 0.5) / static_cast<double>(count);
      const double voice =
          4 * progress * (1 - progress) * (first.next(pulse) + 0.3 * second.next(pulse));
      sound[start + i] = static_cast<float>(voice) + kHiss * noise.next();
      peak = std::max(peak, std::abs(sound[start + i]));
    }
  }
  for (float& sample : sound) sample *= kPeaks[turn % kPeaks.size()] / peak;
  return sound;
}

}  // namespace pippin
