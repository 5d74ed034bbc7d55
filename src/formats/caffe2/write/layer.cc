// Windows, products and normalisations.
#include "formats/caffe2/write/spellers.h"
#include "ops/conv.h"
#include "ops/image.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/shape.h"

namespace pippin::caffe2 {
namespace {

constexpr size_t kMostSpatialAxes = 3;

Spelled spell(Spelling& s, const Conv& op, const Node& n) {
  const Value weight = n.input(1);
  if (!is_float(weight.dtype()) || !weight.type().is_static() ||
      op.strides.size() > kMostSpatialAxes) {
    return Objection{"Conv takes floats, with a fixed window of at most three axes"};
  }
  return s.call("Conv", operands_of(n),
                {{"kernels", to_ints(sublist(weight.shape(), 2))},
                 {"strides", op.strides},
                 {"dilations", op.dilations},
                 {"pads", op.pads},
                 {"group", op.groups}});
}

Spelled spell(Spelling& s, const ConvTranspose& op, const Node& n) {
  const Value weight = n.input(1);
  const Objection beyond{"ConvTranspose takes pictures, with no groups or dilation"};
  if (!is_float(weight.dtype()) || !weight.type().is_static() || weight.rank() != 4) return beyond;
  if (op.groups != 1 || !all_equal(op.dilations, 1)) return beyond;
  Ints pads = op.pads;
  Ints extension;
  for (const size_t i : {0, 1}) {
    extension.push_back(std::max<int64_t>(-pads[2 + i], 0));
    pads[2 + i] += extension.back();
    if (pads[i] < 0 || extension.back() >= op.strides[i]) return beyond;
  }
  return s.call("ConvTranspose", operands_of(n),
                {{"kernels", to_ints(sublist(weight.shape(), 2))},
                 {"strides", op.strides},
                 {"pads", pads},
                 {"adjs", extension}});
}

Spelled spell(Spelling& s, const Pool& op, const Node& n) {
  bool plain = is_float(n.output().dtype()) && all_equal(op.dilations, 1) &&
               op.kernel.size() <= kMostSpatialAxes;
  for (size_t i = 0; i < op.pads.size(); ++i)
    plain = plain && op.pads[i] < op.kernel[i % op.kernel.size()];
  if (!plain)
    return Objection{"pools take floats, with no dilation, and pads smaller than the window"};
  Attributes attributes{{"kernels", op.kernel}, {"strides", op.strides}, {"pads", op.pads}};
  if (op.kind == Pool::Kind::kMax) return s.call("MaxPool", {n.input(0)}, attributes);
  if (op.count_pads) attributes.push_back({"count_include_pad", 1});
  return s.call("AveragePool", {n.input(0)}, attributes);
}

/// By how much a nearest Resize repeats each element along each axis, if that is all that it does.
std::optional<Ints> repetitions(const Resize& op, const Node& n) {
  const bool from_corner =
      op.grid == Resize::Grid::kAsymmetric && op.rounding == Resize::Rounding::kFloor;
  const bool from_centre =
      op.grid == Resize::Grid::kHalfPixel && op.rounding <= Resize::Rounding::kHalfUp;
  const Value x = n.input(0);
  if (op.mode != Resize::Mode::kNearest || !(from_corner || from_centre)) return std::nullopt;
  Ints factors;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim factor = floor_div(n.output().dim(axis), x.dim(axis));
    if (!factor.is_static() || factor * x.dim(axis) != n.output().dim(axis)) return std::nullopt;
    factors.push_back(factor.value());
  }
  const Value scales = n.input(2);
  if (!scales) return factors;
  const Tensor implied = Tensor::vector(pick(factors, op.axes)).cast(scales.dtype());
  return scales.constant() != nullptr && scales.constant()->load() == implied
             ? std::optional(factors)
             : std::nullopt;
}

Spelled spell(Spelling& s, const Resize& op, const Node& n) {
  const Ints factors = repetitions(op, n).value_or(Ints());
  if (factors.size() != 4 || factors[0] != 1 || factors[1] != 1 || !is_float(n.output().dtype())) {
    return Objection{"ResizeNearest only repeats a picture's pixels"};
  }
  return s.call("ResizeNearest", {n.input(0)},
                {{"height_scale", static_cast<double>(factors[2])},
                 {"width_scale", static_cast<double>(factors[3])}});
}

Spelled spell(Spelling& s, const ChannelShuffle& op, const Node& n) {
  if (n.output().rank() != 4 || !is_float(n.output().dtype()))
    return Objection{"ChannelShuffle takes pictures of floats"};
  return s.call("ChannelShuffle", {n.input(0)}, {{"group", op.groups}});
}

Spelled spell(Spelling& s, const MatMul& op, const Node& n) {
  if (!is_float(n.output().dtype())) return Objection{"MatMul takes only f32"};
  Attributes attributes{{"trans_a", int64_t{op.transpose_a}}, {"trans_b", int64_t{op.transpose_b}}};
  if (n.output().rank() == 2) return s.call("MatMul", operands_of(n), attributes);
  attributes.push_back({"broadcast", 1});
  return s.call("BatchMatMul", operands_of(n), attributes);
}

Spelled spell(Spelling& s, const Linear& /*op*/, const Node& n) {
  if (!is_float(n.output().dtype()) || !n.input(2)) return Objection{"FC takes floats and a bias"};
  return s.call("FC", operands_of(n), {{"axis", n.input(0).rank() - 1}});
}

Values along_last_axis(const Node& n) {
  const int64_t axis = n.as<Softmax>()->axis;
  return {swap_axes(softmax(swap_axes(n.input(0), axis, -1), -1), axis, -1)};
}

Spelled spell(Spelling& s, const Softmax& op, const Node& n) {
  if (op.axis != n.output().rank() - 1)
    return Objection{"Softmax takes all the axes from its own on", along_last_axis};
  return s.call("Softmax", {n.input(0)}, {{"axis", op.axis}});
}

Spelled spell(Spelling& s, const InstanceNorm& op, const Node& n) {
  if (!n.input(1) || !n.input(2)) return Objection{"InstanceNorm needs a scale and a bias"};
  return s.call("InstanceNorm", operands_of(n), {{"epsilon", op.epsilon}});
}

Spelled spell(Spelling& s, const BatchNorm& op, const Node& n) {
  return s.call("SpatialBN", {n.input(0), n.input(3), n.input(4), n.input(1), n.input(2)},
                {{"epsilon", op.epsilon}, {"is_test", 1}});
}

Spelled spell(Spelling& s, const Lrn& op, const Node& n) {
  if (n.output().rank() != 4 || op.size % 2 == 0 || op.alpha <= 0 || op.beta <= 0) {
    return Objection{"LRN takes pictures, an odd size and positive parameters"};
  }
  return s.call("LRN", {n.input(0)},
                {{"size", op.size}, {"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}});
}

}  // namespace

Spellers layer_spellers() {
  return {speller<Conv, spell>(),
          speller<ConvTranspose, spell>(),
          speller<Pool, spell>(),
          speller<Resize, spell>(),
          speller<ChannelShuffle, spell>(),
          speller<MatMul, spell>(),
          speller<Linear, spell>(),
          speller<Softmax, spell>(),
          speller<InstanceNorm, spell>(),
          speller<BatchNorm, spell>(),
          speller<Lrn, spell>()};
}

}  // namespace pippin::caffe2
