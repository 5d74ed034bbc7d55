#include "ops/image.h"

#include <array>

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"

namespace pippin::coreml {
namespace {

using Grid = Resize::Grid;

/// The factors for the last two axes, if they are whole numbers and no other axis changes.
std::optional<Ints> whole_factors(const Resize& op, const Node& node) {
  const Value x = node.input(0);
  const Value scales = node.input(2);
  if (x.rank() < 3 || (scales && scales.constant() == nullptr)) return std::nullopt;
  Ints factors(x.rank(), 1);
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Dim& in = x.dim(op.axes[i]);
    const Dim& out = node.output().dim(op.axes[i]);
    const int64_t factor = out.lowest() / std::max<int64_t>(in.lowest(), 1);
    if (factor < 1 || out != in * factor) return std::nullopt;
    if (scales && scales.tensor("scales").to_doubles()[i] != static_cast<double>(factor))
      return std::nullopt;
    factors[op.axes[i]] = factor;
  }
  if (!all_equal(sublist(factors, 0, x.rank() - 2), 1)) return std::nullopt;
  return sublist(factors, x.rank() - 2);
}

bool is_centred(Grid grid) {
  return grid == Grid::kHalfPixel || grid == Grid::kHalfPixelSymmetric ||
         grid == Grid::kPytorchHalfPixel;
}

/// Whether position i of the result is position i / factor of the input.
bool repeats_pixels(const Resize& op, int64_t largest_factor) {
  using enum Resize::Rounding;
  if (is_centred(op.grid)) return op.rounding == kHalfDown || op.rounding == kHalfUp;
  if (op.grid == Grid::kHalfPixelUnshifted) return op.rounding == kFloor;
  return op.grid == Grid::kAsymmetric &&
         (op.rounding == kFloor || (op.rounding == kHalfDown && largest_factor <= 2));
}

// Core ML's ops for other factors are not dependable, so those are spelled with gathers.
Legality check(const Resize& op, const Node& node, int spec) {
  const std::optional<Ints> factors = whole_factors(op, node);
  if (!factors) return Objection{"Core ML enlarges only the last two axes, by whole factors"};
  if (op.mode == Resize::Mode::kNearest)
    return needs(repeats_pixels(op, sorted(*factors).back()), "Core ML picks other pixels");
  const bool has_grid = is_centred(op.grid) || op.grid == Grid::kAlignCorners ||
                        (op.grid == Grid::kAsymmetric && spec >= kIos16);
  return needs(op.mode == Resize::Mode::kLinear && has_grid, "Core ML has no such interpolation");
}

void write(Emitter& out, const Resize& op, const Node& node) {
  const Ints factors = whole_factors(op, node).value();
  Arguments arguments{{"x", node.input(0)},
                      {"scale_factor_height", factors[0]},
                      {"scale_factor_width", factors[1]}};
  if (op.mode == Resize::Mode::kNearest)
    return out.emit("upsample_nearest_neighbor", arguments, node);
  arguments.emplace_back("align_corners", op.grid == Grid::kAlignCorners);
  if (out.spec() >= kIos16) arguments.emplace_back("half_pixel_centers", is_centred(op.grid));
  out.emit("upsample_bilinear", arguments, node);
}

Legality check(const GridSample& op, const Node& node, int spec) {
  const bool reflects_otherwise =
      op.padding == GridSample::Padding::kReflection && !op.align_corners;
  return needs(spec >= kIos16 && node.input(0).rank() == 4 && op.mode == Resize::Mode::kLinear &&
                   !reflects_otherwise,
               "Core ML has no such sampling");
}

void write(Emitter& out, const GridSample& op, const Node& node) {
  constexpr std::array kPaddings = {"constant", "border", "reflection"};
  out.emit("resample",
           {{"x", node.input(0)},
            {"coordinates", node.input(1)},
            {"sampling_mode", "bilinear"},
            {"padding_mode", kPaddings.at(static_cast<size_t>(op.padding))},
            {"padding_value", real(0, node.input(0))},
            {"coordinates_mode", "normalized_minus_one_to_one"},
            {"align_corners", op.align_corners}},
           node);
}

void write(Emitter& out, const DepthToSpace& op, const Node& node) {
  const Argument x("x", node.input(0));
  if (op.order == BlockOrder::kBlocksFirst)
    return out.emit("depth_to_space", {x, {"block_size", op.block}}, node);
  out.emit("pixel_shuffle", {x, {"upscale_factor", op.block}}, node);
}

Legality check(const SpaceToDepth& op, const Node& /*node*/, int spec) {
  return needs(op.order == BlockOrder::kBlocksFirst || spec >= kIos16,
               "a pixel unshuffle needs ios16");
}

void write(Emitter& out, const SpaceToDepth& op, const Node& node) {
  const Argument x("x", node.input(0));
  if (op.order == BlockOrder::kBlocksFirst)
    return out.emit("space_to_depth", {x, {"block_size", op.block}}, node);
  out.emit("pixel_unshuffle",
           {x, {"downscale_factor", Tensor::of<int64_t>({}, {op.block}).cast(DType::kUInt32)}},
           node);
}

}  // namespace

Lowerings image_lowerings() {
  return {
      lowering<Resize, check, write>(Takes::kFloats),
      lowering<GridSample, check, write>(Takes::kFloats),
      lowering<DepthToSpace, write>(Takes::kFloats),
      lowering<SpaceToDepth, check, write>(Takes::kFloats),
  };
}

}  // namespace pippin::coreml
