// Fourier transforms, as products with their basis, and the windows and filters around them.
#include <cmath>
#include <numbers>

#include "formats/onnx/read/table.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// [frequencies, 2, samples, parts]: what each part of each sample adds to the real and the
/// imaginary part of each frequency. Real samples have one part.
Value fourier_basis(Builder& b, const Dim& length, const Dim& frequencies, const Dim& samples,
                    const Dim& parts, bool inverse, DType dtype) {
  require(parts == 1 || parts == 2, "the last axis must have size 1 or 2, not {}", parts);
  // A fixed length is folded, so its angles can have all the digits that a double holds.
  const DType real = dtype == DType::kFloat64 || length.is_static() ? DType::kFloat64 : kReal;
  const Value angles =
      arange(b, length, real) * (inverse ? kTurn : -kTurn) / size_value(b, length, real);
  Values columns{stack({cos(angles), sin(angles)}, 0)};
  if (parts == 2) columns.push_back(stack({-sin(angles), cos(angles)}, 0));
  // Whole turns are taken off while the phase is still an exact integer.
  const Value phase =
      mod(unsqueeze(arange(b, frequencies), {1}) * arange(b, samples), size_value(b, length));
  return swap_axes(gather_in_range(cast(stack(columns, 2), dtype), phase, 1), 0, 1);
}

Dim known_size(Value scalar, std::string_view what) {
  const std::optional<Dim> size = scalar.contents().front();
  refuse_unless(size, "{} is computed at run time", what);
  return *size;
}

/// From half of a spectrum, whose other half mirrors it.
Value inverse_real_dft(OnnxNode& n, int64_t axis) {
  Builder& b = n.builder();
  const Dim length = n[1] ? known_size(n.scalar(1), "dft_length") : (n[0].dim(axis) - 1) * 2;
  const Dim frequencies = min(floor_div(length, 2) + 1, n[0].dim(axis));
  const Value x = move_axis(slice(n[0], axis, 0, frequencies), axis, -2);
  const Value twice = arange(b, frequencies) * 2;
  const Value has_mirror = greater(twice, 0) & less(twice, size_value(b, length));
  const Value weights = (1 + cast(has_mirror, x.dtype())) / size_value(b, length, x.dtype());
  const Value basis = fourier_basis(b, length, length, frequencies, x.dim(-1), true, x.dtype());
  const Value real_part = take(basis, 1, 0) * unsqueeze(weights, {1});
  const Value y = linear(merge_axes(x, x.rank() - 2, x.rank()), flatten_2d(real_part, 1));
  return move_axis(unsqueeze(y, {-1}), -2, axis);
}

Results dft(OnnxNode& n) {
  Builder& b = n.builder();
  const int64_t rank = n[0].rank();
  const int64_t axis =
      n.opset() < 20 ? n.axis(1) : resolve_axis(n[2] ? n.scalar(2).ints("the axis")[0] : -2, rank);
  require(axis < rank - 1, "cannot transform along the last axis");
  const bool inverse = n.flag("inverse");
  const bool one_sided = n.flag("onesided");
  if (inverse && one_sided) return inverse_real_dft(n, axis);
  const Dim length = n[1] ? known_size(n.scalar(1), "dft_length") : n[0].dim(axis);
  const Dim frequencies = one_sided ? floor_div(length, 2) + 1 : length;
  const Value x = move_axis(slice(n[0], axis, 0, min(length, n[0].dim(axis))), axis, -2);
  const Value basis =
      fourier_basis(b, length, frequencies, x.dim(-2), x.dim(-1), inverse, x.dtype());
  Value y = linear(merge_axes(x, rank - 2, rank), flatten_2d(basis, 2));
  if (inverse) y = y / size_value(b, length, x.dtype());
  return move_axis(split_axis(y, -1, {frequencies, 2}), -2, axis);
}

Results stft(OnnxNode& n) {
  const Value signal = n[0].rank() == 2 ? unsqueeze(n[0], {2}) : n[0];
  const Value window = n[2];
  const Dim length = n[3] ? known_size(n.scalar(3), "frame_length") : window.dim(0);
  const Dim frequencies = n.flag("onesided", true) ? floor_div(length, 2) + 1 : length;
  Value basis =
      fourier_basis(n.builder(), length, frequencies, length, signal.dim(2), false, signal.dtype());
  if (window) basis = basis * unsqueeze(window, {1});
  const Conv frames{{n.scalar(1).ints("frame_step").front()}, {1}, {0, 0}};
  const Value y =
      n.builder().add(frames, swap_axes(signal, 1, 2), swap_axes(merge_axes(basis, 0, 2), 1, 2));
  return split_axis(swap_axes(y, 1, 2), 2, {frequencies, 2});
}

/// a0 - a1 cos(t) + a2 cos(2 t), over one turn.
Value cosine_window(OnnxNode& n, double a0, double a1, double a2) {
  Builder& b = n.builder();
  const Value size = cast(n.scalar(0), kReal);
  const Value i = b.add(Range{}, b.scalar(0, kReal), size, b.scalar(1, kReal));
  const Value angle = i * kTurn / (n.flag("periodic", true) ? size : size - 1);
  return cast(a0 - a1 * cos(angle) + a2 * cos(2 * angle), n.dtype("output_datatype", kReal));
}

Results hann_window(OnnxNode& n) { return cosine_window(n, 0.5, 0.5, 0); }
Results hamming_window_17(OnnxNode& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }
Results hamming_window_29(OnnxNode& n) {
  return cosine_window(n, n.real("alpha", 0.54), n.real("beta", 0.46), 0);
}
Results blackman_window(OnnxNode& n) { return cosine_window(n, 0.42, 0.5, 0.08); }

// Triangles between whole spectrum bins, evenly spaced on the mel scale.
Results mel_weight_matrix(OnnxNode& n) {
  Builder& b = n.builder();
  const Dim bands = known_size(n.scalar(0), "num_mel_bins");
  const Dim length = known_size(n.scalar(1), "dft_length");
  const auto mel = [&](size_t input) { return log(1 + cast(n.scalar(input), kReal) / 700); };
  const Value step = (mel(4) - mel(3)) / size_value(b, bands + 2, kReal);
  const Value hertz = 700 * (exp(mel(3) + arange(b, bands + 2, kReal) * step) - 1);
  const Value edges = floor(size_value(b, length + 1, kReal) * hertz / cast(n.scalar(2), kReal));
  const Value low = slice(edges, 0, 0, bands);
  const Value centre = slice(edges, 0, 1, bands + 1);
  const Value high = slice(edges, 0, 2, bands + 2);
  const Value bin = unsqueeze(arange(b, floor_div(length, 2) + 1, kReal), {1});
  const Value rising = (bin - low) / maximum(centre - low, 1);
  const Value falling = (high - bin) / maximum(high - centre, 1);
  const Value weights =
      select(equal(bin, centre), 1, relu(select(less(bin, centre), rising, falling)));
  return cast(weights, n.dtype("output_datatype", kReal));
}

}  // namespace

Importers signal_importers() {
  return {
      {"BlackmanWindow", 17, blackman_window},
      {"DFT", 17, dft},
      {"HammingWindow", 17, hamming_window_17},
      {"HammingWindow", 29, hamming_window_29},
      {"HannWindow", 17, hann_window},
      {"MelWeightMatrix", 17, mel_weight_matrix},
      {"STFT", 17, stft},
  };
}

}  // namespace pippin::onnx
