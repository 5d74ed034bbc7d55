// The older layers that join, cut, pad and resize.
#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/write/classic.h"
#include "ops/image.h"
#include "ops/remedies.h"
#include "ops/shape.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

template <class T>
Legality write_view(Emitter& out, const T& /*op*/, const Node& node) {
  const Value x = node.input(0);
  const Dims& shape = node.output().shape();
  if (!is_plain(shape) && without_ones(shape) != without_ones(x.shape()))
    return Objection{"the shape is known only at run time"};
  out.bind(node.output(), out.any(x));
  return {};
}

Legality write(Emitter& out, const Concat& op, const Node& node) {
  const auto computed = std::find_if(node.inputs.begin(), node.inputs.end(),
                                     [](Value part) { return part.constant() == nullptr; });
  const Frame frame = out.frame_of(computed != node.inputs.end() ? *computed : node.input(0));
  if (frame.from_end(op.axis) != kChannels || node.inputs.size() < 2)
    return Objection{"the layer joins channels"};
  Blobs parts;
  for (const Value part : node.inputs) parts.push_back(out.framed(part, frame));
  return out.emit({"concat"}, parts, node.output(), frame.embed(node.output().shape()));
}

Legality write(Emitter& out, const Split& op, const Node& node) {
  const Frame frame = out.frame_of(node.input(0));
  if (frame.from_end(op.axis) != kChannels || op.sizes.size() < 2 ||
      !all_equal(op.sizes, op.sizes[0])) {
    return Objection{"the layer splits channels evenly"};
  }
  const std::vector<Dims> shapes(op.sizes.size(), frame.embed(node.output().shape()));
  const Layer layer{"split", Writer().integer(pb::split::kNOutputs, std::ssize(shapes))};
  const Blobs parts = out.add_multiple(layer, {out.framed(node.input(0), frame)}, shapes);
  for (size_t i = 0; i < parts.size(); ++i) out.bind(node.output(i), parts[i]);
  return {};
}

/// Top, left, bottom and right, from amounts before and after each axis. Refuses other axes.
Ints plane_borders(const Frame& frame, const Dims& before, const Dims& after) {
  Ints amounts(4);
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t index = frame.from_end(axis);
    refuse_unless(index >= kHeight && frame.rank >= 3, "the layer works on the borders of planes");
    amounts[index - kHeight] = before[axis].value();
    amounts[index - kHeight + 2] = after[axis].value();
  }
  return amounts;
}

Legality write_crop(Emitter& out, const Slice& op, const Node& node) {
  if (!has_constant_inputs(node, 1) || !all_equal(op.steps, 1))
    return Objection{"a crop has fixed borders"};
  const Value x = node.input(0);
  const Ints starts = node.input(1).ints("starts");
  const Ints ends = node.input(2).ints("ends");
  Dims before(x.rank());
  Dims after(x.rank());
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Dim& size = x.dim(op.axes[i]);
    const Slice::Span span =
        Slice::span(starts[i], ends[i], 1, size).value_or(Slice::Span{Dim::fresh(), 0});
    // Where the size is free, it is taken to be larger than the borders.
    const bool has_borders =
        !size.is_static() && starts[i] >= 0 && (ends[i] < 0 || ends[i] >= Dim::kUnbounded);
    before[op.axes[i]] = has_borders ? starts[i] : span.first;
    after[op.axes[i]] = has_borders ? max(0 - Dim(ends[i]), 0) : size - span.first - span.count;
  }
  const Frame frame = out.frame_of(x);
  const Layer layer{"crop", Writer().message(pb::crop::kCropAmounts,
                                             borders(plane_borders(frame, before, after)))};
  return out.emit(layer, {out.framed(x, frame)}, node.output(), frame.embed(node.output().shape()));
}

Legality write(Emitter& out, const Slice& /*op*/, const Node& node) {
  const std::vector<AxisSlice> parts = forward_slices(node);
  const Frame frame = out.frame_of(node.input(0));
  if (parts.size() != 1 || frame.rank < 3 || frame.from_end(parts[0].axis) < kChannels)
    return Objection{"the layer slices one of the last three axes"};
  out.bind(node.output(), slice_blob(out, out.framed(node.input(0), frame),
                                     frame.from_end(parts[0].axis), parts[0]));
  return {};
}

Legality write(Emitter& out, const Pad& op, const Node& node) {
  namespace f = pb::padding;
  if (!has_constant_inputs(node, 1)) return Objection{"the layer's borders are fixed"};
  const Value x = node.input(0);
  const Ints amounts = node.input(1).ints("pads");
  if (sorted(amounts).front() < 0) return Objection{"the layer cannot crop", crop_then_pad};
  const Frame frame = out.frame_of(x);
  Writer parameters;
  if (op.mode == Pad::Mode::kConstant) {
    parameters.message(f::kConstant,
                       Writer().float32(pb::padding_constant::kValue,
                                        node.input(2) ? node.input(2).scalar().value_or(0) : 0));
  } else if (op.mode == Pad::Mode::kEdge) {
    parameters.message(f::kReplication, {});
  } else {
    for (int64_t i = 0; i < std::ssize(amounts); ++i) {
      refuse_unless(op.mode == Pad::Mode::kReflect && amounts[i] < x.dim(i % x.rank()).highest(),
                    "no layer pads in this way");
    }
    parameters.message(f::kReflection, {});
  }
  parameters.message(f::kPaddingAmounts,
                     borders(plane_borders(frame, to_dims(sublist(amounts, 0, x.rank())),
                                           to_dims(sublist(amounts, x.rank())))));
  return out.emit({"padding", parameters}, {out.framed(x, frame)}, node.output(),
                  frame.embed(node.output().shape()));
}

/// Whether enlarging by a whole factor repeats each pixel that many times.
bool repeats_pixels(const Resize& op, int64_t factor) {
  using enum Resize::Grid;
  using enum Resize::Rounding;
  if (op.grid == kAsymmetric)
    return op.rounding == kFloor || (op.rounding == kHalfDown && factor <= 2);
  if (op.grid == kHalfPixelUnshifted) return op.rounding == kFloor;
  return op.grid <= kPytorchHalfPixel && (op.rounding == kHalfDown || op.rounding == kHalfUp);
}

/// By how much a size grows, or 0 if not by a whole factor.
int64_t whole_factor(const Dim& from, const Dim& to) {
  const int64_t factor = to.lowest() / std::max<int64_t>(from.lowest(), 1);
  return from * factor == to ? factor : 0;
}

Layer upsample(Emitter& out, const Resize& op, const Ints& factors) {
  namespace f = pb::upsample;
  Writer parameters;
  parameters.integers(f::kScalingFactor, factors);
  if (op.mode == Resize::Mode::kNearest) {
    refuse_unless(repeats_pixels(op, std::max(factors[0], factors[1])),
                  "no layer takes these neighbours");
    return {"upsample", parameters};
  }
  parameters.integer(f::kMode, f::kBilinear);
  if (op.grid == Resize::Grid::kAsymmetric) return {"upsample", parameters};
  refuse_unless(op.grid <= Resize::Grid::kAlignCorners, "no layer samples on this grid");
  out.need(kIos14, "upsampling on this grid");
  const bool is_aligned = op.grid == Resize::Grid::kAlignCorners;
  return {"upsample",
          parameters.integer(f::kLinearUpsampleMode,
                             is_aligned ? f::kAlignCornersTrue : f::kAlignCornersFalse)};
}

Layer resize_bilinear(const Resize& op, const Dims& size) {
  const bool is_aligned = op.grid == Resize::Grid::kAlignCorners;
  refuse_unless(
      op.mode == Resize::Mode::kLinear && (is_aligned || op.grid == Resize::Grid::kAsymmetric),
      "no layer samples on this grid");
  const int method =
      is_aligned ? pb::sampling_mode::kStrictAlignEndpointsMode : pb::sampling_mode::kUpsampleMode;
  Writer parameters;
  parameters.integers(pb::resize_bilinear::kTargetSize, to_ints(size));
  return {"resizeBilinear",
          parameters.message(pb::resize_bilinear::kMode,
                             Writer().integer(pb::sampling_mode::kSamplingMethod, method))};
}

/// The layers take the pitch of their grid from the two sizes.
bool has_plain_pitch(const Resize& op, const Node& node) {
  if (!node.input(2) || op.grid == Resize::Grid::kAlignCorners) return true;
  const std::vector<double> scales = node.input(2).tensor("the scales").to_doubles();
  for (size_t i = 0; i < scales.size(); ++i) {
    const Dim& from = node.input(0).dim(op.axes[i]);
    const Dim& to = node.output().dim(op.axes[i]);
    if (scales[i] == static_cast<double>(whole_factor(from, to))) continue;
    if (static_cast<float>(to.value()) / static_cast<float>(from.value()) !=
        static_cast<float>(scales[i]))
      return false;
  }
  return true;
}

Legality write(Emitter& out, const Resize& op, const Node& node) {
  const Value x = node.input(0);
  const bool interpolates = op.mode != Resize::Mode::kNearest;
  if (op.mode == Resize::Mode::kCubic || op.antialias || (interpolates && !is_float(x.dtype())) ||
      !has_plain_pitch(op, node)) {
    return Objection{"no layer resizes in this way"};
  }
  const Frame frame = out.frame_of(x);
  const Dims from = frame.embed(x.shape());
  const Dims to = frame.embed(node.output().shape());
  const int64_t plane = frame.rank - 2;
  if (plane < 1 || sublist(from, 0, plane) != sublist(to, 0, plane))
    return Objection{"the layers resize planes"};
  const Ints factors{whole_factor(from[plane], to[plane]), whole_factor(from.back(), to.back())};
  const bool has_size = op.grid == Resize::Grid::kAlignCorners && is_static(sublist(to, plane));
  const Layer layer = contains(factors, 0) || has_size ? resize_bilinear(op, sublist(to, plane))
                                                       : upsample(out, op, factors);
  return out.emit(layer, {out.framed(x, frame)}, node.output(), to);
}

Legality reorganise(Emitter& out, int mode, int64_t block, const Node& node) {
  if (block == 1) return Objection{"a block must be larger than 1"};
  const Value x = node.input(0);
  const Layer layer{"reorganizeData", Writer()
                                          .integer(pb::reorganize_data::kMode, mode)
                                          .integer(pb::reorganize_data::kBlockSize, block)};
  return out.emit(layer, {out.shaped(x, as_planes(out, x, x.shape()))}, node.output(),
                  as_planes(out, x, node.output().shape()));
}

Value shuffle_then_spread(const Node& node) {
  Builder& b = node.builder();
  const Value shuffled = b.add(ChannelShuffle{node.output().dim(1).value()}, node.input(0));
  return b.add(DepthToSpace{node.as<DepthToSpace>()->block}, shuffled);
}

Value gather_then_shuffle(const Node& node) {
  const int64_t block = node.as<SpaceToDepth>()->block;
  return node.builder().add(ChannelShuffle{block * block},
                            node.builder().add(SpaceToDepth{block}, node.input(0)));
}

Legality write(Emitter& out, const DepthToSpace& op, const Node& node) {
  if (op.order != BlockOrder::kBlocksFirst)
    return Objection{"the channels are in another order", remedy(shuffle_then_spread)};
  return reorganise(out, pb::reorganize_data::kDepthToSpace, op.block, node);
}

Legality write_pixel_shuffle(Emitter& out, const DepthToSpace& op, const Node& node) {
  if (op.order != BlockOrder::kChannelsFirst) return Objection{"it is no pixel shuffle"};
  out.need(kIos14, "a pixel shuffle");
  return reorganise(out, pb::reorganize_data::kPixelShuffle, op.block, node);
}

Legality write(Emitter& out, const SpaceToDepth& op, const Node& node) {
  if (op.order != BlockOrder::kBlocksFirst)
    return Objection{"the channels are in another order", remedy(gather_then_shuffle)};
  return reorganise(out, pb::reorganize_data::kSpaceToDepth, op.block, node);
}

}  // namespace

std::vector<AxisSlice> forward_slices(const Node& node) {
  const Slice& op = *node.as<Slice>();
  const Ints starts = node.input(1).ints("the starts");
  const Ints ends = node.input(2).ints("the ends");
  std::vector<AxisSlice> parts;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Dim& size = node.input(0).dim(op.axes[i]);
    const std::optional<Slice::Span> span = Slice::span(starts[i], ends[i], op.steps[i], size);
    if (!span || op.steps[i] < 0) refuse("the layer slices forwards");
    if (span->count != size)
      parts.push_back({op.axes[i], span->first.value(), span->count.value(), op.steps[i]});
  }
  return parts;
}

Blob slice_blob(Emitter& out, const Blob& blob, int64_t index, const AxisSlice& part) {
  namespace f = pb::slice;
  Writer parameters;
  parameters.integer(f::kStartIndex, part.first)
      .integer(f::kEndIndex, part.first + (part.count - 1) * part.step + 1);
  parameters.integer(f::kStride, part.step)
      .integer(f::kAxis, index == kChannels ? f::kChannelAxis
                         : index == kHeight ? f::kHeightAxis
                                            : f::kWidthAxis);
  Dims shape = blob.shape;
  shape.end()[index] = part.count;
  return out.add({"slice", parameters}, {blob}, shape);
}

Lowerings classic_shapes() {
  return {
      lowering<Reshape, write_view>(),
      lowering<Squeeze, write_view>(),
      lowering<Unsqueeze, write_view>(),
      lowering<Concat, write>(),
      lowering<Split, write>(),
      lowering<Slice, write_crop>(),
      lowering<Slice, write>(),
      lowering<Pad, write>(),
      lowering<Resize, write>(),
      lowering<DepthToSpace, write>(),
      lowering<DepthToSpace, write_pixel_shuffle>(),
      lowering<SpaceToDepth, write>(),
  };
}

}  // namespace pippin::coreml::nn
