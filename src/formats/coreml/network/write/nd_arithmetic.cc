// The layers of exact ranks that compute.
#include <map>

#include "base/lists.h"
#include "formats/coreml/network/write/classic.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/random.h"
#include "ops/remedies.h"
#include "ops/shape.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;

/// A layer that takes all the node's inputs in their own shapes.
Legality emit_plain(Emitter& out, Layer layer, const Node& node) {
  Blobs inputs;
  for (const Value input : node.inputs) inputs.push_back(out.plain(input));
  return out.emit(std::move(layer), inputs, node.output(), node.output().shape());
}

Legality write(Emitter& out, const Unary& op, const Node& node) {
  using enum Unary::Kind;
  static const std::map<Unary::Kind, std::string_view> types{
      {kSign, "sign"}, {kCeil, "ceil"}, {kFloor, "floor"},  {kRound, "round"}, {kSin, "sin"},
      {kCos, "cos"},   {kTan, "tan"},   {kAsin, "asin"},    {kAcos, "acos"},   {kAtan, "atan"},
      {kSinh, "sinh"}, {kCosh, "cosh"}, {kAsinh, "asinh"},  {kAcosh, "acosh"}, {kAtanh, "atanh"},
      {kErf, "erf"},   {kGelu, "gelu"}, {kGeluTanh, "gelu"}};
  if (!types.contains(op.kind))
    return Objection{fmt::format("no layer computes {}", enum_name(op.kind))};
  Layer layer{types.at(op.kind)};
  if (op.kind == kGeluTanh) layer.parameters.integer(pb::gelu::kMode, pb::gelu::kTanhApproximation);
  return out.emit(layer, out.any(node.input(0)), node.output());
}

Legality write(Emitter& out, const Activation& op, const Node& node) {
  if (op.kind != Activation::Kind::kClip || op.alpha > op.beta)
    return Objection{"the bounds cross"};
  const Writer bounds =
      Writer().float32(pb::clip::kMinVal, op.alpha).float32(pb::clip::kMaxVal, op.beta);
  return out.emit({"clip", bounds}, out.any(node.input(0)), node.output());
}

Value power_in_floats(const Node& node) {
  const Value real =
      power(cast(node.input(0), DType::kFloat32), cast(node.input(1), DType::kFloat32));
  return cast(round(real), node.output().dtype());
}

Legality check(const Binary& op, const Node& node) {
  using enum Binary::Kind;
  const bool is_whole = !is_float(node.input(0).dtype());
  if (op.is_bitwise()) return Objection{"Core ML has no ops on bits", bits_by_arithmetic};
  if (node.input(0).dtype() == DType::kBool && op.kind < kMin) {
    return Objection{"bools cannot be added",
                     [](const Node& on_bools) { return computed_in(DType::kInt32, on_bools); }};
  }
  if (op.kind == kPow && is_whole)
    return Objection{"no layer rounds a power", remedy(power_in_floats)};
  if (op.kind == kDiv && is_whole) return Objection{"no layer rounds a quotient toward zero"};
  if (op.kind == kRem ||
      (op.kind == kMod && !(is_nonnegative(node.input(0)) && is_nonnegative(node.input(1))))) {
    return Objection{"Core ML's remainder is known only for positive numbers"};
  }
  return {};
}

Legality write(Emitter& out, const Binary& op, const Node& node) {
  using enum Binary::Kind;
  static const std::map<Binary::Kind, std::string_view> types{{kAdd, "addBroadcastable"},
                                                              {kSub, "subtractBroadcastable"},
                                                              {kMul, "multiplyBroadcastable"},
                                                              {kDiv, "divideBroadcastable"},
                                                              {kFloorDiv, "floorDivBroadcastable"},
                                                              {kMod, "modBroadcastable"},
                                                              {kPow, "powBroadcastable"},
                                                              {kMin, "minBroadcastable"},
                                                              {kMax, "maxBroadcastable"},
                                                              {kAnd, "logicalAnd"},
                                                              {kOr, "logicalOr"},
                                                              {kXor, "logicalXor"},
                                                              {kEqual, "equal"},
                                                              {kNotEqual, "notEqual"},
                                                              {kLess, "lessThan"},
                                                              {kLessEqual, "lessEqual"},
                                                              {kGreater, "greaterThan"},
                                                              {kGreaterEqual, "greaterEqual"}};
  if (Legality verdict = check(op, node)) return verdict;
  Layer layer{types.at(op.kind)};
  const std::optional<double> number = node.input(1).scalar();
  if (!op.is_comparison() || !number) return emit_plain(out, layer, node);
  layer.parameters.float32(op.kind <= kNotEqual ? pb::equal::kAlpha : pb::less_than::kAlpha,
                           *number);
  return out.emit(layer, out.any(node.input(0)), node.output());
}

Legality write(Emitter& out, const Select& /*op*/, const Node& node) {
  return emit_plain(out, {"whereBroadcastable"}, node);
}

Legality write(Emitter& out, const Softmax& op, const Node& node) {
  return emit_plain(out, {"softmaxND", Writer().integer(pb::softmax_nd::kAxis, op.axis)}, node);
}

/// All these layers have the parameters of the sum.
Legality write(Emitter& out, const Reduce& op, const Node& node) {
  using enum Reduce::Kind;
  static const std::map<Reduce::Kind, std::string_view> types{
      {kSum, "reduceSum"}, {kProd, "reduceProd"},           {kMin, "reduceMin"},
      {kMax, "reduceMax"}, {kMean, "reduceMean"},           {kL1, "reduceL1"},
      {kL2, "reduceL2"},   {kSumSquare, "reduceSumSquare"}, {kLogSumExp, "reduceLogSumExp"}};
  if (op.axes.empty()) return Objection{"a reduction needs an axis"};
  if (!is_float(node.output().dtype()) &&
      (op.kind == kMean || op.kind == kL2 || op.kind == kLogSumExp)) {
    return Objection{"no layer rounds its result",
                     [](const Node& whole) { return computed_in(DType::kFloat32, whole); }};
  }
  const Writer parameters = Writer()
                                .integers(pb::reduce_sum::kAxes, op.axes)
                                .boolean(pb::reduce_sum::kKeepDims, op.keep_dims);
  return emit_plain(out, {types.at(op.kind), parameters}, node);
}

Legality write(Emitter& out, const ArgReduce& op, const Node& node) {
  const Writer parameters =
      Writer().integer(pb::arg_max::kAxis, op.axis).boolean(pb::arg_max::kRemoveDim, !op.keep_dims);
  return emit_plain(out, {op.kind == ArgReduce::Kind::kMax ? "argMax" : "argMin", parameters},
                    node);
}

/// Each round adds what lies twice as far back.
Value sum_by_doubling(const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  Value sums = node.input(0);
  const Dim size = sums.dim(op.axis);
  const auto shifted = [&](int64_t distance) {
    if (op.reverse)
      return slice(pad_axis(sums, op.axis, 0, distance), op.axis, distance, size + distance);
    return slice(pad_axis(sums, op.axis, distance, 0), op.axis, 0, -distance);
  };
  refuse_unless(size.highest() < Dim::kUnbounded, "needs a bound on the size");
  if (op.exclusive) sums = shifted(1);
  for (int64_t distance = 1; distance < size.highest(); distance *= 2)
    sums = sums + shifted(distance);
  return sums;
}

Legality write(Emitter& out, const CumSum& op, const Node& node) {
  namespace f = pb::cum_sum;
  return emit_plain(out,
                    {"cumSum", Writer()
                                   .integer(f::kAxis, op.axis)
                                   .boolean(f::kExcludeFinalSum, op.exclusive)
                                   .boolean(f::kReverse, op.reverse)},
                    node);
}

Legality spell_out(Emitter& /*out*/, const CumSum& /*op*/, const Node& /*node*/) {
  return Objection{"the layer cumSum needs ios14", remedy(sum_by_doubling)};
}

Legality write(Emitter& out, const MatMul& op, const Node& node) {
  namespace f = pb::batched_mat_mul;
  return emit_plain(
      out,
      {"batchedMatmul",
       Writer().boolean(f::kTransposeA, op.transpose_a).boolean(f::kTransposeB, op.transpose_b)},
      node);
}

Legality write(Emitter& out, const LayerNorm& op, const Node& node) {
  namespace f = pb::layer_normalization;
  if (!has_constant_inputs(node, 1)) return Objection{"the layer's weights must be constant"};
  const Shape shape = to_ints(sublist(node.input(0).shape(), op.axis));
  const auto given_or = [&](Value given, float fallback) {
    return weights(
        given ? *given.constant()
              : Constant(Tensor::vector(std::vector<float>(element_count(shape), fallback))));
  };
  Writer parameters;
  parameters.integers(f::kNormalizedShape, shape).float32(f::kEps, op.epsilon);
  parameters.message(f::kGamma, given_or(node.input(1), 1))
      .message(f::kBeta, given_or(node.input(2), 0));
  return out.emit({"layerNormalization", parameters}, out.plain(node.input(0)), node.output());
}

Legality write_with_computed_weights(Emitter& out, const Conv& op, const Node& node) {
  const Layer layer{"convolution", convolution_geometry(op, node)};
  if (node.input(2) || !all_equal(op.dilations, 1) || op.groups > 1)
    return Objection{"weights that are computed allow no bias, dilation or groups"};
  const auto planes = [&](Value x) { return as_planes(out, x, x.shape()); };
  const Blobs inputs{out.shaped(node.input(0), planes(node.input(0))),
                     out.shaped(node.input(1), planes(node.input(1)))};
  return out.emit(layer, inputs, node.output(), planes(node.output()));
}

void add_each(Writer& parameters, const std::vector<int>& fields, const Ints& values) {
  for (size_t i = 0; i < fields.size(); ++i) parameters.integer(fields[i], values.at(i));
}

Legality write_3d(Emitter& out, const Conv& op, const Node& node) {
  namespace f = pb::convolution_3d;
  if (op.strides.size() != 3 || !has_constant_inputs(node, 1))
    return Objection{"no layer has these weights"};
  const Ints filter = to_ints(node.input(1).shape());
  Writer parameters;
  add_each(parameters, {f::kOutputChannels, f::kInputChannels, f::kNGroups},
           {filter[0], filter[1] * op.groups, op.groups});
  add_each(parameters, {f::kKernelDepth, f::kKernelHeight, f::kKernelWidth}, sublist(filter, 2));
  add_each(parameters, {f::kStrideDepth, f::kStrideHeight, f::kStrideWidth}, op.strides);
  add_each(parameters, {f::kDilationDepth, f::kDilationHeight, f::kDilationWidth}, op.dilations);
  add_each(parameters,
           {f::kCustomPaddingFront, f::kCustomPaddingTop, f::kCustomPaddingLeft,
            f::kCustomPaddingBack, f::kCustomPaddingBottom, f::kCustomPaddingRight},
           op.pads);
  const DType storage = out.storage_for({node.input(1), node.input(2)});
  parameters.message(f::kWeights, weights(*node.input(1).constant(), storage));
  if (node.input(2))
    parameters.boolean(f::kHasBias, true)
        .message(f::kBias, weights(*node.input(2).constant(), storage));
  return out.emit({"convolution3d", parameters}, {out.plain(node.input(0))}, node.output(),
                  node.output().shape());
}

Legality write_3d(Emitter& out, const Pool& op, const Node& node) {
  namespace f = pb::pooling_3d;
  if (op.kernel.size() != 3 || !all_equal(op.dilations, 1))
    return Objection{"no layer pools with dilation"};
  Writer parameters;
  parameters.integer(f::kType, op.kind == Pool::Kind::kMax ? f::kMax : f::kAverage)
      .boolean(f::kCountExcludePadding, !op.count_pads);
  add_each(parameters, {f::kKernelDepth, f::kKernelHeight, f::kKernelWidth}, op.kernel);
  add_each(parameters, {f::kStrideDepth, f::kStrideHeight, f::kStrideWidth}, op.strides);
  add_each(parameters,
           {f::kCustomPaddingFront, f::kCustomPaddingTop, f::kCustomPaddingLeft,
            f::kCustomPaddingBack, f::kCustomPaddingBottom, f::kCustomPaddingRight},
           op.pads);
  return emit_plain(out, {"pooling3d", parameters}, node);
}

/// The two kinds number their parameters alike.
Legality write(Emitter& out, const Random& op, const Node& node) {
  namespace f = pb::random_normal_static;
  const bool is_normal = op.kind == Random::Kind::kNormal;
  Writer parameters;
  parameters.integer(f::kSeed, std::max<int64_t>(op.seed, -1))
      .float32(f::kMean, op.a)
      .float32(f::kStdDev, op.b);
  if (!node.output().type().is_static())
    return emit_plain(out, {is_normal ? "randomNormalDynamic" : "randomUniformDynamic", parameters},
                      node);
  parameters.integers(f::kOutputShape, to_ints(node.output().shape()));
  return out.emit({is_normal ? "randomNormalStatic" : "randomUniformStatic", parameters}, {},
                  node.output(), node.output().shape());
}

}  // namespace

Lowerings nd_arithmetic() {
  return {
      lowering<Unary, write>(),      lowering<Activation, write>(),
      lowering<Binary, write>(),     lowering<Select, write>(),
      lowering<Softmax, write>(),    lowering<Reduce, write>(),
      lowering<ArgReduce, write>(),  lowering<CumSum, write>(),
      lowering<CumSum, spell_out>(), lowering<MatMul, write>(),
      lowering<LayerNorm, write>(),  lowering<Conv, write_with_computed_weights>(),
      lowering<Conv, write_3d>(),    lowering<Pool, write_3d>(),
      lowering<Random, write>(),
  };
}

}  // namespace pippin::coreml::nn
