// Convolution, pooling and the other layers that work on planes.
#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/layer.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::coreml::nn {
namespace {

using wire::Message;

/// Top, left, bottom, right.
Dims borders(const Message& amounts) {
  const std::vector<Message> edges = amounts.messages(pb::border_amounts::kBorderAmounts);
  if (edges.empty()) return Dims(4);
  require(edges.size() == 2, "expects borders for 2 axes, got {}", edges.size());
  const Ints all{edges[0].integer(pb::edge_sizes::kStartEdgeSize),
                 edges[1].integer(pb::edge_sizes::kStartEdgeSize),
                 edges[0].integer(pb::edge_sizes::kEndEdgeSize),
                 edges[1].integer(pb::edge_sizes::kEndEdgeSize)};
  require(sorted(all).front() >= 0, "the borders {} are too large", all);
  return to_dims(all);
}

/// How a window meets the edges.
struct Padding {
  Dims amounts;
  std::optional<SamePadding> same = {};

  Dims resolve(Value x, const Ints& kernel, const Ints& strides, const Ints& dilations) const {
    return same ? same_pads(x, kernel, strides, dilations, *same) : amounts;
  }
};

Padding padding_2d(const LayerView& l, int valid, int same) {
  require(l.has(valid) || l.has(same), "the type of padding is not set");
  if (l.has(valid)) return {borders(l.message(valid).message(pb::valid_padding::kPaddingAmounts))};
  const int64_t mode = l.message(same).integer(pb::same_padding::kAsymmetryMode);
  return {Dims(4), l.choice(mode, {SamePadding::kMoreAfter, SamePadding::kMoreBefore})};
}

Ints integers_at(const LayerView& l, std::initializer_list<int> fields) {
  Ints values;
  for (const int field : fields) values.push_back(l.integer(field));
  return values;
}

/// The 3-D layers number their types of padding alike.
Padding padding_3d(int64_t type, const Ints& custom) {
  if (type == pb::convolution_3d::kSame) return {Dims(6), SamePadding::kMoreAfter};
  return {type == pb::convolution_3d::kCustom ? to_dims(custom) : Dims(6)};
}

/// `wanted` is the result's spatial shape, or empty.
Value deconvolve(const Conv& how, const Padding& padding, const Ints& wanted, Value x, Value weight,
                 Value bias) {
  const size_t axes = how.strides.size();
  require(wanted.empty() || wanted.size() == axes, "the output shape {} does not suit {}", wanted,
          x.type());
  Dims pads = padding.amounts;
  for (size_t i = 0; i < axes && (padding.same || !wanted.empty()); ++i) {
    const Dim full =
        (x.dim(2 + i) - 1) * how.strides[i] + (weight.dim(2 + i) - 1) * how.dilations[i] + 1;
    const Dim excess = full - (wanted.empty() ? x.dim(2 + i) * how.strides[i] : Dim(wanted[i]));
    if (padding.same)
      pads[i] = floor_div(max(excess, 0) + (padding.same == SamePadding::kMoreBefore ? 1 : 0), 2);
    pads[axes + i] = excess - pads[i];
  }
  return x.builder().add(ConvTranspose{how.strides, how.dilations, to_ints(pads), how.groups}, x,
                         weight, bias);
}

Value convolve(const Conv& how, const Padding& padding, Value x, Value weight, Value bias) {
  const Ints kernel = to_ints(sublist(weight.shape(), 2));
  return conv(how, padding.resolve(x, kernel, how.strides, how.dilations), x, weight, bias);
}

Value read_convolution(const LayerView& l) {
  namespace f = pb::convolution;
  const Conv how{.strides = l.list_or(f::kStride, {1, 1}),
                 .dilations = l.list_or(f::kDilationFactor, {1, 1}),
                 .groups = std::max<int64_t>(l.integer(f::kNGroups), 1)};
  const Ints kernel = l.list_or(f::kKernelSize, {3, 3});
  const int64_t outputs = l.integer(f::kOutputChannels);
  const int64_t channels = l.integer(f::kKernelChannels);
  const Padding padding = padding_2d(l, f::kValid, f::kSame);
  const Value bias = l.weights_if(f::kHasBias, f::kBias, {outputs});
  if (l.has_input(1)) {
    require(l.context.exact_ranks && !l.boolean(f::kIsDeconvolution) && !bias &&
                all_equal(how.dilations, 1),
            "weights as an input need exact ranks, and allow no bias, dilation or deconvolution");
    require(!l.context.strict || how.groups == 1, "rule 36: weights as an input allow no groups");
  }
  return on_images(l.ranked_input(4), [&](Value x) {
    if (l.boolean(f::kIsDeconvolution)) {
      const Value weight =
          l.weights(f::kWeights, chain({channels, outputs / how.groups}, kernel), 1);
      return deconvolve(how, padding, l.integers(f::kOutputShape), x, weight, bias);
    }
    const Value weight = l.has_input(1)
                             ? l.input(1)
                             : l.layer_weights(f::kWeights, chain({outputs, channels}, kernel));
    return convolve(how, padding, x, weight, bias);
  });
}

Value read_convolution_3d(const LayerView& l) {
  namespace f = pb::convolution_3d;
  const Conv how{
      .strides = integers_at(l, {f::kStrideDepth, f::kStrideHeight, f::kStrideWidth}),
      .dilations = integers_at(l, {f::kDilationDepth, f::kDilationHeight, f::kDilationWidth}),
      .groups = std::max<int64_t>(l.integer(f::kNGroups), 1)};
  const Ints kernel = integers_at(l, {f::kKernelDepth, f::kKernelHeight, f::kKernelWidth});
  const Ints custom =
      integers_at(l, {f::kCustomPaddingFront, f::kCustomPaddingTop, f::kCustomPaddingLeft,
                      f::kCustomPaddingBack, f::kCustomPaddingBottom, f::kCustomPaddingRight});
  const Padding padding = padding_3d(l.integer(f::kPaddingType), custom);
  const int64_t outputs = l.integer(f::kOutputChannels);
  const int64_t inputs = l.integer(f::kInputChannels);
  const Value x = l.ranked_input(5);
  const Value bias = l.weights_if(f::kHasBias, f::kBias, {outputs});
  if (!l.boolean(f::kIsDeconvolution)) {
    return convolve(how, padding, x,
                    l.weights(f::kWeights, chain({outputs, inputs / how.groups}, kernel)), bias);
  }
  const Value weight = l.weights(f::kWeights, chain({outputs / how.groups, inputs}, kernel));
  return deconvolve(how, padding, l.integers(f::kOutputShape), x, swap_axes(weight, 0, 1), bias);
}

Value pool_planes(const LayerView& l, Value x) {
  namespace f = pb::pooling;
  const int64_t type = l.integer(f::kType);
  if (l.boolean(f::kGlobalPooling)) {
    return reduce(l.choice(type, {Reduce::Kind::kMax, Reduce::Kind::kMean, Reduce::Kind::kL2}), x,
                  {2, 3}, kKeepDims);
  }
  const Pool how{
      .kind = l.choice(type, {Pool::Kind::kMax, Pool::Kind::kAverage, Pool::Kind::kAverage}),
      .kernel = l.list_or(f::kKernelSize, {3, 3}),
      .strides = l.list_or(f::kStride, {1, 1}),
      .dilations = {1, 1},
      .count_pads =
          type == f::kL2 || (type == f::kAverage && !l.boolean(f::kAvgPoolExcludePadding))};
  const bool rounds_up = l.has(f::kIncludeLastPixel);
  Dims pads;
  if (rounds_up) {
    refuse_unless(type != f::kL2, "an L2 pool that includes the last pixel is not supported");
    const Ints each_side =
        l.message(f::kIncludeLastPixel).integers(pb::valid_complete_padding::kPaddingAmounts);
    pads = each_side.empty() ? Dims(4) : to_dims(chain(each_side, each_side));
  } else {
    pads = padding_2d(l, f::kValid, f::kSame).resolve(x, how.kernel, how.strides, how.dilations);
  }
  if (type != f::kL2) return pool(how, pads, x, rounds_up);
  return sqrt(pool(how, pads, square(x)) * element_count(how.kernel));
}

Value read_pooling(const LayerView& l) {
  return on_images(l.ranked_input(4), [&](Value x) { return pool_planes(l, x); });
}

Value read_pooling_3d(const LayerView& l) {
  namespace f = pb::pooling_3d;
  const Pool::Kind kind = l.choice(l.integer(f::kType), {Pool::Kind::kMax, Pool::Kind::kAverage});
  const Pool how{.kind = kind,
                 .kernel = integers_at(l, {f::kKernelDepth, f::kKernelHeight, f::kKernelWidth}),
                 .strides = integers_at(l, {f::kStrideDepth, f::kStrideHeight, f::kStrideWidth}),
                 .dilations = {1, 1, 1},
                 .count_pads = kind == Pool::Kind::kAverage && !l.boolean(f::kCountExcludePadding)};
  const Ints custom =
      integers_at(l, {f::kCustomPaddingFront, f::kCustomPaddingTop, f::kCustomPaddingLeft,
                      f::kCustomPaddingBack, f::kCustomPaddingBottom, f::kCustomPaddingRight});
  const Value x = l.ranked_input(5);
  return pool(how,
              padding_3d(l.integer(f::kPaddingType), custom)
                  .resolve(x, how.kernel, how.strides, how.dilations),
              x);
}

Value read_global_pooling_3d(const LayerView& l) {
  const auto kind =
      l.choice(l.integer(pb::global_pooling_3d::kType), {Reduce::Kind::kMax, Reduce::Kind::kMean});
  return reduce(kind, l.ranked_input(5), {2, 3, 4}, kKeepDims);
}

Value read_padding(const LayerView& l) {
  namespace f = pb::padding;
  const Value x = l.ranked_input(2);
  const Dims amounts = borders(l.message(f::kPaddingAmounts));
  const Dims before = chain(Dims(x.rank() - 2), sublist(amounts, 0, 2));
  const Dims after = chain(Dims(x.rank() - 2), sublist(amounts, 2));
  if (l.has(f::kReflection)) return pad(x, before, after, Pad::Mode::kReflect);
  if (l.has(f::kReplication)) return pad(x, before, after, Pad::Mode::kEdge);
  require(l.has(f::kConstant), "the type of padding is not set");
  const Value filler =
      l.b.scalar(l.message(f::kConstant).float32(pb::padding_constant::kValue), kBlobType);
  return pad(x, before, after, Pad::Mode::kConstant, filler);
}

Value read_crop(const LayerView& l) {
  Value x = l.ranked_input(3);
  const Dims amounts = borders(l.message(pb::crop::kCropAmounts));
  const Ints offsets = l.list_or(pb::crop::kOffset, {0, 0});
  for (const int64_t i : {0, 1}) {
    const int64_t axis = i - 2;
    const Dim first = l.has_input(1) ? offsets[i] : amounts[i];
    const Dim last = l.has_input(1) ? first + l.input(1).dim(axis) : x.dim(axis) - amounts[2 + i];
    require((last - first).highest() > 0 && (x.dim(axis) - last).highest() >= 0,
            "cannot take {}..{} of {}", first, last, x.type());
    x = slice(x, axis, first, last);
  }
  return x;
}

Value read_upsample(const LayerView& l) {
  namespace f = pb::upsample;
  const Value x = l.ranked_input(3);
  const std::vector<float> fractions = l.floats(f::kFractionalScalingFactor);
  const Ints factors = l.list_or(f::kScalingFactor, {1, 1});
  require(fractions.empty() || fractions.size() == 2, "expects 2 scaling factors, got {}",
          fractions.size());
  const int64_t grid = l.integer(f::kLinearUpsampleMode);
  if (!fractions.empty() || grid != f::kDefault) l.context.need(kIos14, "this way of upsampling");
  const Value size = fractions.empty() ? scaled_size(x, factors[0], factors[1])
                                       : scaled_size(x, fractions[0], fractions[1]);
  if (l.integer(f::kMode) == f::kNn) return resize_nearest(x, size);
  return resize_linear(x, size,
                       l.choice(grid, {Sampling::kDefault, Sampling::kStrictAlignCorners,
                                       Sampling::kUnalignCorners}));
}

Sampling sampling(const LayerView& l, int field) {
  using enum Sampling;
  return l.choice(l.message(field).integer(pb::sampling_mode::kSamplingMethod),
                  {kStrictAlignCorners, kAlignCorners, kDefault, kOffsetCorners});
}

Value read_resize_bilinear(const LayerView& l) {
  const Value size = l.b.ints(l.list_or(pb::resize_bilinear::kTargetSize, {1, 1}));
  return resize_linear(l.ranked_input(3), size, sampling(l, pb::resize_bilinear::kMode));
}

Value read_crop_resize(const LayerView& l) {
  namespace f = pb::crop_resize;
  using enum BoxFormat;
  const Ints size = l.list_or(f::kTargetSize, {1, 1});
  const BoxFormat format =
      l.choice(l.message(f::kBoxIndicesMode).integer(pb::box_coordinates_mode::kBoxMode),
               {kCornersHeightFirst, kCornersWidthFirst, kCentreHeightFirst, kCentreWidthFirst});
  const CropResize how{size[0],
                       size[1],
                       l.boolean(f::kNormalizedCoordinates),
                       l.number_or(f::kSpatialScale, 1),
                       format,
                       sampling(l, f::kMode)};
  return crop_resize_regions(squeeze(l.input_5d(0), {0}), l.input_5d(1), how);
}

Value read_reorganize_data(const LayerView& l) {
  namespace f = pb::reorganize_data;
  const int64_t block = l.integer(f::kBlockSize);
  require(block > 1, "the block size {} is not above 1", block);
  if (l.integer(f::kMode) == f::kPixelShuffle) l.context.need(kIos14, "a pixel shuffle");
  const Op op = l.choice<Op>(
      l.integer(f::kMode),
      {SpaceToDepth{block}, DepthToSpace{block}, DepthToSpace{block, BlockOrder::kChannelsFirst}});
  return on_images(l.ranked_input(3), [&](Value x) { return l.b.add(op, x); });
}

Values read_non_maximum_suppression(const LayerView& l) {
  namespace f = pb::non_maximum_suppression;
  const int64_t limit =
      l.has_input(4) ? l.indices(4).ints("the number of boxes").at(0) : l.integer(f::kMaxBoxes);
  const Suppression how{l.scalar_input(2, l.float32(f::kIouThreshold)),
                        l.scalar_input(3, l.float32(f::kScoreThreshold)), limit,
                        l.boolean(f::kPerClassSuppression), /*keeps_one=*/true};
  return suppress_boxes(l.input(0), l.input(1), how);
}

}  // namespace

Importers spatial_importers() {
  return {
      {"convolution", 1, 2, read_convolution},
      {"convolution3d", 1, 1, read_convolution_3d},
      {"crop", 1, 2, read_crop},
      {"cropResize", 2, 2, read_crop_resize},
      {"globalPooling3d", 1, 1, read_global_pooling_3d},
      {"NonMaximumSuppression", 2, 5, read_non_maximum_suppression},
      {"padding", 1, 1, read_padding},
      {"pooling", 1, 1, read_pooling},
      {"pooling3d", 1, 1, read_pooling_3d},
      {"reorganizeData", 1, 1, read_reorganize_data},
      {"resizeBilinear", 1, 1, read_resize_bilinear},
      {"upsample", 1, 1, read_upsample},
  };
}

}  // namespace pippin::coreml::nn
