// MediaPipe's custom operators that crop around landmarks, in their second versions. A transform is
// a matrix [1, 4, 4] that takes (x, y, 0, 1) in the crop to a position in the picture.
#include <cmath>

#include "formats/tflite/read/custom_options.h"
#include "ops/checks.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

Value coordinates(Builder& b, double x, double y) {
  return b.constant(Tensor::vector(std::vector{x, y}).cast(DType::kFloat32));
}

/// Points [..., 2], moved by a transform.
Value transformed(Value points, Value transform) {
  require_shape(transform, {1, 4, 4}, "a transform");
  const Value rows = slice(take(transform, 0, 0), 0, 0, 2);
  return matmul_transposed(points, slice(rows, 1, 0, 2)) + take(rows, 1, 3);
}

Value read_transform_landmarks(const Operation& op) {
  const Value landmarks = op.input(0);
  refuse_unless(landmarks.rank() == 3, "only version 2, on landmarks of rank 3, is supported");
  require(landmarks.dim(2) == 2 || landmarks.dim(2) == 3, "{} are not points", landmarks.type());
  const Value moved = transformed(slice(landmarks, 2, 0, 2), op.input(1));
  return landmarks.dim(2) == 2 ? moved : concat({moved, slice(landmarks, 2, 2, 3)}, 2);
}

/// Samples at the centres of the crop's pixels. One that falls outside the picture's is zero.
Value read_transform_tensor(const Operation& op) {
  Builder& b = op.builder();
  const CustomOptions options(op);
  const Value picture = op.input(0);
  require_rank(picture, 4, "a picture");
  require(may_equal(picture.dim(0), 1), "expects one picture, got {}", picture.type());
  const Dims crop{1, options.count("output_height"), options.count("output_width")};
  const Value columns = expand(arange(b, crop[2], DType::kFloat32), crop);
  const Value rows = expand(unsqueeze(arange(b, crop[1], DType::kFloat32), {1}), crop);
  const Value at = transformed(stack({columns, rows}, 3) + 0.5, op.input(1)) - 0.5;

  const Value last = cast(sizes(b, {picture.dim(2) - 1, picture.dim(1) - 1}), DType::kFloat32);
  const GridSample bilinear{.padding = GridSample::Padding::kBorder, .align_corners = true};
  const Value samples = b.add(bilinear, channels_first(picture), 2 * at / maximum(last, 1) - 1);
  const Value margin = reduce_min(minimum(at, last - at), {3}, kKeepDims);
  return select(greater_equal(margin, 0), channels_last(samples), 0);
}

/// The matrix [2, 2] that turns a column vector along `line` to the angle `target`.
Value rotation_of(Value line, double target) {
  Builder& b = line.builder();
  const Value length = sqrt(reduce_sum(square(line), {0}));
  const Value direction = select(greater(length, 0), line / length, coordinates(b, 1, 0));
  const Value x = take(direction, 0, 0);
  const Value y = take(direction, 0, 1);
  const Value cosine = std::cos(target) * x + std::sin(target) * y;
  const Value sine = std::sin(target) * x - std::cos(target) * y;
  return reshape(stack({cosine, -sine, sine, cosine}, 0), {2, 2});
}

/// The transform of a crop that is aligned with two landmarks, and bounds a subset of them.
Value read_landmarks_to_transform(const Operation& op) {
  Builder& b = op.builder();
  const CustomOptions options(op);
  refuse_unless(options.has("subset_idxs"), "only version 2, with subset_idxs, is supported");
  const Value points = slice(reshape(op.input(0), {-1, 3}), 1, 0, 2);
  const Ints subset = options.ints("subset_idxs");
  const Ints ends{options.index("left_rotation_idx"), options.index("right_rotation_idx")};
  require(!subset.empty(), "the subset of landmarks is empty");
  for (const int64_t index : chain(subset, ends))
    require(0 <= index && index < points.dim(0).highest(), "there is no landmark {}", index);

  const char* const angle = "target_rotation_radians";
  const Value rotation = rotation_of(take(points, 0, ends[1]) - take(points, 0, ends[0]),
                                     options.has(angle) ? options.real(angle) : 0);
  const Value upright = matmul_transposed(gather(points, subset, 0), rotation);
  const Value low = reduce_min(upright, {0}, kKeepDims);
  const Value high = reduce_max(upright, {0}, kKeepDims);
  const Value extent =
      (high - low) * coordinates(b, options.real("scale_x"), options.real("scale_y"));
  const Value pixels = coordinates(b, static_cast<double>(options.count("output_width")),
                                   static_cast<double>(options.count("output_height")));
  const Value back = transpose(rotation, {1, 0});
  const Value corner = matmul_transposed(back, (low + high - extent) / 2);
  const Value unused_depth = full(b, {2, 1}, 0, DType::kFloat32);
  const Value top = concat({back * extent / pixels, unused_depth, corner}, 1);
  const Value bottom = b.constant(Tensor::of({2, 4}, std::vector<float>{0, 0, 1, 0, 0, 0, 0, 1}));
  return unsqueeze(concat({top, bottom}, 0), {0});
}

}  // namespace

Importers landmark_importers() {
  return {
      {"Landmarks2TransformMatrix", read_landmarks_to_transform},
      {"TransformLandmarks", read_transform_landmarks},
      {"TransformTensorBilinear", read_transform_tensor},
  };
}

}  // namespace pippin::tflite
