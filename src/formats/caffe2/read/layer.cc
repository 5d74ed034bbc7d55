// Windows, products and normalisations.
#include <cmath>

#include "base/choice.h"
#include "formats/caffe2/read/operator.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::caffe2 {
namespace {

/// Lets an importer of channels-first data take the operator's own order.
Importer in_either_order(Value (*import)(Operator& op, Value x)) {
  return [import](Operator& op) {
    if (!op.is_channels_last()) return Values{import(op, op[0])};
    return Values{move_axis(import(op, move_axis(op[0], -1, 1)), 1, -1)};
  };
}

/// A setting given as one number (`kernel`), a list (`kernels`), or for each of two axes
/// (`kernel_h`).
Ints per_axis(Operator& op, const std::string& name, Value x, std::optional<int64_t> fallback) {
  const int64_t spatial = x.rank() - 2;
  require(spatial > 0, "expects spatial axes, got {}", x.type());
  Ints list = op.ints(name + "s");
  if (op.has(name + "_h") || op.has(name + "_w"))
    list = {op.integer(name + "_h"), op.integer(name + "_w")};
  if (op.has(name) || list.empty()) list = Ints(spatial, op.integer(name, fallback));
  require(std::ssize(list) == spatial, "{}s {} do not suit {}", name, list, x.type());
  return list;
}

Ints explicit_pads(Operator& op, Value x) {
  Ints pads = op.ints("pads");
  if (op.has("pad_t") || op.has("pad_l") || op.has("pad_b") || op.has("pad_r")) {
    pads = {op.integer("pad_t"), op.integer("pad_l"), op.integer("pad_b"), op.integer("pad_r")};
  }
  if (op.has("pad") || pads.empty()) pads = Ints(2 * (x.rank() - 2), op.integer("pad", 0));
  require(std::ssize(pads) == 2 * (x.rank() - 2), "pads {} do not suit {}", pads, x.type());
  return pads;
}

enum class LegacyPadding { kNone, kValid, kSame, kCaffe };

Dims window_pads(Operator& op, Value x, const Ints& kernel, const Ints& strides,
                 const Ints& dilations) {
  Dims pads = to_dims(explicit_pads(op, x));
  const int64_t legacy = op.integer("legacy_pad", 0);
  require(0 <= legacy && legacy <= 3, "legacy_pad {} is not known", legacy);
  require(sorted(strides).front() > 0, "strides {} must be positive", strides);
  const auto rule = static_cast<LegacyPadding>(legacy);
  if (rule == LegacyPadding::kValid) return Dims(pads.size());
  if (rule == LegacyPadding::kSame) {
    for (size_t i = 0; i < kernel.size(); ++i)
      refuse_unless(kernel[i] >= strides[i] || kernel[i] == 1,
                    "SAME padding with gaps between windows is not supported");
    return same_pads(x, kernel, strides, dilations);
  }
  // Caffe rounds the number of windows up, but with padding drops a last one that starts in it.
  for (int64_t i = 0; rule == LegacyPadding::kCaffe && i < std::ssize(kernel); ++i) {
    const Dim spare = x.dim(i + 2) + 2 * pads[i] - kernel[i];
    Dim last = ceil_div(spare, strides[i]);
    if (pads[i] != 0) last = min(last, floor_div(x.dim(i + 2) + pads[i] - 1, strides[i]));
    pads[kernel.size() + i] = pads[i] + (last - floor_div(spare, strides[i])) * strides[i];
  }
  return pads;
}

Value filter_of(Operator& op) {
  const Value filter = op.is_channels_last() ? move_axis(op[1], -1, 1) : op[1];
  const Ints kernel = per_axis(op, "kernel", op[0], {});
  require(to_dims(kernel) == sublist(filter.shape(), 2), "a kernel {} does not suit the filter {}",
          kernel, op[1].type());
  op.ignore({"no_bias"});
  return filter;
}

Value convolution(Operator& op, Value x) {
  const Value filter = filter_of(op);
  const Conv layer{
      per_axis(op, "stride", x, 1), per_axis(op, "dilation", x, 1), {}, op.integer("group", 1)};
  const Dims pads =
      window_pads(op, x, to_ints(sublist(filter.shape(), 2)), layer.strides, layer.dilations);
  return conv(layer, pads, x, filter, op.optional(2));
}

Value transposed_convolution(Operator& op, Value x) {
  refuse_unless(op.integer("legacy_pad", 0) == 0, "legacy padding is not supported");
  const Value filter = filter_of(op);
  Ints pads = explicit_pads(op, x);
  const Ints extension = per_axis(op, "adj", x, 0);
  for (size_t i = 0; i < extension.size(); ++i) pads[extension.size() + i] -= extension[i];
  const ConvTranspose layer{per_axis(op, "stride", x, 1), Ints(extension.size(), 1), pads,
                            op.integer("group", 1)};
  return op.builder().add(layer, x, filter, op.optional(2));
}

template <Pool::Kind kKind>
Value pooling(Operator& op, Value x) {
  const bool counts_pads = op.flag("count_include_pad");
  if (op.flag("global_pooling")) {
    require(all_equal(explicit_pads(op, x), 0) && all_equal(per_axis(op, "stride", x, 1), 1),
            "a global pool has pads or strides");
    op.ignore({"kernel", "kernels", "kernel_h", "kernel_w", "legacy_pad"});
    return reduce(kKind == Pool::Kind::kMax ? Reduce::Kind::kMax : Reduce::Kind::kMean, x,
                  iota(2, x.rank()), kKeepDims);
  }
  const Pool layer{kKind,
                   per_axis(op, "kernel", x, {}),
                   per_axis(op, "stride", x, 1),
                   per_axis(op, "dilation", x, 1),
                   {},
                   counts_pads};
  return pool(layer, window_pads(op, x, layer.kernel, layer.strides, layer.dilations), x);
}

Value pad_image(Operator& op, Value x) {
  const auto mode = choose<Pad::Mode>("the mode", op.text("mode", "constant"),
                                      {{"constant", Pad::Mode::kConstant},
                                       {"reflect", Pad::Mode::kReflect},
                                       {"edge", Pad::Mode::kEdge}});
  require_rank(x, 4, "a picture");
  const Ints pads = explicit_pads(op, x);
  const Value fill = op.builder().scalar(op.real("value", 0), x.dtype());
  return pad(x, {0, 0, pads[0], pads[1]}, {0, 0, pads[2], pads[3]}, mode,
             mode == Pad::Mode::kConstant ? fill : Value());
}

template <Resize::Mode kMode>
Value resampled(Operator& op, Value x) {
  require_rank(x, 4, "a picture");
  std::vector<float> scales{static_cast<float>(op.real("height_scale", 1)),
                            static_cast<float>(op.real("width_scale", 1))};
  if (op.optional(1)) scales = op[1].tensor("the scales").to_vector<float>();
  require(scales.size() == 2, "expects two scales");
  Dims lengths;
  for (const int64_t i : {0, 1}) {
    require(0 < scales[i] && scales[i] < 0x1p20F, "a scale of {} is out of range", scales[i]);
    const bool whole = scales[i] == std::floor(scales[i]);
    const float factor = whole ? scales[i] : scales[i] * static_cast<float>(x.dim(i + 2).value());
    lengths.push_back((whole ? x.dim(i + 2) : 1) * static_cast<int64_t>(factor));
  }
  Builder& b = op.builder();
  if (kMode == Resize::Mode::kLinear)
    return b.add(Resize{{2, 3}, kMode, Resize::Grid::kAlignCorners}, x, sizes(b, lengths));
  const Resize nearest{{2, 3}, kMode, Resize::Grid::kAsymmetric, Resize::Rounding::kFloor};
  return b.add(nearest, x, sizes(b, lengths), b.constant(Tensor::vector(scales)));
}

Value channel_shuffle(Operator& op, Value x) {
  op.ignore({"kernel"});
  return op.builder().add(ChannelShuffle{op.integer("group", 1)}, x);
}

Value batch_norm(Operator& op, Value x) {
  refuse_unless(op.flag("is_test"), "it is set for training; set is_test");
  return op.builder().add(BatchNorm{op.real("epsilon", 1e-5)}, x, op[3], op[4], op[1], op[2]);
}

Value instance_norm(Operator& op, Value x) {
  return op.builder().add(InstanceNorm{op.real("epsilon", 1e-5)}, x, op[1], op[2]);
}

Value affine_channel(Operator& op, Value x) {
  op.ignore({"is_learnable"});
  return x * along(op[1], 1, x.rank()) + along(op[2], 1, x.rank());
}

Value group_norm(Operator& op, Value x) {
  const int64_t groups = op.integer("group", 32);
  op.ignore({"is_test"});
  const Value grouped =
      reshape(x, {x.dim(0), groups, floor_div(product(sublist(x.shape(), 1)), groups)});
  return affine_channel(op, reshape(layer_norm(grouped, 2, op.real("epsilon", 1e-5)), x.shape()));
}

Value lrn(Operator& op, Value x) {
  return op.builder().add(
      Lrn{op.integer("size"), op.real("alpha"), op.real("beta"), op.real("bias", 1)}, x);
}

Value normalised_layer(Operator& op) {
  const Value x = op[0];
  const int64_t axis = op.axis(1);
  const double epsilon = op.real("epsilon", 1e-5);
  if (!op.flag("elementwise_affine")) return layer_norm(x, axis, epsilon);
  const Dims shape = sublist(x.shape(), axis);
  return layer_norm(x, axis, epsilon, reshape(op[1], shape), reshape(op[2], shape));
}

Value unit_length(Operator& op) {
  return op[0] / maximum(reduce(Reduce::Kind::kL2, op[0], {op.axis(-1)}, kKeepDims), 1e-12);
}

/// All the axes from `axis` on are normalised together.
Value flat_softmax(Operator& op) {
  op.ignore({"order"});
  return reshape(softmax(merge_axes(op[0], op.axis(1), op[0].rank()), -1), op[0].shape());
}

template <bool kTransposed>
Value fully_connected(Operator& op) {
  op.ignore({"order"});
  refuse_unless(!op.flag("float16_compute"), "float16_compute is not supported");
  const Value weight = flatten_2d(op[1], resolve_axis(op.integer("axis_w", 1), op[1].rank()));
  return linear(merge_axes(op[0], op.axis(1), op[0].rank()),
                kTransposed ? transpose(weight, {1, 0}) : weight, flatten(op[2]));
}

Value matrix_product(Operator& op) {
  const Value a = flatten_2d(op[0], resolve_axis(op.integer("axis_a", 1), op[0].rank()));
  const Value b = flatten_2d(op[1], resolve_axis(op.integer("axis_b", 1), op[1].rank()));
  return op.builder().add(MatMul{op.flag("trans_a"), op.flag("trans_b")}, a, b);
}

Value batch_product(Operator& op) {
  op.ignore({"broadcast"});
  const MatMul product{op.flag("trans_a"), op.flag("trans_b")};
  if (op[0].rank() > 1 && op[1].rank() > 1) return op.builder().add(product, op[0], op[1]);
  const auto oriented = [](Value x, bool transposed) {
    return transposed && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Value y =
      matmul(oriented(op[0], product.transpose_a), oriented(op[1], product.transpose_b));
  return with_rank(y, 1);
}

}  // namespace

Importers layer_importers() {
  Importers table{
      {"AffineChannel", in_either_order(affine_channel)},
      {"BatchMatMul", single(batch_product)},
      {"ChannelShuffle", in_either_order(channel_shuffle)},
      {"ConvTranspose", in_either_order(transposed_convolution)},
      {"FC", single(fully_connected<false>)},
      {"FCTransposed", single(fully_connected<true>)},
      {"GroupNorm", in_either_order(group_norm)},
      {"InstanceNorm", in_either_order(instance_norm)},
      {"LayerNorm", single(normalised_layer)},
      {"LRN", in_either_order(lrn)},
      {"MatMul", single(matrix_product)},
      {"Normalize", single(unit_length)},
      {"PadImage", in_either_order(pad_image)},
      {"ResizeNearest", in_either_order(resampled<Resize::Mode::kNearest>)},
      {"Softmax", single(flat_softmax)},
      {"SpatialBN", in_either_order(batch_norm)},
      {"UpsampleBilinear", in_either_order(resampled<Resize::Mode::kLinear>)},
  };
  for (const std::string suffix : {"", "1D", "2D", "3D"}) {
    table["AveragePool" + suffix] = in_either_order(pooling<Pool::Kind::kAverage>);
    table["Conv" + suffix] = in_either_order(convolution);
    table["MaxPool" + suffix] = in_either_order(pooling<Pool::Kind::kMax>);
  }
  return table;
}

}  // namespace pippin::caffe2
