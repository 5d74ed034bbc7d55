// LiteRT's custom operators for spectra and the Hadamard transform, as products with their bases.
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/tflite/read/custom_options.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace pippin::tflite {
namespace {

/// The bases grow with the square of a length.
constexpr int64_t kLongestBasis = 8192;

int64_t basis_length(const CustomOptions& options, const char* name) {
  refuse_unless(options.count(name) <= kLongestBasis, "a {} above {} is not supported", name,
                kLongestBasis);
  return options.count(name);
}

/// [samples, channels] to [channels, frames, bins], under a periodic Hann window.
Value read_audio_spectrogram(const Operation& op) {
  Builder& b = op.builder();
  const CustomOptions options(op);
  const Value sound = op.input(0);
  require_rank(sound, 2, "samples");
  const int64_t width = basis_length(options, "window_size");
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(width)));
  const Value turns = arange(b, width, DType::kFloat64) * (2 * std::numbers::pi);
  const Value window = 0.5 - 0.5 * cos(turns / width);
  const Value bins = unsqueeze(arange(b, length / 2 + 1, DType::kFloat64), {1});
  const Value angles = bins * turns / length;
  const Value basis = cast(concat({cos(angles), sin(angles)}, 0) * window, sound.dtype());

  const Conv frames{{options.count("stride")}, {1}, {0, 0}};
  const Value channels = unsqueeze(transpose(sound, {1, 0}), {1});
  const Values parts = split_evenly(b.add(frames, channels, unsqueeze(basis, {1})), 1, 2);
  const Value energy = swap_axes(square(parts[0]) + square(parts[1]), 1, 2);
  return options.flag("magnitude_squared") ? energy : sqrt(energy);
}

/// [bands, bins]: triangles that are evenly spaced on the mel scale, between two frequencies.
Value mel_filters(Value hertz_per_bin, const Dim& bins, int64_t bands, double lowest,
                  double highest) {
  constexpr double kKnee = 700;
  Builder& b = hertz_per_bin.builder();
  const double first = std::log1p(lowest / kKnee);
  const double spacing = (std::log1p(highest / kKnee) - first) / static_cast<double>(bands + 1);
  const Value bin = arange(b, bins, hertz_per_bin.dtype());
  const Value position = (log(1 + bin * hertz_per_bin / kKnee) - first) / spacing;
  const Value centres = unsqueeze(arange(b, bands, bin.dtype()) + 1, {1});
  const Value is_used = greater_equal(bin, floor(1.5 + lowest / hertz_per_bin)) &
                        less_equal(bin, highest / hertz_per_bin);
  return select(is_used, relu(1 - abs(position - centres)), 0);
}

/// [coefficients, length], of the DCT-II.
Value cosine_basis(Builder& b, int64_t coefficients, int64_t length) {
  const Value order = unsqueeze(arange(b, coefficients, DType::kFloat64), {1});
  const Value angles = (arange(b, length, DType::kFloat64) + 0.5) * std::numbers::pi / length;
  return cos(order * angles) * std::sqrt(2 / static_cast<double>(length));
}

Value read_mfcc(const Operation& op) {
  constexpr double kFloor = 1e-12;
  const CustomOptions options(op);
  const Value energy = op.input(0);
  require_rank(energy, 3, "a spectrogram");
  const int64_t bands = basis_length(options, "filterbank_channel_count");
  const int64_t coefficients = options.count("dct_coefficient_count");
  // LiteRT reads both limits as whole numbers.
  const auto lowest = static_cast<double>(options.index("lower_frequency_limit"));
  const auto highest = static_cast<double>(options.index("upper_frequency_limit"));
  require(lowest < highest && coefficients <= bands, "its options contradict each other");

  const Dim& bins = energy.dim(2);
  const bool is_folded = op.stored(1).constant() != nullptr && bins.is_static();
  const DType real = is_folded ? DType::kFloat64 : energy.dtype();
  const Value last_bin = size_value(op.builder(), bins - 1, real);
  const Value hertz_per_bin = 0.5 * cast(reshape(op.stored(1), {}), real) / last_bin;
  const Value filters = mel_filters(hertz_per_bin, bins, bands, lowest, highest);
  const Value mel = linear(sqrt(energy), cast(filters, energy.dtype()));
  // LiteRT gives zeros where the upper limit lies beyond the spectrum.
  const Value is_within = less_equal(floor(highest / hertz_per_bin), last_bin);
  const Value basis = cosine_basis(op.builder(), coefficients, bands);
  return linear(log(maximum(mel, kFloor)), select(is_within, cast(basis, energy.dtype()), 0));
}

/// Sylvester's, scaled to be orthonormal.
Value hadamard_matrix(Builder& b, int64_t size, DType dtype) {
  const double entry = 1 / std::sqrt(static_cast<double>(size));
  std::vector<double> entries;
  for (const int64_t row : iota(0, size)) {
    for (const int64_t column : iota(0, size)) {
      const bool is_even = std::popcount(static_cast<uint64_t>(row & column)) % 2 == 0;
      entries.push_back(is_even ? entry : -entry);
    }
  }
  return b.constant(Tensor::of({size, size}, entries).cast(dtype));
}

/// Transforms each run of `hadamard_size` elements. A long run is folded into a matrix and
/// transformed from both sides, so that the bases stay small.
Value read_hadamard_rotation(const Operation& op) {
  constexpr int64_t kWidest = 256;
  const CustomOptions options(op);
  const Value x = op.input(0);
  require_float(x);
  const int64_t size = options.count("hadamard_size");
  require(std::has_single_bit(static_cast<uint64_t>(size)) && x.rank() > 0 &&
              may_equal(floor_div(x.dim(-1), size) * size, x.dim(-1)),
          "{} is not a power of two that divides the last axis of {}", size, x.type());
  refuse_unless(size <= kWidest * kWidest, "a size above {} is not supported", kWidest * kWidest);
  refuse_unless(
      !options.has("random_binary_vector") || all_equal(options.ints("random_binary_vector"), 1),
      "random signs are not supported");
  const int64_t columns = std::min(size, kWidest);
  const int64_t rows = size / columns;
  Value y = linear(reshape(x, {-1, columns}), hadamard_matrix(op.builder(), columns, x.dtype()));
  if (rows > 1)
    y = matmul(hadamard_matrix(op.builder(), rows, x.dtype()), reshape(y, {-1, rows, columns}));
  return reshape(y, x.shape());
}

}  // namespace

Importers signal_importers() {
  return {
      {"AudioSpectrogram", read_audio_spectrogram},
      {"Mfcc", read_mfcc},
      {"aeq.hadamard_rotation", read_hadamard_rotation},
  };
}

}  // namespace pippin::tflite
