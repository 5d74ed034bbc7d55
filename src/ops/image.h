// Ops that resample or rearrange pictures.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// Resamples `axes` to `sizes`. The optional `scales` (fp32, one an axis) set the grid's pitch in
/// position of size out / size in. `roi` (the starts, then the ends, from 0 to 1) is for kCrop
/// alone. Integers are interpolated as floats and rounded.
struct Resize {
  static constexpr std::string_view kName = "resize";
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  /// Where in the input the output's position i lies.
  enum class Grid : uint8_t {
    kHalfPixel,           ///< (i + 0.5) / scale - 0.5
    kHalfPixelSymmetric,  ///< The same, centred where the scale gives no whole size.
    kPytorchHalfPixel,    ///< The same as kHalfPixel, but 0 for an output of size 1.
    kAlignCorners,        ///< i * (in - 1) / (out - 1)
    kAsymmetric,          ///< i / scale
    kHalfPixelUnshifted,  ///< (i + 0.5) / scale
    kCrop,                ///< kAlignCorners within `roi`, and `outside` beyond the input.
  };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
  Ints axes;
  Mode mode = Mode::kNearest;
  Grid grid = Grid::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;  ///< For kNearest.
  double cubic_a = -0.75;
  bool exclude_outside =
      false;               ///< Taps beyond the edge get no weight, in place of the edge's value.
  bool antialias = false;  ///< The filter widens when shrinking.
  double outside = 0;
  static auto fields() {
    return std::tuple{
        Field{"axes", &Resize::axes},           Field{"mode", &Resize::mode},
        Field{"grid", &Resize::grid},           Field{"rounding", &Resize::rounding},
        Field{"cubic_a", &Resize::cubic_a},     Field{"exclude_outside", &Resize::exclude_outside},
        Field{"antialias", &Resize::antialias}, Field{"outside", &Resize::outside}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value sizes, Value scales, Value roi) const;
  Value decompose(Value x, Value sizes, Value scales, Value roi) const;
};

/// Samples channels-first x at `grid` [batch, spatial axes..., coordinates]. Coordinates run from
/// -1 to 1 and name the last axis first.
struct GridSample {
  static constexpr std::string_view kName = "grid_sample";
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };
  Resize::Mode mode = Resize::Mode::kLinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;  ///< -1 and 1 are the centres of the end pixels, not their edges.
  static auto fields() {
    return std::tuple{Field{"mode", &GridSample::mode}, Field{"padding", &GridSample::padding},
                      Field{"align_corners", &GridSample::align_corners}};
  }
  static Facts facts() {
    return {.axes = AxisMap::fixed(), .hazards = {.computes_positions = true, .position_input = 1}};
  }
  Type infer(Value x, Value grid) const;
  Value decompose(Value x, Value grid) const;
};

/// How a block's positions and the channels share the deep axis.
enum class BlockOrder : uint8_t {
  kBlocksFirst,    ///< [row, column, channel], as in TensorFlow.
  kChannelsFirst,  ///< [channel, row, column], as in a pixel shuffle.
};

/// [N, C * block * block, H, W] to [N, C, H * block, W * block].
struct DepthToSpace {
  static constexpr std::string_view kName = "depth_to_space";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t block;
  BlockOrder order = BlockOrder::kBlocksFirst;
  static auto fields() {
    return std::tuple{Field{"block", &DepthToSpace::block}, Field{"order", &DepthToSpace::order}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// The reverse.
struct SpaceToDepth {
  static constexpr std::string_view kName = "space_to_depth";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t block;
  BlockOrder order = BlockOrder::kBlocksFirst;
  static auto fields() {
    return std::tuple{Field{"block", &SpaceToDepth::block}, Field{"order", &SpaceToDepth::order}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// Deals the channels of `groups` equal groups in turn: one of each group, then the next of each.
struct ChannelShuffle {
  static constexpr std::string_view kName = "channel_shuffle";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t groups;
  static auto fields() { return std::tuple{Field{"groups", &ChannelShuffle::groups}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

}  // namespace pippin
