// Ops that resize, resample or rearrange pictures, and the choice among boxes.
#include "ops/image.h"

#include "base/choice.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

constexpr DType kReal = DType::kFloat32;

Sampling sampling(const Operation& op) {
  using enum Sampling;
  return choose<Sampling>("sampling_mode", op.text("sampling_mode", "DEFAULT"),
                          {{"STRICT_ALIGN_CORNERS", kStrictAlignCorners},
                           {"ALIGN_CORNERS", kAlignCorners},
                           {"DEFAULT", kDefault},
                           {"OFFSET_CORNERS", kOffsetCorners},
                           {"UNALIGN_CORNERS", kUnalignCorners}});
}

Value target_size(const Operation& op) {
  return op.b.ints({op.integer("target_size_height", 1), op.integer("target_size_width", 1)});
}

Value upsampled_size(const Operation& op) {
  return scaled_size(op.input("x"), op.number("scale_factor_height", 1),
                     op.number("scale_factor_width", 1));
}

Value read_resize_bilinear(const Operation& op) {
  return resize_linear(op.wide("x"), target_size(op), sampling(op));
}

Value read_resize_nearest_neighbor(const Operation& op) {
  return resize_nearest(op.input("x"), target_size(op), /*from_centres=*/true);
}

Value read_upsample_nearest_neighbor(const Operation& op) {
  return resize_nearest(op.input("x"), upsampled_size(op));
}

Value read_upsample_bilinear(const Operation& op) {
  const bool aligned = op.flag("align_corners", true);
  const bool centred = op.flag("half_pixel_centers", !aligned);
  require(!aligned || !centred, "align_corners and half_pixel_centers exclude each other");
  const Sampling unaligned = centred ? Sampling::kUnalignCorners : Sampling::kDefault;
  return resize_linear(op.wide("x"), upsampled_size(op),
                       aligned ? Sampling::kStrictAlignCorners : unaligned);
}

Value read_resize(const Operation& op) {
  const Value x = op.wide("x");
  const Value shape = op.sizes("shape");
  const int64_t count = op.integer("resized_dims");
  require(0 < count && count <= std::min(shape.dim(0).value(), x.rank()),
          "cannot resize {} axes of {}", count, x.type());
  const Value wanted = slice(shape, 0, shape.dim(0) - count, shape.dim(0));
  const Value size =
      select(equal(wanted, 0), sizes(op.b, sublist(x.shape(), x.rank() - count)), wanted);
  const Sampling grid = sampling(op);
  if (choose<bool>("interpolation_mode", op.text("interpolation_mode", "LINEAR"),
                   {{"LINEAR", true}, {"NEAREST_NEIGHBOR", false}})) {
    return resize_linear(x, size, grid);
  }
  refuse_unless(grid == Sampling::kDefault || grid == Sampling::kUnalignCorners,
                "nearest-neighbour resizing is not supported with {}",
                op.text("sampling_mode", "DEFAULT"));
  return resize_nearest(x, size, /*from_centres=*/true);
}

/// `points` is [B,h,w,2], with x before y.
Value sample_points(const Operation& op, Value x, Value points) {
  using enum Pad::Mode;
  const Sampler sampler{choose<bool>("sampling_mode", op.text("sampling_mode"),
                                     {{"nearest", true}, {"bilinear", false}}),
                        choose<Pad::Mode>("padding_mode", op.text("padding_mode"),
                                          {{"constant", kConstant},
                                           {"border", kEdge},
                                           {"reflection", kReflect},
                                           {"symmetric", kSymmetric}}),
                        op.number("padding_value")};
  const std::string mode = op.text("coordinates_mode");
  const bool aligned = op.flag("align_corners");
  const auto in_pixels = [&](Value coordinate, const Dim& length) {
    if (mode == "unnormalized") return coordinate;
    const bool is_signed =
        choose<bool>("coordinates_mode", mode,
                     {{"normalized_minus_one_to_one", true}, {"normalized_zero_to_one", false}});
    const Value fraction = is_signed ? (coordinate + 1) / 2 : coordinate;
    const Value size = size_value(op.b, length, kReal);
    return aligned ? fraction * (size - 1) : fraction * size - 0.5;
  };
  require_shape(points, {x.dim(0), points.dim(1), points.dim(2), 2}, "coordinates");
  const Value rows = in_pixels(take(points, 3, 1), x.dim(2));
  return sample(x, rows, in_pixels(take(points, 3, 0), x.dim(3)), sampler);
}

Value read_resample(const Operation& op) {
  const Value x = op.wide("x");
  return sample_points(op, x, cast(op.input("coordinates"), kReal));
}

Value read_affine(const Operation& op) {
  refuse_unless(
      op.text("coordinates_mode") == "normalized_minus_one_to_one" && op.flag("align_corners"),
      "only aligned coordinates from -1 to 1 are supported");
  const Value x = op.wide("x");
  const int64_t height = op.integer("output_height");
  const int64_t width = op.integer("output_width");
  const auto spread = [&](int64_t count, int64_t axis) {
    const Value line = cast(arange(op.b, count), kReal) * 2 / std::max<int64_t>(count - 1, 1) - 1;
    return expand(along(line, axis, 2), {height, width});
  };
  const Value grid =
      stack({spread(width, 1), spread(height, 0), full(op.b, {height, width}, 1, kReal)}, 2);
  const Value matrices = op.wide("transform_matrix");
  const Value points = matmul_transposed(grid, reshape(matrices, {matrices.dim(0), 1, 2, 3}));
  return sample_points(op, x, expand(points, {x.dim(0), height, width, 2}));
}

Value read_crop_resize(const Operation& op) {
  using enum BoxFormat;
  const auto format = choose<BoxFormat>("box_coordinate_mode",
                                        op.text("box_coordinate_mode", "CORNERS_HEIGHT_FIRST"),
                                        {{"CORNERS_HEIGHT_FIRST", kCornersHeightFirst},
                                         {"CORNERS_WIDTH_FIRST", kCornersWidthFirst},
                                         {"CENTER_SIZE_HEIGHT_FIRST", kCentreHeightFirst},
                                         {"CENTER_SIZE_WIDTH_FIRST", kCentreWidthFirst}});
  const CropResize how{op.integer("target_height", 1),
                       op.integer("target_width", 1),
                       op.flag("normalized_coordinates"),
                       op.number("spatial_scale", 1),
                       format,
                       sampling(op),
                       op.number("pad_value", 0)};
  const Value x = op.wide("x");
  if (op.spec < kIos17) return crop_resize_regions(x, op.wide("roi"), how);
  const Value boxes = op.wide("boxes");
  const Value images = op.has("box_indices") ? op.sizes("box_indices") : arange(op.b, boxes.dim(0));
  return crop_resize(gather_in_range(x, images, 0), boxes, how);
}

Value crop_axis(Value x, int64_t axis, const Ints& amounts) {
  require(amounts.size() == 2 && amounts[0] >= 0 && amounts[1] >= 0, "cannot crop by {}", amounts);
  return slice(x, axis, amounts[0], x.dim(axis) - amounts[1]);
}

Value read_crop(const Operation& op) {
  return crop_axis(crop_axis(op.input("x"), -2, op.ints("crop_height")), -1, op.ints("crop_width"));
}

Value read_depth_to_space(const Operation& op) {
  return op.b.add(DepthToSpace{op.integer("block_size")}, op.input("x"));
}
Value read_space_to_depth(const Operation& op) {
  return op.b.add(SpaceToDepth{op.integer("block_size")}, op.input("x"));
}

Value read_pixel_shuffle(const Operation& op) {
  return op.b.add(DepthToSpace{op.integer("upscale_factor"), BlockOrder::kChannelsFirst},
                  op.input("x"));
}

Value read_pixel_unshuffle(const Operation& op) {
  return op.b.add(SpaceToDepth{op.integer("downscale_factor"), BlockOrder::kChannelsFirst},
                  op.input("x"));
}

Ints block_shape(const Operation& op, std::string_view margins) {
  require_rank(op.input("x"), 4, "its input");
  require_shape(op.input(margins), {2, 2}, margins);
  Ints block = op.ints("block_shape");
  require(block.size() == 2 && block[0] > 0 && block[1] > 0, "{} is not a block's shape", block);
  return block;
}

Value read_space_to_batch(const Operation& op) {
  const Ints block = block_shape(op, "paddings");
  const Ints pads = op.ints("paddings");
  const Value x = pad(op.input("x"), {0, 0, pads[0], pads[2]}, {0, 0, pads[1], pads[3]});
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), floor_div(x.dim(2), block[0]), block[0],
                                   floor_div(x.dim(3), block[1]), block[1]});
  return merge_axes(transpose(blocks, {3, 5, 0, 1, 2, 4}), 0, 3);
}

Value read_batch_to_space(const Operation& op) {
  const Ints block = block_shape(op, "crops");
  const Ints crops = op.ints("crops");
  const Value x = op.input("x");
  const Value blocks =
      split_axis(x, 0, {block[0], block[1], floor_div(x.dim(0), element_count(block))});
  const Value whole = merge_axes(merge_axes(transpose(blocks, {2, 3, 4, 0, 5, 1}), 4, 6), 2, 4);
  return crop_axis(crop_axis(whole, 2, sublist(crops, 0, 2)), 3, sublist(crops, 2));
}

Values read_non_maximum_suppression(const Operation& op) {
  const Suppression how{op.wide("iou_threshold"), op.optional_wide("score_threshold"),
                        op.integer("max_boxes"), op.flag("per_class_suppression"),
                        /*keeps_one=*/true};
  const Value boxes = op.wide("boxes");
  const Value scores = op.wide("scores");
  if (op.spec < kIos17) return suppress_boxes(boxes, scores, how);
  const Values kept = suppress_boxes(swap_axes(boxes, 1, 2), swap_axes(scores, 1, 2), how);
  return {swap_axes(kept[0], 1, 2), swap_axes(kept[1], 1, 2), kept[2]};
}

}  // namespace

Importers image_importers() {
  return {
      {"affine", read_affine},
      {"batch_to_space", read_batch_to_space},
      {"crop", read_crop},
      {"crop_resize", read_crop_resize},
      {"depth_to_space", read_depth_to_space},
      {"non_maximum_suppression", read_non_maximum_suppression},
      {"pixel_shuffle", read_pixel_shuffle},
      {"pixel_unshuffle", read_pixel_unshuffle},
      {"resample", read_resample},
      {"resize", read_resize},
      {"resize_bilinear", read_resize_bilinear},
      {"resize_nearest_neighbor", read_resize_nearest_neighbor},
      {"space_to_batch", read_space_to_batch},
      {"space_to_depth", read_space_to_depth},
      {"upsample_bilinear", read_upsample_bilinear},
      {"upsample_nearest_neighbor", read_upsample_nearest_neighbor},
  };
}

}  // namespace pippin::coreml
