#include "ops/elementwise.h"

#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/bits.h"
#include "ops/formulas.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

using U = Unary::Kind;
using A = Activation::Kind;
using B = Binary::Kind;

template <U kKind>
Results unary_op(OnnxNode& n) {
  return unary(kKind, n[0]);
}

// Before opset 7 the second input could be lined up with any axis of the first.
Value second_operand(OnnxNode& n) {
  if (n.opset() >= 7) return n[1];
  const bool broadcasts = n.flag("broadcast");
  if (!n.has("axis")) return n[1];
  const int64_t trailing = n[0].rank() - n.axis() - n[1].rank();
  return broadcasts ? unsqueeze(n[1], iota(n[1].rank(), n[1].rank() + trailing)) : n[1];
}

template <B kKind>
Results binary_op(OnnxNode& n) {
  return binary(kKind, n[0], second_operand(n));
}

template <B kKind>
Results variadic_op(OnnxNode& n) {
  Value result = n[0];
  for (const Value next : n.inputs(1)) result = binary(kKind, result, next);
  return result;
}

Results mean(OnnxNode& n) { return variadic_op<B::kAdd>(n).values[0] / std::ssize(n.inputs()); }

Results pow(OnnxNode& n) {
  const Value base = n[0];
  const Value exponent = second_operand(n);
  if (is_float(base.dtype()) || !is_float(exponent.dtype())) {
    return power(base, cast(exponent, base.dtype()));
  }
  return cast(power(cast(base, DType::kFloat64), cast(exponent, DType::kFloat64)), base.dtype());
}

Results remainder(OnnxNode& n) { return binary(n.flag("fmod") ? B::kRem : B::kMod, n[0], n[1]); }

Results bit_shift(OnnxNode& n) {
  const B kind =
      n.choice<B>("direction", nullptr, {{"LEFT", B::kShiftLeft}, {"RIGHT", B::kShiftRight}});
  return binary(kind, n[0], n[1]);
}

Results bitwise_not(OnnxNode& n) {
  require_integer(n[0], "its input");
  return -1 - n[0];
}

Results is_inf(OnnxNode& n) {
  const Value x = cast(n[0], bit_width(n[0].dtype()) < 16 ? DType::kFloat32 : n[0].dtype());
  // NaN equals nothing, so it stands for a sign that is not wanted.
  const double positive = n.flag("detect_positive", true) ? INFINITY : NAN;
  const double negative = n.flag("detect_negative", true) ? -INFINITY : NAN;
  return equal(x, positive) | equal(x, negative);
}

Results erf(OnnxNode& n) {
  const Value x = n[0];
  return cast(unary(U::kErf, is_float(x.dtype()) ? x : cast(x, DType::kFloat32)), x.dtype());
}

Results log1p_op(OnnxNode& n) { return n.builder().add(Log1p{}, n[0]); }
Results expm1_op(OnnxNode& n) { return expm1(n[0]); }
Results bit_cast_op(OnnxNode& n) { return bit_cast(n[0], n.dtype("to")); }

Results clip_1(OnnxNode& n) {
  return clip(n[0], n.real("min", -INFINITY), n.real("max", INFINITY));
}

Results clip_11(OnnxNode& n) {
  Value x = n[0];
  const Value lowest = n.scalar(1);
  const Value highest = n.scalar(2);
  if (is_float(x.dtype()) && (!lowest || lowest.scalar()) && (!highest || highest.scalar())) {
    return clip(x, lowest.scalar().value_or(-INFINITY), highest.scalar().value_or(INFINITY));
  }
  if (lowest) x = maximum(x, lowest);
  return highest ? minimum(x, highest) : x;
}

Results leaky_relu(OnnxNode& n) { return activation(A::kLeakyRelu, n[0], n.real("alpha", 0.01)); }
Results elu(OnnxNode& n) { return activation(A::kElu, n[0], n.real("alpha", 1)); }

Results hard_sigmoid(OnnxNode& n) {
  return activation(A::kHardSigmoid, n[0], n.real("alpha", 0.2), n.real("beta", 0.5));
}

Results thresholded_relu(OnnxNode& n) {
  return activation(A::kThresholdedRelu, n[0], n.real("alpha", 1));
}

Results selu(OnnxNode& n) {
  const bool old = n.opset() < 6;
  return activation(A::kElu, n[0], n.real("alpha", old ? 1.6732 : 1.67326319217681884765625)) *
         n.real("gamma", old ? 1.0507 : 1.05070102214813232421875);
}

Results celu(OnnxNode& n) {
  const double alpha = n.real("alpha", 1);
  return relu(n[0]) + minimum(alpha * (exp(minimum(n[0], 0) / alpha) - 1), 0);
}

Results prelu(OnnxNode& n) {
  // Before opset 7, a vector has one slope a channel.
  const bool by_channel = n.opset() < 7 && n[1].rank() == 1 && n[0].rank() > 1;
  return n.builder().add(PRelu{}, n[0], by_channel ? along(n[1], 1, n[0].rank()) : n[1]);
}

Results gelu(OnnxNode& n) {
  return unary(n.choice<U>("approximate", "none", {{"none", U::kGelu}, {"tanh", U::kGeluTanh}}),
               n[0]);
}

Value swish_of(Value x, double alpha) {
  return alpha == 1 ? unary(U::kSilu, x) : x * sigmoid(x * alpha);
}
Results swish(OnnxNode& n) { return swish_of(n[0], n.real("alpha", 1)); }
Results swiglu(OnnxNode& n) { return swish(n).values[0] * n[1]; }
Results geglu(OnnxNode& n) { return gelu(n).values[0] * n[1]; }
Results quick_gelu(OnnxNode& n) { return swish_of(n[0], n.real("alpha", 1.702)); }
Results mish(OnnxNode& n) { return n[0] * tanh(softplus(n[0])); }
Results bias_gelu(OnnxNode& n) { return unary(U::kGelu, n[0] + n[1]); }
Results fast_gelu(OnnxNode& n) { return unary(U::kGeluTanh, add_if_given(n[0], n[1])); }

Results bias_split_gelu(OnnxNode& n) {
  const Values halves = split_evenly(n[0] + n[1], -1, 2);
  return halves[0] * unary(U::kGelu, halves[1]);
}

Results bias_add(OnnxNode& n) { return n[0] + n[1] + n[2]; }

Results shrink(OnnxNode& n) {
  const Value x = is_float(n[0].dtype()) ? n[0] : cast(n[0], DType::kFloat32);
  const double bias = n.real("bias", 0);
  const double bound = n.real("lambd", 0.5);
  return cast(select(less(x, -bound), x + bias, select(greater(x, bound), x - bias, 0)),
              n[0].dtype());
}

Results affine(OnnxNode& n) { return n[0] * n.real("alpha", 1) + n.real("beta", 0); }
Results scale(OnnxNode& n) { return n[0] * n.real("scale", 1); }
Results scaled_tanh(OnnxNode& n) { return n.real("alpha") * tanh(n[0] * n.real("beta")); }
Results parametric_softplus(OnnxNode& n) {
  return n.real("alpha") * softplus(n[0] * n.real("beta"));
}

Results image_scaler(OnnxNode& n) {
  const Value scaled = n[0] * n.real("scale", 1);
  const std::vector<double> bias = n.reals("bias");
  if (bias.empty()) return scaled;
  return scaled +
         along(cast(n.builder().constant(Tensor::vector(bias)), n[0].dtype()), 1, n[0].rank());
}

Results where(OnnxNode& n) { return n.builder().add(Select{}, n[0], n[1], n[2]); }
Results identity(OnnxNode& n) { return n[0]; }

Results dropout(OnnxNode& n) {
  n.ignore({"seed", "ratio", "is_test"});
  const bool drops_nothing = n[1].scalar() == 0.0;
  const Value training = n.scalar(2);
  refuse_unless(!training || training.scalar() == 0.0 || drops_nothing,
                "training mode is not supported");
  if (!n.wants(1)) return n[0];
  return {n[0], full(n.builder(), n[0].shape(), 1, n.opset() < 10 ? n[0].dtype() : DType::kBool)};
}

Value saturating_cast(OnnxNode& n, DType to) {
  n.ignore({"round_mode"});  // For float8e8m0 alone.
  Value x = n[0];
  if (n.flag("saturate", true) && is_float(to) && bit_width(to) == 8 && x.dtype() != to) {
    x = clip(cast(x, x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32), lowest_value(to),
             highest_value(to));
  }
  return cast(x, to);
}

Results cast_1(OnnxNode& n) {
  using enum DType;
  return cast(n[0], n.choice<DType>("to", nullptr,
                                    {{"FLOAT", kFloat32},
                                     {"DOUBLE", kFloat64},
                                     {"FLOAT16", kFloat16},
                                     {"INT8", kInt8},
                                     {"INT16", kInt16},
                                     {"INT32", kInt32},
                                     {"INT64", kInt64},
                                     {"UINT8", kUInt8},
                                     {"UINT16", kUInt16},
                                     {"UINT32", kUInt32},
                                     {"UINT64", kUInt64},
                                     {"BOOL", kBool}}));
}

Results cast_6(OnnxNode& n) { return saturating_cast(n, n.dtype("to")); }
Results cast_like(OnnxNode& n) { return saturating_cast(n, n[1].dtype()); }

}  // namespace

Value fused_activation(const std::string& name, Value x, const std::vector<double>& parameters) {
  if (name.empty()) return x;
  if (name == "Relu" || name == "Tanh" || name == "Sigmoid") {
    return unary(name == "Relu" ? U::kRelu : name == "Tanh" ? U::kTanh : U::kSigmoid, x);
  }
  const A kind = choose<A>("activation", name,
                           {{"LeakyRelu", A::kLeakyRelu},
                            {"Clip", A::kClip},
                            {"Elu", A::kElu},
                            {"HardSigmoid", A::kHardSigmoid},
                            {"ThresholdedRelu", A::kThresholdedRelu}});
  const size_t needed = kind == A::kClip || kind == A::kHardSigmoid ? 2 : 1;
  require(parameters.size() >= needed, "{} needs {} parameters", name, needed);
  return activation(kind, x, parameters[0], needed == 2 ? parameters[1] : 0);
}

Importers elementwise_importers() {
  return {
      {"Abs", 1, unary_op<U::kAbs>},
      {"Acos", 7, unary_op<U::kAcos>},
      {"Acosh", 9, unary_op<U::kAcosh>},
      {"Add", 1, binary_op<B::kAdd>},
      {"Affine", 1, affine},
      {"And", 1, binary_op<B::kAnd>},
      {"Asin", 7, unary_op<U::kAsin>},
      {"Asinh", 9, unary_op<U::kAsinh>},
      {"Atan", 7, unary_op<U::kAtan>},
      {"Atanh", 9, unary_op<U::kAtanh>},
      {"BitCast", 26, bit_cast_op},
      {"BitShift", 11, bit_shift},
      {"BitwiseAnd", 18, binary_op<B::kBitAnd>},
      {"BitwiseNot", 18, bitwise_not},
      {"BitwiseOr", 18, binary_op<B::kBitOr>},
      {"BitwiseXor", 18, binary_op<B::kBitXor>},
      {"Cast", 1, cast_1},
      {"Cast", 6, cast_6},
      {"CastLike", 15, cast_like},
      {"Ceil", 1, unary_op<U::kCeil>},
      {"Celu", 12, celu},
      {"Clip", 1, clip_1},
      {"Clip", 11, clip_11},
      {"Cos", 7, unary_op<U::kCos>},
      {"Cosh", 9, unary_op<U::kCosh>},
      {"Div", 1, binary_op<B::kDiv>},
      {"Dropout", 1, dropout},
      {"Elu", 1, elu},
      {"Equal", 1, binary_op<B::kEqual>},
      {"Erf", 9, erf},
      {"Exp", 1, unary_op<U::kExp>},
      {"Expm1", 29, expm1_op},
      {"Floor", 1, unary_op<U::kFloor>},
      {"GeGLU", 29, geglu},
      {"Gelu", 20, gelu},
      {"Greater", 1, binary_op<B::kGreater>},
      {"GreaterOrEqual", 12, binary_op<B::kGreaterEqual>},
      {"HardSigmoid", 1, hard_sigmoid},
      {"HardSwish", 14, unary_op<U::kHardSwish>},
      {"Identity", 1, identity},
      {"ImageScaler", 1, image_scaler},
      {"IsInf", 10, is_inf},
      {"IsNaN", 9, unary_op<U::kIsNan>},
      {"LeakyRelu", 1, leaky_relu},
      {"Less", 1, binary_op<B::kLess>},
      {"LessOrEqual", 12, binary_op<B::kLessEqual>},
      {"Log", 1, unary_op<U::kLog>},
      {"Log1p", 29, log1p_op},
      {"Max", 1, variadic_op<B::kMax>},
      {"Mean", 1, mean},
      {"Min", 1, variadic_op<B::kMin>},
      {"Mish", 18, mish},
      {"Mod", 10, remainder},
      {"Mul", 1, binary_op<B::kMul>},
      {"Neg", 1, unary_op<U::kNeg>},
      {"Not", 1, unary_op<U::kNot>},
      {"Or", 1, binary_op<B::kOr>},
      {"PRelu", 1, prelu},
      {"ParametricSoftplus", 1, parametric_softplus},
      {"Pow", 1, pow},
      {"Reciprocal", 1, unary_op<U::kReciprocal>},
      {"Relu", 1, unary_op<U::kRelu>},
      {"Round", 11, unary_op<U::kRound>},
      {"Scale", 1, scale},
      {"ScaledTanh", 1, scaled_tanh},
      {"Selu", 1, selu},
      {"Shrink", 9, shrink},
      {"Sigmoid", 1, unary_op<U::kSigmoid>},
      {"Sign", 9, unary_op<U::kSign>},
      {"Sin", 7, unary_op<U::kSin>},
      {"Sinh", 9, unary_op<U::kSinh>},
      {"Softplus", 1, unary_op<U::kSoftplus>},
      {"Softsign", 1, unary_op<U::kSoftsign>},
      {"Sqrt", 1, unary_op<U::kSqrt>},
      {"Sub", 1, binary_op<B::kSub>},
      {"Sum", 1, variadic_op<B::kAdd>},
      {"SwiGLU", 28, swiglu},
      {"Swish", 24, swish},
      {"Tan", 7, unary_op<U::kTan>},
      {"Tanh", 1, unary_op<U::kTanh>},
      {"ThresholdedRelu", 1, thresholded_relu},
      {"Where", 9, where},
      {"Xor", 1, binary_op<B::kXor>},
      {"com.microsoft.BiasAdd", 1, bias_add},
      {"com.microsoft.BiasGelu", 1, bias_gelu},
      {"com.microsoft.BiasSplitGelu", 1, bias_split_gelu},
      {"com.microsoft.FastGelu", 1, fast_gelu},
      {"com.microsoft.Gelu", 1, unary_op<U::kGelu>},
      {"com.microsoft.QuickGelu", 1, quick_gelu},
  };
}

}  // namespace pippin::onnx
