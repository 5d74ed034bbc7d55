#include "ops/image.h"

#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

using Mode = Resize::Mode;

Mode interpolation(OnnxNode& n, const char* fallback) {
  return n.choice<Mode>("mode", fallback,
                        {{"nearest", Mode::kNearest},
                         {"linear", Mode::kLinear},
                         {"bilinear", Mode::kLinear},
                         {"cubic", Mode::kCubic},
                         {"bicubic", Mode::kCubic}});
}

/// floor(size * scale), kept symbolic for the scales that allow it.
Value scaled_size(Builder& b, const Dim& size, Value scale) {
  const double known = scale.scalar().value_or(0);
  require(!scale.scalar() || (known > 0 && known < 0x1p31), "a scale of {} is out of range", known);
  if (known > 0 && !size.is_static() && std::floor(known * 64) == known * 64) {
    const auto sixty_fourths = static_cast<int64_t>(known * 64);
    return sizes(b, {floor_div(size * sixty_fourths, 64)});
  }
  return cast(floor(cast(sizes(b, {size}), kReal) * scale), DType::kInt64);
}

/// Resizes those of `op.axes` that change. One of `wanted` and `scales` may be null.
Value resize_changing_axes(Resize op, Value x, Value wanted, Value scales, Value roi) {
  Builder& b = x.builder();
  const int64_t count = std::ssize(op.axes);
  require(wanted || scales, "expects scales or sizes");
  require_shape(scales, {count}, "scales");
  require_shape(wanted, {count}, "sizes");
  const bool crops = op.grid == Resize::Grid::kCrop;
  Ints changing;
  Values new_sizes;
  bool scales_matter = false;
  for (int64_t i = 0; i < count; ++i) {
    const Dim& size = x.dim(op.axes[i]);
    const Value scale = scales ? slice(scales, 0, i, i + 1) : Value();
    const Value new_size = wanted ? slice(wanted, 0, i, i + 1) : scaled_size(b, size, scale);
    if (!crops && (scale ? scale.scalar() == 1.0 : new_size.contents().front() == size)) continue;
    changing.push_back(i);
    new_sizes.push_back(new_size);
    const double factor = scale.scalar().value_or(0.5);
    scales_matter = scales_matter || (scale && factor != std::floor(factor));
  }
  if (changing.empty()) return x;
  op.axes = pick(op.axes, changing);
  return b.add(op, x, concat(new_sizes, 0), scales_matter ? gather(scales, changing, 0) : Value(),
               crops ? roi : Value());
}

// Before opset 11 there is one grid. Nearest sampling rounds down, or up where it shrinks.
Value legacy_resize(OnnxNode& n, Value scales) {
  const Value x = n[0];
  Resize op{iota(0, x.rank()), interpolation(n, "nearest"), Resize::Grid::kAsymmetric,
            Resize::Rounding::kFloor};
  if (op.mode != Mode::kNearest || n.opset() < 10)
    return resize_changing_axes(op, x, {}, scales, {});
  const Value grown = resize_changing_axes(op, x, {}, maximum(scales, 1), {});
  op.rounding = Resize::Rounding::kCeil;
  return resize_changing_axes(op, grown, {}, minimum(scales, 1), {});
}

Results upsample(OnnxNode& n) {
  if (n[1]) return legacy_resize(n, n[1]);
  const std::vector<double> scales =
      n.has("scales") ? n.reals("scales")
                      : std::vector{1.0, 1.0, n.real("height_scale"), n.real("width_scale")};
  return legacy_resize(n, n.builder().constant(Tensor::vector(scales).cast(kReal)));
}

Results resize_10(OnnxNode& n) { return legacy_resize(n, n[1]); }

Results resize_11(OnnxNode& n) {
  using enum Resize::Grid;
  using enum Resize::Rounding;
  const Value x = n[0];
  const Resize op{.axes = resolve_axes(n.ints("axes", iota(0, x.rank())), x.rank()),
                  .mode = interpolation(n, "nearest"),
                  .grid = n.choice<Resize::Grid>("coordinate_transformation_mode", "half_pixel",
                                                 {{"half_pixel", kHalfPixel},
                                                  {"half_pixel_symmetric", kHalfPixelSymmetric},
                                                  {"pytorch_half_pixel", kPytorchHalfPixel},
                                                  {"align_corners", kAlignCorners},
                                                  {"asymmetric", kAsymmetric},
                                                  {"tf_half_pixel_for_nn", kHalfPixelUnshifted},
                                                  {"tf_crop_and_resize", kCrop}}),
                  .rounding = n.choice<Resize::Rounding>("nearest_mode", "round_prefer_floor",
                                                         {{"round_prefer_floor", kHalfDown},
                                                          {"round_prefer_ceil", kHalfUp},
                                                          {"floor", kFloor},
                                                          {"ceil", kCeil}}),
                  .cubic_a = n.real("cubic_coeff_a", -0.75),
                  .exclude_outside = n.flag("exclude_outside"),
                  .antialias = n.flag("antialias"),
                  .outside = n.real("extrapolation_value", 0)};
  Value scales = n.nonempty(2);
  Value wanted = n.nonempty(3);
  require(!scales || !wanted, "expects scales or sizes, not both");
  const std::string policy = n.text("keep_aspect_ratio_policy", "stretch");
  if (wanted && policy != "stretch") {
    const auto bound = choose<Reduce::Kind>(
        "keep_aspect_ratio_policy", policy,
        {{"not_larger", Reduce::Kind::kMin}, {"not_smaller", Reduce::Kind::kMax}});
    const Value old_sizes = cast(sizes(n.builder(), pick(x.shape(), op.axes)), kReal);
    scales = expand(reduce(bound, cast(wanted, kReal) / old_sizes, {0}), old_sizes.shape());
    wanted = cast(floor(old_sizes * scales + 0.5), DType::kInt64);
  }
  return resize_changing_axes(op, x, wanted, scales, n.nonempty(1));
}

Results grid_sample(OnnxNode& n) {
  using enum GridSample::Padding;
  const auto padding = n.choice<GridSample::Padding>(
      "padding_mode", "zeros",
      {{"zeros", kZeros}, {"border", kBorder}, {"reflection", kReflection}});
  return n.builder().add(GridSample{interpolation(n, "linear"), padding, n.flag("align_corners")},
                         n[0], n[1]);
}

Results affine_grid(OnnxNode& n) {
  Builder& b = n.builder();
  const Value theta = n[0];
  Dims shape;  // Counting up to a size makes it one of the graph's, even if it is an input.
  for (const int64_t axis : iota(2, n[1].dim(0).value())) {
    const Value size = take(n[1], 0, axis);
    shape.push_back(
        b.add(Range{}, b.scalar(0, size.dtype()), size, b.scalar(1, size.dtype())).dim(0));
  }
  const bool align_corners = n.flag("align_corners");
  Values coordinates;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    const Value i = arange(b, shape[axis], theta.dtype());
    const Value size = size_value(b, shape[axis], theta.dtype());
    const Value position =
        align_corners ? 2 * i / maximum(size - 1, 1) - 1 : (2 * i + 1) / size - 1;
    coordinates.push_back(flatten(expand(along(position, axis, std::ssize(shape)), shape)));
  }
  coordinates.push_back(full(b, {product(shape)}, 1, theta.dtype()));
  return split_axis(matmul_transposed(stack(coordinates, 1), theta), 1, shape);
}

BlockOrder block_order(OnnxNode& n) {
  return n.choice<BlockOrder>(
      "mode", "DCR", {{"DCR", BlockOrder::kBlocksFirst}, {"CRD", BlockOrder::kChannelsFirst}});
}

Results depth_to_space(OnnxNode& n) {
  return n.builder().add(DepthToSpace{n.integer("blocksize"), block_order(n)}, n[0]);
}

Results space_to_depth(OnnxNode& n) {
  return n.builder().add(SpaceToDepth{n.integer("blocksize"), block_order(n)}, n[0]);
}

}  // namespace

Importers image_importers() {
  return {
      {"AffineGrid", 20, affine_grid}, {"DepthToSpace", 1, depth_to_space},
      {"GridSample", 16, grid_sample}, {"Resize", 10, resize_10},
      {"Resize", 11, resize_11},       {"SpaceToDepth", 1, space_to_depth},
      {"Upsample", 1, upsample},       {"com.microsoft.GridSample", 1, grid_sample},
  };
}

}  // namespace pippin::onnx
