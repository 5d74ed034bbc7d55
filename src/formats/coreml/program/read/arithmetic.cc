// Elementwise ops, activations, reductions and random numbers.
#include <cmath>

#include "base/choice.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/program/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/random.h"
#include "ops/reduce.h"

namespace pippin::coreml {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;
using A = Activation::Kind;
using R = Reduce::Kind;

template <U kKind>
Value read_unary(const Operation& op) {
  return unary(kKind, op.input("x"));
}

/// These leave integers as they are.
template <U kKind>
Value read_rounding(const Operation& op) {
  const Value x = op.input("x");
  return is_integer(x.dtype()) ? x : unary(kKind, x);
}

template <B kKind>
Value read_binary(const Operation& op) {
  return binary(kKind, op.input("x"), op.input("y"));
}

template <A kKind>
Value read_sloped(const Operation& op) {
  return activation(kKind, op.input("x"), op.number("alpha"));
}

template <A kKind>
Value read_bounded(const Operation& op) {
  return activation(kKind, op.input("x"), op.number("alpha"), op.number("beta"));
}

Value plus_epsilon(const Operation& op, double fallback) {
  const double epsilon = op.number("epsilon", fallback);
  return epsilon == 0 ? op.wide("x") : op.wide("x") + epsilon;
}

Value read_inverse(const Operation& op) { return unary(U::kReciprocal, plus_epsilon(op, 1e-4)); }
Value read_log(const Operation& op) { return log(plus_epsilon(op, 1e-45)); }
Value read_rsqrt(const Operation& op) { return rsqrt(plus_epsilon(op, 1e-12)); }
Value read_exp2(const Operation& op) { return power(2, op.input("x")); }
Value read_square(const Operation& op) { return square(op.input("x")); }
Value read_threshold(const Operation& op) { return maximum(op.input("x"), op.number("alpha")); }
Value read_cast(const Operation& op) { return cast(op.input("x"), op.dtype("dtype")); }
Value read_relu6(const Operation& op) { return clip(op.input("x"), 0, 6); }
Value read_softmax(const Operation& op) { return softmax(op.input("x"), op.integer("axis", -1)); }

Value read_select(const Operation& op) {
  return select(op.input("cond"), op.input("a"), op.input("b"));
}

Value read_clamped_relu(const Operation& op) {
  return clamped_relu(op.wide("x"), op.number("alpha"), op.number("beta"));
}

Value read_thresholded_relu(const Operation& op) {
  return thresholded_relu(op.wide("x"), op.number("alpha"));
}

Value read_linear_activation(const Operation& op) {
  return op.wide("x") * op.number("alpha") + op.number("beta");
}

Value read_scaled_tanh(const Operation& op) {
  return tanh(op.wide("x") * op.number("beta")) * op.number("alpha");
}

Value read_gelu(const Operation& op) {
  const std::string mode = op.text("mode", "EXACT");
  if (mode == "SIGMOID_APPROXIMATION") return sigmoid_gelu(op.wide("x"));
  return unary(choose<U>("mode", mode, {{"EXACT", U::kGelu}, {"TANH_APPROXIMATION", U::kGeluTanh}}),
               op.input("x"));
}

Value per_channel(const Operation& op, std::string_view name, Value x) {
  require_shape(op.input(name), {x.dim(1)}, name);
  return along(op.wide(name), 1, x.rank());
}

Value read_prelu(const Operation& op) {
  const Value x = op.wide("x");
  return op.b.add(PRelu{}, x, per_channel(op, "alpha", x));
}

Value read_softplus_parametric(const Operation& op) {
  const Value x = op.wide("x");
  return per_channel(op, "alpha", x) * softplus(x * per_channel(op, "beta", x));
}

template <R kKind>
Value read_reduce(const Operation& op) {
  const Value x = op.wide("x");
  return reduce(kKind, x, op.ints("axes", iota(0, x.rank())), op.flag("keep_dims"));
}

Value read_reduce_log_sum(const Operation& op) { return log(read_reduce<R::kSum>(op)); }

template <ArgReduce::Kind kKind>
Value read_arg_reduce(const Operation& op) {
  const Value positions =
      arg_reduce(kKind, op.input("x"), op.integer("axis", -1), op.flag("keep_dims"));
  return cast(positions, op.dtype("output_dtype", "int32"));
}

Value read_cumsum(const Operation& op) {
  const Value x = op.wide("x");
  const int64_t axis = resolve_axis(op.integer("axis", 0), x.rank());
  return op.b.add(CumSum{axis, op.flag("exclusive"), op.flag("reverse")}, x);
}

Value draw(const Operation& op, Random::Kind kind, double a, double b) {
  return op.b.add(Random{.kind = kind, .a = a, .b = b, .seed = op.integer("seed", -1)},
                  op.sizes("shape"));
}

Value in_declared_type(const Operation& op, Value drawn) {
  return cast(drawn, op.declared.front().dtype());
}

Value read_random_uniform(const Operation& op) {
  return in_declared_type(
      op, draw(op, Random::Kind::kUniform, op.number("low", 0), op.number("high", 1)));
}

Value read_random_normal(const Operation& op) {
  return in_declared_type(
      op, draw(op, Random::Kind::kNormal, op.number("mean", 0), op.number("stddev", 1)));
}

Value read_random_bernoulli(const Operation& op) {
  return in_declared_type(op, less(draw(op, Random::Kind::kUniform, 0, 1), op.number("prob", 0.5)));
}

Value read_random_categorical(const Operation& op) {
  const Value x = op.wide("x");
  const bool are_logits =
      choose<bool>("mode", op.text("mode", "logits"), {{"logits", true}, {"probs", false}});
  return cast(draw_classes(are_logits ? x : log(x), op.integer("size", 1), op.integer("seed", -1)),
              x.dtype());
}

}  // namespace

Importers arithmetic_importers() {
  return {
      {"abs", read_unary<U::kAbs>},
      {"acos", read_unary<U::kAcos>},
      {"add", read_binary<B::kAdd>},
      {"asin", read_unary<U::kAsin>},
      {"atan", read_unary<U::kAtan>},
      {"atanh", read_unary<U::kAtanh>},
      {"cast", read_cast},
      {"ceil", read_rounding<U::kCeil>},
      {"clamped_relu", read_clamped_relu},
      {"clip", read_bounded<A::kClip>},
      {"cos", read_unary<U::kCos>},
      {"cosh", read_unary<U::kCosh>},
      {"cumsum", read_cumsum},
      {"elu", read_sloped<A::kElu>},
      {"equal", read_binary<B::kEqual>},
      {"erf", read_unary<U::kErf>},
      {"exp", read_unary<U::kExp>},
      {"exp2", read_exp2},
      {"floor", read_rounding<U::kFloor>},
      {"floor_div", read_binary<B::kFloorDiv>},
      {"gelu", read_gelu},
      {"greater", read_binary<B::kGreater>},
      {"greater_equal", read_binary<B::kGreaterEqual>},
      {"inverse", read_inverse},
      {"leaky_relu", read_sloped<A::kLeakyRelu>},
      {"less", read_binary<B::kLess>},
      {"less_equal", read_binary<B::kLessEqual>},
      {"linear_activation", read_linear_activation},
      {"log", read_log},
      {"logical_and", read_binary<B::kAnd>},
      {"logical_not", read_unary<U::kNot>},
      {"logical_or", read_binary<B::kOr>},
      {"logical_xor", read_binary<B::kXor>},
      {"maximum", read_binary<B::kMax>},
      {"minimum", read_binary<B::kMin>},
      {"mod", read_binary<B::kMod>},
      {"mul", read_binary<B::kMul>},
      {"not_equal", read_binary<B::kNotEqual>},
      {"pow", read_binary<B::kPow>},
      {"prelu", read_prelu},
      {"random_bernoulli", read_random_bernoulli},
      {"random_categorical", read_random_categorical},
      {"random_normal", read_random_normal},
      {"random_uniform", read_random_uniform},
      {"real_div", read_binary<B::kDiv>},
      {"reduce_argmax", read_arg_reduce<ArgReduce::Kind::kMax>},
      {"reduce_argmin", read_arg_reduce<ArgReduce::Kind::kMin>},
      {"reduce_l1_norm", read_reduce<R::kL1>},
      {"reduce_l2_norm", read_reduce<R::kL2>},
      {"reduce_log_sum", read_reduce_log_sum},
      {"reduce_log_sum_exp", read_reduce<R::kLogSumExp>},
      {"reduce_max", read_reduce<R::kMax>},
      {"reduce_mean", read_reduce<R::kMean>},
      {"reduce_min", read_reduce<R::kMin>},
      {"reduce_prod", read_reduce<R::kProd>},
      {"reduce_sum", read_reduce<R::kSum>},
      {"reduce_sum_square", read_reduce<R::kSumSquare>},
      {"relu", read_unary<U::kRelu>},
      {"relu6", read_relu6},
      {"round", read_rounding<U::kRound>},
      {"rsqrt", read_rsqrt},
      {"scaled_tanh", read_scaled_tanh},
      {"select", read_select},
      {"sigmoid", read_unary<U::kSigmoid>},
      {"sigmoid_hard", read_bounded<A::kHardSigmoid>},
      {"sign", read_unary<U::kSign>},
      {"silu", read_unary<U::kSilu>},
      {"sin", read_unary<U::kSin>},
      {"sinh", read_unary<U::kSinh>},
      {"softmax", read_softmax},
      {"softplus", read_unary<U::kSoftplus>},
      {"softplus_parametric", read_softplus_parametric},
      {"softsign", read_unary<U::kSoftsign>},
      {"sqrt", read_unary<U::kSqrt>},
      {"square", read_square},
      {"sub", read_binary<B::kSub>},
      {"tan", read_unary<U::kTan>},
      {"tanh", read_unary<U::kTanh>},
      {"threshold", read_threshold},
      {"thresholded_relu", read_thresholded_relu},
  };
}

}  // namespace pippin::coreml
