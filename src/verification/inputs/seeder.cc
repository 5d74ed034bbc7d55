#include "verification/inputs/seeder.h"

#include <cmath>
#include <random>

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"

namespace pippin {
namespace {

using Kind = InputProfile::Kind;
using Floats = std::vector<float>;

constexpr size_t kMostDescribed = 4;

/// The engine's output is standard, which that of the library's distributions is not.
class Noise {
 public:
  explicit Noise(uint64_t seed) : engine_(seed) {}
  /// In [-1, 1).
  float next() { return static_cast<float>(engine_() >> 40) * 0x1p-23F - 1; }

 private:
  std::mt19937_64 engine_;
};

/// Noise of about equal strength in every octave, as in a photograph.
Floats natural_plane(int64_t height, int64_t width, Noise& noise, float strength) {
  Floats plane(height * width);
  for (float& value : plane) value = strength * noise.next();
  if (height <= 2 && width <= 2) return plane;
  const int64_t coarse_width = width / 2 + 1;
  const Floats coarse =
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

/// In [-1, 1], with channels that share most of their light.
Floats natural_pictures(const Shape& shape, bool channels_last, Noise& noise) {
  constexpr float kFinestGrain = 0.1F;
  constexpr float kColour = 0.4F;
  const Shape last = sublist(shape, std::ssize(shape) - 3);
  const Shape sizes = channels_last ? pick(last, {2, 0, 1}) : last;
  const int64_t channels = sizes[0];
  const int64_t area = sizes[1] * sizes[2];
  Floats pixels(element_count(shape));
  for (int64_t start = 0; start < std::ssize(pixels); start += channels * area) {
    const Floats light = natural_plane(sizes[1], sizes[2], noise, kFinestGrain);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const Floats tint = natural_plane(sizes[1], sizes[2], noise, kFinestGrain);
      for (int64_t i = 0; i < area; ++i) {
        const int64_t index = channels_last ? i * channels + channel : channel * area + i;
        pixels[start + index] = std::clamp(light[i] + kColour * tint[i], -1.0F, 1.0F);
      }
    }
  }
  return pixels;
}

bool may_be_sound(const Shape& shape) {
  constexpr int64_t kShortestSound = 8000;
  return element_count(shape) >= kShortestSound && std::ranges::max(shape) == element_count(shape);
}

/// A few notes over faint noise, in [-1, 1]. Most of a real sound's spectrum lies far below its
/// peaks.
Floats natural_sound(int64_t length, Noise& noise) {
  constexpr int kNotes = 3;
  constexpr float kHiss = 1e-3F;
  Floats sound(length);
  for (float& sample : sound) sample = kHiss * noise.next();
  for (int note = 0; note < kNotes; ++note) {
    const double step = 0.15 + 0.1 * noise.next();  // About the angle of one sample.
    double level = 0;
    double slope = 0.9 / kNotes;
    for (float& sample : sound) {
      level += step * slope;
      slope -= step * level;
      sample += static_cast<float>(level);
    }
  }
  return sound;
}

/// Each row keeps from a half to three quarters of its positions.
Tensor padded_mask(const Shape& shape, Noise& noise) {
  Floats mask(element_count(shape), 1);
  const int64_t width = shape.empty() ? 1 : shape.back();
  for (int64_t start = 0; start < std::ssize(mask); start += width) {
    const auto kept = static_cast<int64_t>(static_cast<float>(width) * (5 + noise.next()) / 8);
    std::fill(mask.begin() + start + std::max<int64_t>(kept, 1), mask.begin() + start + width, 0);
  }
  return Tensor::of(shape, mask);
}

/// `units` lie in [-1, 1].
Tensor spread_out(const Floats& units, const Spread& spread, DType dtype, const Shape& shape) {
  const int64_t axis = std::ssize(shape) - 1 - spread.axes_after;
  const int64_t stride = axis >= 0 ? strides_of(shape)[axis] : 1;
  Tensor values(DType::kFloat64, shape);
  auto* out = values.mutable_data<double>();
  for (int64_t i = 0; i < values.size(); ++i) {
    const size_t index = spread.centre.size() == 1 ? 0 : i / stride % spread.centre.size();
    const double centre = spread.centre[index];
    const double radius = spread.radius[index];
    out[i] = is_float(dtype) ? centre + radius * units[i]
                             : std::clamp(std::floor(centre + 0.5 + (radius + 0.5) * units[i]),
                                          centre - radius, centre + radius);
  }
  return values.cast(dtype);
}

std::string span_of(const Spread& spread) {
  double lowest = INFINITY;
  double highest = -INFINITY;
  for (size_t i = 0; i < spread.centre.size(); ++i) {
    lowest = std::min(lowest, spread.centre[i] - spread.radius[i]);
    highest = std::max(highest, spread.centre[i] + spread.radius[i]);
  }
  return fmt::format("{:.6g}..{:.6g}", lowest, highest);
}

std::string described(const InputProfile& profile, int64_t draws) {
  if (profile.kind == Kind::kMask) return draws > 1 ? "padded and full masks" : "a padded mask";
  if (profile.kind == Kind::kSwitch)
    return draws > 1 ? join(profile.choices, " or ") : join(sublist(profile.choices, 0, 1));
  std::vector<std::string> spans;
  for (const Spread& spread :
       sublist(profile.spreads, 0, std::min<int64_t>(draws, std::ssize(profile.spreads)))) {
    if (!contains(spans, span_of(spread))) spans.push_back(span_of(spread));
  }
  return (profile.kind == Kind::kPicture ? "pictures in " : "") + join(spans);
}

}  // namespace

Seeder::Seeder(const Model& model, const std::map<std::string, Interval>& ranges)
    : ports_(model.signature.inputs), profiles_(profile_inputs(model)) {
  for (size_t i = 0; i < ports_.size(); ++i) indices_[ports_[i].name_in_source()] = i;
  for (const auto& [name, range] : ranges) {
    require(indices_.contains(name), "{}: the model has no input '{}'", Option{"range"}, name);
    InputProfile& profile = profiles_[indices_.at(name)];
    if (profile.kind != Kind::kPicture) profile.kind = Kind::kNumbers;
    profile.spreads = {Spread::between(range.lowest, range.highest)};
  }
}

Tensor Seeder::draw(size_t input, const Shape& shape, int64_t number) const {
  const InputProfile& profile = profiles_[input];
  const Type& type = ports_[input].type;
  refuse_unless(type.is_tensor() && type.dtype() != DType::kString,
                "cannot make up {} for the input '{}'; give {}", type, ports_[input].name,
                Option{"inputs"});
  constexpr int64_t kMostElements = int64_t{1} << 28;
  refuse_unless(element_count(shape) <= kMostElements,
                "the input '{}' is too large to be seeded at {}; give {}", ports_[input].name,
                shape, Option{"inputs"});
  Noise noise(input + (number << 32));
  // In later rounds the inputs fall out of step, so that their settings meet in new ways.
  const size_t turn = number + (number / 4) * input;
  if (profile.kind == Kind::kMask) {
    const Tensor full = Tensor::of(shape, Floats(element_count(shape), 1));
    return (turn % 2 == 0 ? padded_mask(shape, noise) : full).cast(type.dtype());
  }
  if (profile.kind == Kind::kSwitch) {
    const double choice = profile.choices[turn % profile.choices.size()];
    return Tensor::scalar(choice, type.dtype()).reshaped(shape);
  }
  Floats units(element_count(shape));
  if (profile.kind == Kind::kPicture && !units.empty()) {
    units = natural_pictures(shape, profile.channels_last, noise);
  } else if (is_float(type.dtype()) && may_be_sound(shape) && turn % 2 == 0) {
    units = natural_sound(element_count(shape), noise);
  } else {
    for (float& unit : units) unit = noise.next();
  }
  const Spread spread = profile.spreads.empty() ? Spread::between(0, 1)
                                                : profile.spreads[turn % profile.spreads.size()];
  return spread_out(units, spread, type.dtype(), shape);
}

Tensor Seeder::draw(const std::string& input, const Shape& shape, int64_t number) const {
  return draw(indices_.at(input), shape, number);
}

Arrays Seeder::draw(const std::vector<Shape>& shapes, int64_t number) const {
  Arrays arrays;
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (!ports_[i].is_state())
      arrays.push_back({ports_[i].name_in_source(), draw(i, shapes[i], number)});
  }
  return arrays;
}

Arrays Seeder::step(int64_t past, int64_t count) const {
  Arrays arrays;
  for (size_t i = 0; i < ports_.size(); ++i) {
    const Port& port = ports_[i];
    if (port.is_state()) continue;
    const bool is_mask = is_decoder_mask(port);
    Shape shape;
    for (const Dim& size : port.type.shape()) {
      const bool spans_past = is_mask && std::ssize(shape) + 1 == port.type.rank();
      shape.push_back(size.is_static() ? size.value() : count + (spans_past ? past : 0));
    }
    const int64_t size = element_count(shape);
    Tensor tensor = is_mask ? Tensor::of(shape, Floats(size, 1)) : draw(i, shape, past);
    if (port.name == kPastLength || holds_positions(port))
      tensor = Tensor::of(shape, iota(past, past + size));
    arrays.push_back({port.name_in_source(), tensor.cast(port.type.dtype())});
  }
  return arrays;
}

std::string Seeder::describe(int64_t draws) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < ports_.size() && parts.size() <= kMostDescribed; ++i) {
    if (ports_[i].is_state() || ports_[i].name == kPastLength) continue;
    const std::string values = described(profiles_[i], draws);
    if (!values.empty())
      parts.push_back(parts.size() < kMostDescribed ? ports_[i].name_in_source() + ": " + values
                                                    : "...");
  }
  return join(parts, "; ");
}

}  // namespace pippin
