// Convolution, pooling and resampling, MediaPipe's custom operators among them. TFLite's data is
// channels-last and the IR's ops are channels-first, so each stands between two transposes.
#include "ops/conv.h"

#include <array>
#include <cmath>

#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/quantize.h"

namespace pippin::tflite {
namespace {

constexpr int64_t kSame = 0;
constexpr int64_t kValid = 1;

/// Input `index`, of the given rank, with its channels first.
Value picture(const Operation& op, int64_t index, int64_t rank = 4) {
  require_rank(op.input(index), rank, "its input");
  return channels_first(op.input(index));
}

Value filter(const Operation& op, int64_t index, const Ints& perm) {
  require_rank(op.input(index), std::ssize(perm), "weights");
  return transpose_weight(op.input(index), perm);
}

/// The options `{prefix}h{suffix}` and `{prefix}w{suffix}`, after that for depth in 3-D.
Ints per_axis(const Options& options, std::string_view prefix, std::string_view suffix, int axes) {
  Ints numbers;
  for (const char axis : std::string_view("dhw").substr(3 - axes)) {
    numbers.push_back(options.integer(fmt::format("{}{}{}", prefix, axis, suffix)));
    require(numbers.back() > 0, "{}{}{} must be positive", prefix, axis, suffix);
  }
  return numbers;
}

Ints strides_in(const Options& options, int axes = 2) {
  return per_axis(options, "stride_", "", axes);
}

Ints dilations_in(const Options& options, int axes = 2) {
  return per_axis(options, "dilation_", "_factor", axes);
}

bool pads_same(const Options& options) {
  const int64_t padding = options.integer("padding");
  require(padding == kSame || padding == kValid, "{} is not a kind of padding", padding);
  return padding == kSame;
}

Ints kernel_of(Value weight) { return to_ints(sublist(weight.shape(), 2)); }

Value convolve(const Operation& op, Value x, Value weight) {
  const int axes = static_cast<int>(x.rank()) - 2;
  const Options& options = op.options();
  const Conv layer{.strides = strides_in(options, axes),
                   .dilations = dilations_in(options, axes),
                   .groups = floor_div(x.dim(1), weight.dim(1)).value()};
  const Dims pads = pads_same(options)
                        ? same_pads(x, kernel_of(weight), layer.strides, layer.dilations)
                        : Dims(2 * axes);
  return channels_last(op.activate(conv(layer, pads, x, weight, op.bias(2))));
}

Value read_conv_2d(const Operation& op) {
  return convolve(op, picture(op, 0), filter(op, 1, {0, 3, 1, 2}));
}

Value read_depthwise_conv_2d(const Operation& op) {
  return convolve(op, picture(op, 0), filter(op, 1, {3, 0, 1, 2}));
}

Value read_conv_3d(const Operation& op) {
  return convolve(op, picture(op, 0, 5), filter(op, 1, {4, 3, 0, 1, 2}));
}

/// `before` is cropped from the start of each spatial axis, and the result has the sizes `wanted`.
Value spread(ConvTranspose layer, Value x, Value weight, Value bias, const Dims& before,
             const Dims& wanted) {
  layer.pads = Ints(2 * before.size());
  const Dims whole = layer.infer(x, weight, bias).shape();
  Dims crops = before;
  for (size_t i = 0; i < before.size(); ++i) crops.push_back(whole[i + 2] - before[i] - wanted[i]);
  if (is_static(crops)) {
    layer.pads = to_ints(crops);
    return x.builder().add(layer, x, weight, bias);
  }
  for (Dim& amount : crops) amount = 0 - amount;
  const Value y = pad_spatial(x.builder().add(layer, x, weight), crops);
  return add_if_given(y, along(bias, 1, x.rank()));
}

/// The padding is that of the convolution which would turn the result back into x.
Value convolve_transposed(const Operation& op, const ConvTranspose& layer, Value x, Value weight) {
  require_shape(op.indices(0), {x.rank()}, "the output's sizes");
  const Dims wanted = sublist(held_sizes(op.indices(0)), 1, x.rank() - 1);
  Dims before(wanted.size());
  for (size_t i = 0; i < wanted.size() && pads_same(op.options()); ++i) {
    const Dim window = (weight.shape()[i + 2] - 1) * layer.dilations[i] + 1;
    const Dim reach = (ceil_div(wanted[i], layer.strides[i]) - 1) * layer.strides[i] + window;
    before[i] = floor_div(max(reach - wanted[i], 0), 2);
  }
  return channels_last(op.activate(spread(layer, x, weight, op.bias(3), before, wanted)));
}

Value read_transpose_conv(const Operation& op) {
  const ConvTranspose layer{.strides = strides_in(op.options()), .dilations = {1, 1}};
  return convolve_transposed(op, layer, picture(op, 2), filter(op, 1, {3, 0, 1, 2}));
}

Value read_conv_3d_transpose(const Operation& op) {
  const ConvTranspose layer{.strides = strides_in(op.options(), 3),
                            .dilations = dilations_in(op.options(), 3)};
  return convolve_transposed(op, layer, picture(op, 2, 5), filter(op, 1, {4, 3, 0, 1, 2}));
}

Pool pool_in(const Options& options, Pool::Kind kind) {
  const Ints kernel{options.integer("filter_height"), options.integer("filter_width")};
  require(kernel[0] > 0 && kernel[1] > 0, "the window {} is empty", kernel);
  return {.kind = kind, .kernel = kernel, .strides = strides_in(options), .dilations = {1, 1}};
}

Dims pool_pads(const Options& options, const Pool& layer, Value x) {
  return pads_same(options) ? same_pads(x, layer.kernel, layer.strides, layer.dilations) : Dims(4);
}

Value pooled(const Options& options, Pool::Kind kind, Value x) {
  const Pool layer = pool_in(options, kind);
  return pool(layer, pool_pads(options, layer, x), x);
}

template <Pool::Kind kKind>
Value read_pool(const Operation& op) {
  return channels_last(op.activate(pooled(op.options(), kKind, picture(op, 0))));
}

Value read_l2_pool(const Operation& op) {
  const Value mean_square = pooled(op.options(), Pool::Kind::kAverage, square(picture(op, 0)));
  return channels_last(op.activate(sqrt(mean_square)));
}

Value read_local_response_normalization(const Operation& op) {
  const Options& options = op.options();
  const int64_t size = 2 * options.integer("radius") + 1;
  const Lrn layer{size, options.real("alpha") * static_cast<double>(size), options.real("beta"),
                  options.real("bias")};
  return channels_last(op.builder().add(layer, picture(op, 0)));
}

Value new_sizes(const Operation& op) {
  require_shape(op.indices(1), {2}, "sizes");
  return op.indices(1);
}

Value read_resize_bilinear(const Operation& op) {
  const bool aligns = op.options().flag("align_corners");
  const bool centres = op.options().flag("half_pixel_centers");
  require(!aligns || !centres, "align_corners and half_pixel_centers exclude each other");
  Resize layer{.axes = {2, 3}, .mode = Resize::Mode::kLinear, .grid = Resize::Grid::kAsymmetric};
  if (aligns) layer.grid = Resize::Grid::kAlignCorners;
  if (centres) layer.grid = Resize::Grid::kHalfPixel;
  return channels_last(op.builder().add(layer, picture(op, 0), new_sizes(op)));
}

/// The pixel that each position of the result copies. TFLite finds it in fp32, and at the border
/// between two pixels another formula can round to the other.
Value nearest_sources(const Options& options, const Dim& size, Value count) {
  constexpr DType kReal = DType::kFloat32;
  Builder& b = count.builder();
  const bool aligns = options.flag("align_corners");
  const Value in = size_value(b, size, kReal);
  const Value out = cast(count, kReal);
  const Value step =
      aligns ? select(greater(out, 1), (in - 1) / maximum(out - 1, 1), in) : in / out;
  const Value slots = b.add(Range{}, b.scalar(0, DType::kInt64), count, b.scalar(1, DType::kInt64));
  const double offset = options.flag("half_pixel_centers") ? 0.5 : 0;
  const Value position = (cast(slots, kReal) + offset) * step;
  return cast(minimum(floor(aligns ? position + 0.5 : position), in - 1), DType::kInt64);
}

/// Whether the sources name each pixel equally often, in order.
bool repeats_evenly(Value sources, const Dim& size) {
  if (sources.constant() == nullptr || !size.is_static() || size == 0) return false;
  const Ints pixels = sources.ints("positions");
  if (std::ssize(pixels) % size.value() != 0) return false;
  const int64_t factor = std::ssize(pixels) / size.value();
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    if (pixels[i] != i / factor) return false;
  }
  return true;
}

Value read_resize_nearest_neighbor(const Operation& op) {
  const Value x = picture(op, 0);
  const Value rows = nearest_sources(op.options(), x.dim(2), take(new_sizes(op), 0, 0));
  const Value columns = nearest_sources(op.options(), x.dim(3), take(new_sizes(op), 0, 1));
  if (!repeats_evenly(rows, x.dim(2)) || !repeats_evenly(columns, x.dim(3))) {
    return channels_last(gather_in_range(gather_in_range(x, rows, 2), columns, 3));
  }
  const Resize layer{
      .axes = {2, 3}, .grid = Resize::Grid::kAsymmetric, .rounding = Resize::Rounding::kFloor};
  return channels_last(op.builder().add(layer, x, new_sizes(op)));
}

template <class Rearrangement>
Value read_blocks(const Operation& op) {
  const Rearrangement layer{op.options().integer("block_size")};
  return channels_last(op.builder().add(layer, picture(op, 0)));
}

/// MediaPipe's custom options are the first `count` ints of the struct that a builtin would get.
Options options_like(std::string_view builtin, size_t count, Bytes bytes) {
  std::array<int32_t, 8> members{};
  const size_t needed = count * sizeof(int32_t);
  require(bytes.size() >= needed, "expects {} bytes of options, got {}", needed, bytes.size());
  std::memcpy(members.data(), bytes.data(), needed);
  return Options::from_struct(*options_layout(builtin), members.data());
}

Value read_transpose_conv_bias(const Operation& op) {
  const Options options = options_like("TRANSPOSE_CONV", 3, op.custom_options());
  const ConvTranspose layer{.strides = strides_in(options), .dilations = {1, 1}};
  const Value x = picture(op, 0);
  const Value weight = filter(op, 1, {3, 0, 1, 2});
  // Unlike the builtin, it crops what a convolution of its own input would pad.
  const Dims crops =
      pads_same(options) ? same_pads(x, kernel_of(weight), layer.strides, {1, 1}) : Dims(4);
  Dims wanted;
  for (const int i : {0, 1}) {
    wanted.push_back((x.dim(i + 2) - 1) * layer.strides[i] + weight.dim(i + 2) - crops[i] -
                     crops[i + 2]);
  }
  return channels_last(spread(layer, x, weight, op.bias(2), sublist(crops, 0, 2), wanted));
}

/// The second result is the first maximum's position within its window, plus 0.1.
Values read_max_pooling_with_argmax(const Operation& op) {
  const Options options = options_like("MAX_POOL_2D", 6, op.custom_options());
  const Pool layer = pool_in(options, Pool::Kind::kMax);
  const Value x = picture(op, 0);
  require_float(x);
  const Value padded =
      pad_spatial(x, pool_pads(options, layer, x), op.builder().scalar(-INFINITY, x.dtype()));
  const Values views = window_views(padded, layer.kernel, layer.strides, layer.dilations);
  // Comparing the views with each other, not with the pool, holds at any precision.
  Value best = views[0];
  Value slot = full(op.builder(), best.shape(), 0.1, x.dtype());
  for (int64_t i = 1; i < std::ssize(views); ++i) {
    slot = select(greater(views[i], best), static_cast<double>(i) + 0.1, slot);
    best = maximum(best, views[i]);
  }
  const Value y = activate(best, options.integer("fused_activation_function"));
  return {channels_last(y), channels_last(slot)};
}

Value read_max_unpooling(const Operation& op) {
  constexpr int64_t kLargestWindow = 1024;
  Builder& b = op.builder();
  const Pool layer = pool_in(options_like("MAX_POOL_2D", 6, op.custom_options()), Pool::Kind::kMax);
  const int64_t window = element_count(layer.kernel);
  refuse_unless(layer.kernel == layer.strides && window <= kLargestWindow,
                "only small windows that tile the result are supported");
  const Value x = picture(op, 0);
  const Value slot = floor(picture(op, 1));
  Values planes;
  for (int64_t i = 0; i < window; ++i) planes.push_back(select(equal(slot, i), x, 0));
  const int64_t height = layer.kernel[0];
  const int64_t width = layer.kernel[1];
  if (height == width) return channels_last(b.add(DepthToSpace{height}, concat(planes, 1)));
  const Value windows =
      reshape(stack(planes, -1), {x.dim(0) * x.dim(1), x.dim(2), x.dim(3), height, width});
  return channels_last(
      reshape(swap_axes(windows, 2, 3), {x.dim(0), x.dim(1), x.dim(2) * height, x.dim(3) * width}));
}

}  // namespace

Importers conv_importers() {
  using enum Importer::Style;
  return {
      {"AVERAGE_POOL_2D", {read_pool<Pool::Kind::kAverage>, kKeepsScale}},
      {"CONV_2D", read_conv_2d},
      {"CONV_3D", read_conv_3d},
      {"CONV_3D_TRANSPOSE", read_conv_3d_transpose},
      {"DEPTHWISE_CONV_2D", read_depthwise_conv_2d},
      {"DEPTH_TO_SPACE", {read_blocks<DepthToSpace>, kMoves}},
      {"L2_POOL_2D", read_l2_pool},
      {"LOCAL_RESPONSE_NORMALIZATION", read_local_response_normalization},
      {"MAX_POOL_2D", {read_pool<Pool::Kind::kMax>, kKeepsScale}},
      {"RESIZE_BILINEAR", {read_resize_bilinear, kKeepsScale}},
      {"RESIZE_NEAREST_NEIGHBOR", {read_resize_nearest_neighbor, kMoves}},
      {"SPACE_TO_DEPTH", {read_blocks<SpaceToDepth>, kMoves}},
      {"TRANSPOSE_CONV", read_transpose_conv},
  };
}

Importers mediapipe_importers() {
  return {
      {"Convolution2DTransposeBias", read_transpose_conv_bias},
      {"MaxPoolingWithArgmax2D", read_max_pooling_with_argmax},
      {"MaxUnpooling2D", read_max_unpooling},
  };
}

}  // namespace pippin::tflite
