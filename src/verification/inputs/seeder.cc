#include "verification/inputs/seeder.h"

#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "meanings/inference.h"
#include "verification/inputs/budget.h"

namespace pippin {
namespace {

using Floats = std::vector<float>;

constexpr size_t kMostDescribed = 4;

bool is_mask(const Port& port) {
  return port.means(Meaning::kMask) || port.means(Meaning::kCacheMask);
}

Tensor ones(const Shape& shape) { return Tensor::of(shape, Floats(element_count(shape), 1)); }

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

/// From the whole table. Every fourth is a special one: those that the source names, and those at
/// the table's ends, where they usually lie.
Tensor seeded_tokens(const PortInfo& info, const Shape& shape, int64_t number, Noise& noise) {
  constexpr int64_t kSpacing = 4;
  const auto first = static_cast<int64_t>(info.range.lowest);
  const auto last = static_cast<int64_t>(info.range.highest);
  const Ints special = chain(info.special_tokens, {first, first + 1, first + 2, first + 3, last});
  Ints tokens(element_count(shape));
  for (int64_t i = 0; i < std::ssize(tokens); ++i) {
    const int64_t turn = i + number;
    tokens[i] = turn % kSpacing == 0 ? std::min(special[turn / kSpacing % special.size()], last)
                                     : first + noise.below(last - first + 1);
  }
  return Tensor::of(shape, tokens);
}

/// `units` lie in [-1, 1].
Tensor spread_out(const Floats& units, const Spread& spread, DType dtype, const Shape& shape) {
  const int64_t axis = std::ssize(shape) - 1 - spread.axes_after;
  const int64_t stride = axis >= 0 ? strides_of(shape)[axis] : 1;
  const bool is_whole = !is_float(dtype);
  Tensor values(DType::kFloat64, shape);
  auto* out = values.mutable_data<double>();
  for (int64_t i = 0; i < values.size(); ++i) {
    const size_t channel = spread.centre.size() == 1 ? 0 : i / stride % spread.centre.size();
    const double centre = spread.centre[channel];
    const double radius = spread.radius[channel];
    out[i] = is_whole ? std::clamp(std::floor(centre + 0.5 + (radius + 0.5) * units[i]),
                                   centre - radius, centre + radius)
                      : centre + radius * units[i];
  }
  return values;
}

Floats units_for(const Port& port, const Shape& shape, size_t turn, Noise& noise) {
  constexpr int64_t kShortestRecording = 8000;
  const int64_t count = element_count(shape);
  const std::optional<bool> channels_last =
      port.is_image() ? false : picture_has_channels_last(port.type);
  if (port.means(Meaning::kImage) && shape.size() >= 3 && count > 0)
    return seeded_pictures(shape, channels_last.value_or(shape.back() <= 4), turn, noise);
  if (port.means(Meaning::kSound)) return seeded_speech(count, turn, noise);
  if (turn % 2 == 0 && has_shape_of_sound(port.type.with_shape(to_dims(shape)), kShortestRecording))
    return seeded_speech(count, /*turn=*/2, noise);
  Floats units(count);
  for (float& unit : units) unit = noise.next();
  return units;
}

std::string described(const Port& port, const InputProfile& profile, int64_t draws) {
  if (is_mask(port)) return draws > 1 ? "padded and full masks" : "a padded mask";
  if (port.means(Meaning::kLength)) return "lengths up to the signal's";
  if (port.means(Meaning::kSwitch))
    return draws > 1 ? join(profile.choices, " or ") : join(sublist(profile.choices, 0, 1));
  std::vector<std::string> spans;
  for (const Spread& spread :
       sublist(profile.spreads, 0, std::min<int64_t>(draws, std::ssize(profile.spreads)))) {
    const std::string span =
        fmt::format("{:.6g}..{:.6g}", spread.span().lowest, spread.span().highest);
    if (!contains(spans, span)) spans.push_back(span);
  }
  const std::string kind = port.means(Meaning::kImage)   ? "pictures in "
                           : port.means(Meaning::kSound) ? "speech in "
                                                         : "";
  return kind + join(spans);
}

}  // namespace

Seeder::Seeder(const Model& model)
    : ports_(model.signature.inputs), profiles_(profile_inputs(model)) {}

/// Of the largest input's free axis, or else its longest. Every fourth turn takes its shortest.
Tensor Seeder::lengths(const Shape& shape, const InputShapes& shapes, size_t turn,
                       Noise& noise) const {
  const size_t signal = std::ranges::max_element(shapes, {}, element_count) - shapes.begin();
  Ints sizes = without_ones(shapes[signal]);
  for (int64_t axis = 0; axis < std::ssize(shapes[signal]); ++axis) {
    const Type& type = ports_[signal].type;
    if (axis > 0 && axis < type.rank() && !type.shape()[axis].is_static())
      sizes = {shapes[signal][axis]};
  }
  const int64_t whole = sizes.empty()   ? 1
                        : turn % 4 == 3 ? std::ranges::min(sizes)
                                        : std::ranges::max(sizes);
  Ints all(element_count(shape), whole);
  for (size_t i = turn % 4 == 0 ? 1 : 0; i < all.size(); ++i) all[i] -= noise.below(whole / 2 + 1);
  return Tensor::of(shape, all);
}

Tensor Seeder::draw(size_t input, const InputShapes& shapes, int64_t number) const {
  const Port& port = ports_[input];
  const InputProfile& profile = profiles_[input];
  const Shape& shape = shapes[input];
  refuse_unless(port.type.is_tensor() && port.type.dtype() != DType::kString,
                "cannot make up {} for the input '{}'", port.type, port.name);
  refuse_unless(element_count(shape) <= kLargestTensor,
                "the input '{}' is too large to be seeded at {}", port.name, shape);
  Noise noise(input + (number << 32));
  // In later rounds the inputs fall out of step, so that their settings meet in new ways.
  const size_t turn = number + (number / 4) * input;
  const bool has_range = port.info.range_origin == Origin::kUser;
  if (is_mask(port) && !has_range) return turn % 2 == 0 ? padded_mask(shape, noise) : ones(shape);
  if (port.means(Meaning::kLength) && !has_range) return lengths(shape, shapes, turn, noise);
  if (port.means(Meaning::kTokens) && port.info.range.is_finite())
    return seeded_tokens(port.info, shape, number, noise);
  if (!profile.choices.empty())
    return Tensor::of(
        shape, std::vector(element_count(shape), profile.choices[turn % profile.choices.size()]));
  return spread_out(units_for(port, shape, turn, noise),
                    profile.spreads[turn % profile.spreads.size()], port.type.dtype(), shape);
}

Arrays Seeder::draw(const InputShapes& shapes, int64_t number) const {
  Arrays arrays;
  for (size_t i = 0; i < ports_.size(); ++i) {
    if (ports_[i].is_state()) continue;
    const Tensor drawn = draw(i, shapes, number);
    arrays.push_back({ports_[i].name_in_source(), drawn.cast(ports_[i].type.dtype())});
  }
  return arrays;
}

Arrays Seeder::step(int64_t past, int64_t count, int64_t number) const {
  InputShapes shapes;
  for (const Port& port : ports_) {
    Shape& shape = shapes.emplace_back();
    for (const Dim& size : port.type.shape()) {
      const bool spans_past =
          port.means(Meaning::kCacheMask) && std::ssize(shape) + 1 == port.type.rank();
      const bool is_batch = port.means(Meaning::kPositions)
                                ? std::ssize(shape) + 1 < port.type.rank()
                                : shape.empty() && port.type.rank() > 1;
      shape.push_back(size.is_static() ? size.value()
                      : is_batch       ? 1
                                       : count + (spans_past ? past : 0));
    }
  }
  Arrays arrays;
  for (size_t i = 0; i < ports_.size(); ++i) {
    const Port& port = ports_[i];
    if (port.is_state() || port.means(Meaning::kCache)) continue;
    const bool counts = port.means(Meaning::kPastLength) || port.means(Meaning::kPositions);
    Tensor tensor;
    if (counts) {
      Ints numbers = iota(0, element_count(shapes[i]));
      for (int64_t& entry : numbers) entry = past + entry % shapes[i].back();
      tensor = Tensor::of(shapes[i], numbers);
    } else if (port.means(Meaning::kNewLength)) {
      tensor = Tensor::scalar(port.info.range.highest).reshaped(shapes[i]);
    } else {
      tensor = port.means(Meaning::kCacheMask) ? ones(shapes[i]) : draw(i, shapes, past + number);
    }
    arrays.push_back({port.name_in_source(), tensor.cast(port.type.dtype())});
  }
  return arrays;
}

Interval Seeder::range_of(size_t input) const {
  const std::vector<Spread>& spreads = profiles_[input].spreads;
  Interval all = spreads.front().span();
  for (const Spread& spread : spreads) all = hull(all, spread.span());
  return all;
}

std::string Seeder::describe(int64_t draws) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < ports_.size() && parts.size() <= kMostDescribed; ++i) {
    const Port& port = ports_[i];
    if (port.is_state() || port.means(Meaning::kPastLength) || port.means(Meaning::kPositions))
      continue;
    parts.push_back(parts.size() < kMostDescribed
                        ? port.name_in_source() + ": " + described(port, profiles_[i], draws)
                        : "...");
  }
  return join(parts, "; ");
}

std::string for_each_draw(int64_t count, const std::function<Arrays(int64_t)>& draw,
                          const std::function<Arrays(const Arrays&)>& reference,
                          const std::function<void(const Arrays&, const Arrays&)>& use,
                          bool takes_all) {
  constexpr int64_t kFewestAttempts = 4;
  std::vector<std::pair<Arrays, Arrays>> spare;
  std::string rejection;
  int64_t used = 0;
  for (int64_t number = 0; used < count && number < std::max(count, kFewestAttempts); ++number) {
    const Arrays inputs = draw(number);
    Arrays results;
    try {
      results = reference(inputs);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBadInput) throw;
      rejection = error.what();
      continue;
    }
    if (takes_all || std::ranges::all_of(results, is_finite, &Array::tensor)) {
      use(inputs, results);
      ++used;
    } else if (used == 0 && std::ssize(spare) < count) {
      spare.emplace_back(inputs, results);
    }
  }
  if (used > 0) return {};
  for (const auto& [inputs, results] : spare) use(inputs, results);
  return spare.empty() ? rejection : "";
}

bool is_finite(const Tensor& tensor) {
  const auto holds = [](const auto& values) {
    return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
  };
  if (tensor.dtype() == DType::kFloat32)
    return holds(std::span(tensor.data<float>(), tensor.size()));
  return !is_float(tensor.dtype()) || holds(tensor.to_doubles());
}

}  // namespace pippin
