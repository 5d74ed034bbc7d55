// Activations, elementwise arithmetic, reductions and random numbers.
#include <cmath>

#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/layer.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::coreml::nn {
namespace {

using wire::Message;
using enum Unary::Kind;
using enum Binary::Kind;

constexpr double kDefaultEpsilon = 1e-6;

Value affine(Value x, double scale, double shift) {
  if (scale != 1) x = x * scale;
  return shift != 0 ? x + shift : x;
}

/// One number for all channels, or one for each.
Value channel_weights(const LayerView& l, const Message& stored) {
  const Dim channels = l.ranked_input(3).dim(-3);
  const bool is_shared = channels.highest() > weight_count(stored) && weight_count(stored) == 1;
  return along(l.weights(stored, {is_shared ? 1 : channels.value()}), 0, 3);
}

Value read_activation(const LayerView& l) {
  namespace f = pb::activation;
  const Value x = l.input();
  const std::vector<int> present = l.field_numbers();
  require(!present.empty(), "the function is not set");
  const Message p = l.message(present.back());
  const auto alpha = [&] { return p.float32(pb::activation_linear::kAlpha); };
  const auto beta = [&] { return p.float32(pb::activation_linear::kBeta); };
  switch (present.back()) {
    case f::kLinear: return affine(x, alpha(), beta());
    case f::kReLU: return relu(x);
    case f::kLeakyReLU: return activation(Activation::Kind::kLeakyRelu, x, alpha());
    case f::kThresholdedReLU: return thresholded_relu(x, alpha());
    case f::kPReLU:
      return l.b.add(PRelu{}, x, channel_weights(l, p.message(pb::activation_prelu::kAlpha)));
    case f::kTanh: return tanh(x);
    case f::kScaledTanh: return tanh(x * beta()) * alpha();
    case f::kSigmoid: return sigmoid(x);
    case f::kSigmoidHard: return activation(Activation::Kind::kHardSigmoid, x, alpha(), beta());
    case f::kELU: return activation(Activation::Kind::kElu, x, alpha());
    case f::kSoftsign: return unary(kSoftsign, x);
    case f::kSoftplus: return softplus(x);
    case f::kParametricSoftplus: {
      const Value outer = channel_weights(l, p.message(pb::activation_parametric_softplus::kAlpha));
      return outer *
             softplus(x * channel_weights(l, p.message(pb::activation_parametric_softplus::kBeta)));
    }
    default: refuse("activation function {} is not supported", present.back());
  }
}

Value read_unary(const LayerView& l) {
  namespace f = pb::unary_function;
  const Value x = affine(l.input(), l.number_or(f::kScale, 1), l.float32(f::kShift));
  const double epsilon = l.number_or(f::kEpsilon, kDefaultEpsilon);
  switch (l.integer(f::kType)) {
    case f::kSqrt: return sqrt(x);
    case f::kRsqrt: return rsqrt(x + epsilon);
    case f::kInverse: return unary(kReciprocal, x + epsilon);
    case f::kPower: return power(x, l.float32(f::kAlpha));
    case f::kExp: return exp(x);
    case f::kLog: return log(x);
    case f::kAbs: return abs(x);
    case f::kThreshold: return maximum(x, l.float32(f::kAlpha));
    default: fail("{} is not one of its functions", l.integer(f::kType));
  }
}

template <Unary::Kind kKind>
Value read_function(const LayerView& l) {
  return unary(kKind, l.input());
}

Value read_exp2(const LayerView& l) { return power(2, l.input()); }
Value read_not(const LayerView& l) { return ~l.condition(0); }

Value read_gelu(const LayerView& l) {
  if (l.integer(pb::gelu::kMode) == pb::gelu::kSigmoidApproximation) return sigmoid_gelu(l.input());
  return unary(l.choice(l.integer(pb::gelu::kMode), {kGelu, kGeluTanh}), l.input());
}

Value read_clip(const LayerView& l) {
  require(l.float32(pb::clip::kMinVal) <= l.float32(pb::clip::kMaxVal),
          "its lower bound is above its upper one");
  return clip(l.input(), l.float32(pb::clip::kMinVal), l.float32(pb::clip::kMaxVal));
}

Value read_clamped_relu(const LayerView& l) {
  return clamped_relu(l.input(), l.float32(pb::clamped_relu::kAlpha),
                      l.float32(pb::clamped_relu::kBeta));
}

void require_plain_broadcast(Value x, const Dims& full) {
  if (x.rank() < 3) return;
  const bool whole_planes =
      may_equal(x.dim(-2), full[full.size() - 2]) && may_equal(x.dim(-1), full.back());
  require(whole_planes || (x.dim(-2) == 1 && x.dim(-1) == 1),
          "rule 29: it cannot broadcast {} to {}", x.type(), full);
}

template <Binary::Kind kKind>
Value read_combination(const LayerView& l) {
  const Values inputs = l.inputs();
  Value result = inputs.front();
  for (const Value next : sublist(inputs, 1)) result = binary(kKind, result, next);
  if (l.context.strict) {
    for (const Value input : inputs) require_plain_broadcast(input, result.shape());
  }
  return result;
}

Value read_add(const LayerView& l) {
  return l.has_input(1) ? read_combination<kAdd>(l) : l.input() + l.float32(pb::add::kAlpha);
}

Value read_multiply(const LayerView& l) {
  return l.has_input(1) ? read_combination<kMul>(l) : l.input() * l.float32(pb::multiply::kAlpha);
}

Value read_average(const LayerView& l) {
  return read_combination<kAdd>(l) / static_cast<double>(l.blobs.size());
}

template <Binary::Kind kKind>
Value read_binary(const LayerView& l) {
  return binary(kKind, l.input(0), l.input(1));
}

template <Binary::Kind kKind>
Value read_logical(const LayerView& l) {
  return binary(kKind, l.condition(0), l.condition(1));
}

template <Binary::Kind kKind>
Value read_comparison(const LayerView& l) {
  const int alpha =
      kKind == kEqual || kKind == kNotEqual ? pb::equal::kAlpha : pb::less_than::kAlpha;
  return l.has_input(1) ? read_binary<kKind>(l) : binary(kKind, l.input(), l.float32(alpha));
}

Value read_where(const LayerView& l) { return select(l.condition(0), l.input(1), l.input(2)); }

Value read_dot(const LayerView& l) {
  const Value x = l.ranked_input(3);
  const Value y = l.input(1);
  const auto sum = [](Value terms) { return reduce_sum(terms, {-3, -2, -1}, kKeepDims); };
  return l.boolean(pb::dot_product::kCosineSimilarity) ? sum(x * y) / sqrt(sum(x * x) * sum(y * y))
                                                       : sum(x * y);
}

Value read_reduce(const LayerView& l) {
  namespace f = pb::reduce;
  using enum Reduce::Kind;
  const Ints axes = l.choice<Ints>(l.integer(f::kAxis), {{-3, -2, -1}, {-2, -1}, {-3}, {-2}, {-1}});
  const Value x = l.ranked_input(-axes.front());
  const int64_t mode = l.integer(f::kMode);
  if (mode == f::kArgmax) {
    require(axes.size() == 1, "can find the largest element along one axis only");
    return arg_max(x, axes.front(), kKeepDims);
  }
  const auto kind = l.choice(mode, {kSum, kMean, kProd, kSum, kSumSquare, kL1, kL2,
                                    Reduce::Kind::kMax, Reduce::Kind::kMin});
  const Value terms = mode == f::kLogsum ? log(x + l.number_or(f::kEpsilon, kDefaultEpsilon)) : x;
  return reduce(kind, terms, axes, kKeepDims);
}

/// All these layers have the parameters of the sum.
template <Reduce::Kind kKind>
Value read_reduce_nd(const LayerView& l) {
  const Ints axes = l.boolean(pb::reduce_sum::kReduceAll) ? iota(0, l.input().rank())
                                                          : l.integers(pb::reduce_sum::kAxes);
  require(!axes.empty(), "has no axes");
  return reduce(kKind, l.input(), axes, l.boolean(pb::reduce_sum::kKeepDims));
}

Value read_reduce_log_sum(const LayerView& l) { return log(read_reduce_nd<Reduce::Kind::kSum>(l)); }

template <ArgReduce::Kind kKind>
Value read_arg_reduce(const LayerView& l) {
  return arg_reduce(kKind, l.input(), l.integer(pb::arg_max::kAxis),
                    !l.boolean(pb::arg_max::kRemoveDim));
}

Value read_cum_sum(const LayerView& l) {
  const int64_t axis =
      l.has_input(1) ? l.indices(1).ints("the axis").at(0) : l.integer(pb::cum_sum::kAxis);
  const CumSum op{resolve_axis(axis, l.input().rank()), l.boolean(pb::cum_sum::kExcludeFinalSum),
                  l.boolean(pb::cum_sum::kReverse)};
  return l.b.add(op, l.input());
}

Value read_softmax(const LayerView& l) { return softmax(l.ranked_input(3), -3); }
Value read_softmax_nd(const LayerView& l) {
  return softmax(l.input(), l.integer(pb::softmax_nd::kAxis));
}

/// Where a random layer's shape comes from. The three forms number their other parameters alike.
enum class Form { kLike, kStatic, kDynamic };

Value drawn(const LayerView& l, Random op, Form form, int shape_field) {
  op.seed = l.integer(pb::random_normal_static::kSeed);
  if (form == Form::kStatic) return l.b.add(op, l.b.ints(l.integers(shape_field)));
  return l.b.add(op, form == Form::kLike ? shape_of(l.input()) : l.indices(0));
}

template <Form kForm>
Value read_normal(const LayerView& l) {
  namespace f = pb::random_normal_static;
  return drawn(l, {Random::Kind::kNormal, l.float32(f::kMean), l.float32(f::kStdDev)}, kForm,
               f::kOutputShape);
}

template <Form kForm>
Value read_uniform(const LayerView& l) {
  namespace f = pb::random_uniform_static;
  return drawn(l, {Random::Kind::kUniform, l.float32(f::kMinVal), l.float32(f::kMaxVal)}, kForm,
               f::kOutputShape);
}

template <Form kForm>
Value read_bernoulli(const LayerView& l) {
  namespace f = pb::random_bernoulli_static;
  return less(drawn(l, {Random::Kind::kUniform}, kForm, f::kOutputShape), l.float32(f::kProb));
}

Value read_categorical(const LayerView& l) {
  namespace f = pb::categorical_distribution;
  const Value logits =
      l.boolean(f::kIsLogits) ? l.input() : log(l.input() + l.number_or(f::kEps, 1e-10));
  return draw_classes(logits / l.number_or(f::kTemperature, 1), l.integer(f::kNumSamples),
                      l.integer(f::kSeed));
}

}  // namespace

Importers arithmetic_importers() {
  constexpr size_t kAny = Importer::kAny;
  return {
      {"acos", 1, 1, read_function<kAcos>},
      {"acosh", 1, 1, read_function<kAcosh>},
      {"activation", 1, 1, read_activation},
      {"add", 1, kAny, read_add},
      {"addBroadcastable", 2, 2, read_binary<kAdd>},
      {"argMax", 1, 1, read_arg_reduce<ArgReduce::Kind::kMax>},
      {"argMin", 1, 1, read_arg_reduce<ArgReduce::Kind::kMin>},
      {"asin", 1, 1, read_function<kAsin>},
      {"asinh", 1, 1, read_function<kAsinh>},
      {"atan", 1, 1, read_function<kAtan>},
      {"atanh", 1, 1, read_function<kAtanh>},
      {"average", 1, kAny, read_average},
      {"categoricalDistribution", 1, 1, read_categorical},
      {"ceil", 1, 1, read_function<kCeil>},
      {"clampedReLU", 1, 1, read_clamped_relu},
      {"clip", 1, 1, read_clip},
      {"cos", 1, 1, read_function<kCos>},
      {"cosh", 1, 1, read_function<kCosh>},
      {"cumSum", 1, 2, read_cum_sum},
      {"divideBroadcastable", 2, 2, read_binary<kDiv>},
      {"dot", 2, 2, read_dot},
      {"equal", 1, 2, read_comparison<kEqual>},
      {"erf", 1, 1, read_function<kErf>},
      {"exp2", 1, 1, read_exp2},
      {"floor", 1, 1, read_function<kFloor>},
      {"floorDivBroadcastable", 2, 2, read_binary<kFloorDiv>},
      {"gelu", 1, 1, read_gelu},
      {"greaterEqual", 1, 2, read_comparison<kGreaterEqual>},
      {"greaterThan", 1, 2, read_comparison<kGreater>},
      {"lessEqual", 1, 2, read_comparison<kLessEqual>},
      {"lessThan", 1, 2, read_comparison<kLess>},
      {"logicalAnd", 2, 2, read_logical<kAnd>},
      {"logicalNot", 1, 1, read_not},
      {"logicalOr", 2, 2, read_logical<kOr>},
      {"logicalXor", 2, 2, read_logical<kXor>},
      {"max", 1, kAny, read_combination<kMax>},
      {"maxBroadcastable", 2, 2, read_binary<kMax>},
      {"min", 1, kAny, read_combination<kMin>},
      {"minBroadcastable", 2, 2, read_binary<kMin>},
      {"modBroadcastable", 2, 2, read_binary<kMod>},
      {"multiply", 1, kAny, read_multiply},
      {"multiplyBroadcastable", 2, 2, read_binary<kMul>},
      {"notEqual", 1, 2, read_comparison<kNotEqual>},
      {"powBroadcastable", 2, 2, read_binary<kPow>},
      {"randomBernoulliDynamic", 1, 1, read_bernoulli<Form::kDynamic>},
      {"randomBernoulliLike", 1, 1, read_bernoulli<Form::kLike>},
      {"randomBernoulliStatic", 0, 0, read_bernoulli<Form::kStatic>},
      {"randomNormalDynamic", 1, 1, read_normal<Form::kDynamic>},
      {"randomNormalLike", 1, 1, read_normal<Form::kLike>},
      {"randomNormalStatic", 0, 0, read_normal<Form::kStatic>},
      {"randomUniformDynamic", 1, 1, read_uniform<Form::kDynamic>},
      {"randomUniformLike", 1, 1, read_uniform<Form::kLike>},
      {"randomUniformStatic", 0, 0, read_uniform<Form::kStatic>},
      {"reduce", 1, 1, read_reduce},
      {"reduceL1", 1, 1, read_reduce_nd<Reduce::Kind::kL1>},
      {"reduceL2", 1, 1, read_reduce_nd<Reduce::Kind::kL2>},
      {"reduceLogSum", 1, 1, read_reduce_log_sum},
      {"reduceLogSumExp", 1, 1, read_reduce_nd<Reduce::Kind::kLogSumExp>},
      {"reduceMax", 1, 1, read_reduce_nd<Reduce::Kind::kMax>},
      {"reduceMean", 1, 1, read_reduce_nd<Reduce::Kind::kMean>},
      {"reduceMin", 1, 1, read_reduce_nd<Reduce::Kind::kMin>},
      {"reduceProd", 1, 1, read_reduce_nd<Reduce::Kind::kProd>},
      {"reduceSum", 1, 1, read_reduce_nd<Reduce::Kind::kSum>},
      {"reduceSumSquare", 1, 1, read_reduce_nd<Reduce::Kind::kSumSquare>},
      {"round", 1, 1, read_function<kRound>},
      {"sign", 1, 1, read_function<kSign>},
      {"sin", 1, 1, read_function<kSin>},
      {"sinh", 1, 1, read_function<kSinh>},
      {"softmax", 1, 1, read_softmax},
      {"softmaxND", 1, 1, read_softmax_nd},
      {"subtractBroadcastable", 2, 2, read_binary<kSub>},
      {"tan", 1, 1, read_function<kTan>},
      {"tanh", 1, 1, read_function<kTanh>},
      {"unary", 1, 1, read_unary},
      {"whereBroadcastable", 3, 3, read_where},
  };
}

}  // namespace pippin::coreml::nn
