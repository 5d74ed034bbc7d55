// What Core ML means by the ops that ML Programs and neural networks have in common. For readers
// only: a writer that shared these would share their mistakes.
#pragma once

#include "ir/model.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/shape.h"

namespace pippin::coreml {

// Rearranging.

/// One entry an axis in each list. An empty list has its default throughout.
struct StridedSlice {
  Value begin;
  Value end;
  Ints strides = {};
  Ints begin_mask = {};    ///< Ignore `begin`.
  Ints end_mask = {};      ///< Ignore `end`.
  Ints squeeze_mask = {};  ///< Take the element at `begin`, and drop the axis.
};
Value strided_slice(Value x, const StridedSlice& how);
/// Takes one position along the axis from each part in turn.
Value interleave(const Values& parts, int64_t axis);
/// The axis becomes two: the windows, and the positions in each.
Value sliding_windows(Value x, int64_t axis, int64_t size, int64_t stride);
/// Column minus row, for each position in the last two axes.
Value diagonal_numbers(Value x);
/// Zeroes all but `lower` diagonals below the main one and `upper` above. Negative keeps all.
Value band_part(Value x, int64_t lower, int64_t upper);
/// Without axes, those that are known to have size 1.
Value squeeze_all(Value x);
Value fill(Value shape, Value scalar);

// Scattering.

enum class Scatter : uint8_t { kUpdate, kAdd, kSub, kMul, kDiv, kMax, kMin };
struct Scattering {
  Value data;
  Value indices;
  Value updates;
  Scatter mode;
  bool wraps = true;
};
Value scatter_slices(const Scattering& s, int64_t axis);
Value scatter_elements(const Scattering& s, int64_t axis);
Value scatter_nd(const Scattering& s);

// Arithmetic.

Value clamped_relu(Value x, double alpha, double beta);
/// x >= alpha ? x : 0
Value thresholded_relu(Value x, double alpha);
Value sigmoid_gelu(Value x);
/// Over the last three axes.
Value l2_normalise(Value x, double epsilon);
/// A window of even size has more channels before its own than after.
Value local_response(Value x, const Lrn& how);

// Pictures. They lie in the last two axes.

/// Where the samples lie between a first and a last pixel.
enum class Sampling : uint8_t {
  kStrictAlignCorners,
  kAlignCorners,
  kDefault,
  kOffsetCorners,
  kUnalignCorners
};
/// `size` is an integer vector: the result's last sizes.
Value resize_linear(Value x, Value size, Sampling sampling);
Value resize_nearest(Value x, Value size, bool from_centres = false);
/// The height and width times the factors, rounded down.
Value scaled_size(Value x, double height_factor, double width_factor);

struct Sampler {
  bool nearest = false;
  Pad::Mode padding = Pad::Mode::kConstant;
  double fill = 0;
};
/// Reads x [B,C,H,W] at the pixel positions `rows` and `columns` [B,h,w], giving [B,C,h,w].
Value sample(Value x, Value rows, Value columns, const Sampler& sampler);

enum class BoxFormat : uint8_t {
  kCornersHeightFirst,
  kCornersWidthFirst,
  kCentreHeightFirst,
  kCentreWidthFirst
};
struct CropResize {
  int64_t height;
  int64_t width;
  bool normalised;
  double scale;
  BoxFormat format;
  Sampling sampling;
  double fill = 0;
};
/// Box i of `boxes` [N,4] is cut from image i of x [N,C,H,W].
Value crop_resize(Value x, Value boxes, const CropResize& how);
/// `regions` is [N,1,4,1,1] to cut from every image, or [N,1,5,1,1] with an image's number first.
Value crop_resize_regions(Value x, Value regions, const CropResize& how);

// Detection and classification.

struct Suppression {
  Value overlap;
  Value floor;  ///< May be null.
  Dim limit;
  bool per_class;
  bool keeps_one;  ///< The best box stays even if it is below the floor.
};
/// Of `boxes` [n,B,4] (centre x, centre y, width, height) with `scores` [n,B,classes]: the chosen
/// boxes, their scores and their positions, each padded to the limit, and how many there are.
Values suppress_boxes(Value boxes, Value scores, const Suppression& how);

/// The best labels [N], and the scores as [N, labels].
Values classify(Value scores, const Tensor& labels);

/// A model's result in the element type that its port declares.
Value as_declared(Value result, const Port& port);

}  // namespace pippin::coreml
