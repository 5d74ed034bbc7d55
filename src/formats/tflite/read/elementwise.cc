// Operators that work element by element, and those that change the element type.
#include <cmath>
#include <numbers>

#include "formats/tflite/read/operation.h"
#include "ops/bits.h"
#include "ops/checks.h"
#include "ops/random.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;

template <Unary::Kind kKind>
Value read_unary(const Operation& op) {
  return unary(kKind, op.input(0));
}

template <Binary::Kind kKind>
Value read_binary(const Operation& op) {
  return binary(kKind, op.input(0), op.input(1));
}

template <Binary::Kind kKind>
Value read_arithmetic(const Operation& op) {
  return op.activate(read_binary<kKind>(op));
}

template <int kLowest, int kHighest>
Value read_clip(const Operation& op) {
  return clip(op.input(0), kLowest, kHighest);
}

Value read_add_n(const Operation& op) {
  Value sum;
  for (const Value term : op.inputs()) sum = sum ? sum + term : term;
  return sum;
}

Value read_square(const Operation& op) { return square(op.input(0)); }

Value read_squared_difference(const Operation& op) { return square(op.input(0) - op.input(1)); }

Value read_elu(const Operation& op) { return activation(Activation::Kind::kElu, op.input(0), 1); }

Value read_leaky_relu(const Operation& op) {
  return activation(Activation::Kind::kLeakyRelu, op.input(0), op.options().real("alpha"));
}

Value read_prelu(const Operation& op) {
  const Value x = op.input(0);
  const Value slope = op.input(1);
  return op.builder().add(PRelu{}, expand(x, slope.shape()), slope);
}

Value read_gelu(const Operation& op) {
  return unary(op.options().flag("approximate") ? U::kGeluTanh : U::kGelu, op.input(0));
}

/// The sign of a zero shows in that of its reciprocal.
Value has_sign_bit(Value x) { return less(x, 0) | less(1 / x, 0); }

Value read_atan2(const Operation& op) {
  const Value y = op.input(0);
  const Value x = op.input(1);
  const Value slope = select(equal(abs(y), abs(x)), abs(sign(y)), abs(y / x));
  const Value acute = unary(U::kAtan, slope);
  const Value angle = select(has_sign_bit(x), std::numbers::pi - acute, acute);
  return select(has_sign_bit(y), -angle, angle);
}

Value read_right_shift(const Operation& op) {
  const Value x = op.stored(0);
  return binary(B::kShiftRight, x, clip(op.stored(1), 0, bit_width(x.dtype()) - 1));
}

Value read_select_v2(const Operation& op) { return select(op.input(0), op.input(1), op.input(2)); }

/// A vector of conditions chooses whole rows.
Value read_select(const Operation& op) {
  const Value condition = op.input(0);
  const Value x = op.input(1);
  const bool by_rows = condition.rank() == 1 && x.rank() > 1;
  return select(by_rows ? along(condition, 0, x.rank()) : condition, x, op.input(2));
}

Value read_cast(const Operation& op) {
  refuse_unless(!op.output_tensor().is_quantized() || !is_float(op.stored(0).dtype()),
                "a cast from floats to a quantised tensor is not supported");
  return cast(op.stored(0), op.output_dtype());
}

Value read_bitcast(const Operation& op) {
  const DType from = op.stored(0).dtype();
  const DType to = op.output_dtype();
  refuse_unless(bit_width(from) == bit_width(to), "reinterpreting {} as {} is not supported", from,
                to);
  return bit_cast(op.stored(0), to);
}

Value read_dequantize(const Operation& op) {
  refuse_unless(is_float(op.input(0).dtype()), "the input has no scale");
  return cast(op.input(0), op.output_dtype());
}

/// The result is quantised on its way into the output tensor.
Value read_quantize(const Operation& op) { return op.input(0); }

/// A sparse constant is dense by the time that it is a value.
Value read_densify(const Operation& op) { return op.stored(0); }

/// The range moves a little, so that zero is one of the levels.
Value read_fake_quant(const Operation& op) {
  const Options& options = op.options();
  const int64_t bits = options.integer("num_bits");
  const auto low = static_cast<float>(options.real("min"));
  const auto high = static_cast<float>(options.real("max"));
  require(2 <= bits && bits <= 16 && low < high, "cannot quantise [{}, {}] to {} bits", low, high,
          bits);
  refuse_unless(!options.flag("narrow_range"), "narrow_range is not supported");
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (high - low) / steps;
  const float zero = std::round(std::clamp(-low / scale, 0.0F, steps));
  const double first = -zero * scale;
  const Value shifted = clip(op.input(0), first, (steps - zero) * scale) - first;
  return floor(shifted * double{1 / scale} + 0.5) * double{scale} + first;
}

Value read_bucketize(const Operation& op) {
  const Value bounds = op.builder().constant(Tensor::vector(op.options().reals("boundaries")));
  const Value x = op.input(0);
  const DType real = x.dtype() == DType::kFloat64 ? x.dtype() : DType::kFloat32;
  const Value passed = ~less(unsqueeze(cast(x, real), {-1}), cast(bounds, real));
  return reduce_sum(cast(passed, DType::kInt32), {-1});
}

template <int kPart>
Value read_complex_part(const Operation& op) {
  require(op.input_tensor(0).is_complex, "expects complex numbers");
  return take(op.input(0), 0, kPart);
}

Value read_complex_abs(const Operation& op) {
  return sqrt(square(read_complex_part<0>(op)) + square(read_complex_part<1>(op)));
}

template <Random::Kind kKind>
Value read_random(const Operation& op) {
  return op.builder().add(Random{.kind = kKind, .dtype = op.output_dtype()}, op.indices(0));
}

Value read_multinomial(const Operation& op) {
  const int64_t count = op.integer(1, "the number of samples");
  return cast(draw_classes(op.input(0), count, /*seed=*/-1), op.output_dtype());
}

}  // namespace

Importers elementwise_importers() {
  using enum Importer::Style;
  return {
      {"ABS", read_unary<U::kAbs>},
      {"ADD", read_arithmetic<B::kAdd>},
      {"ADD_N", read_add_n},
      {"ATAN2", read_atan2},
      {"BITCAST", read_bitcast},
      {"BITWISE_XOR", read_binary<B::kBitXor>},
      {"BUCKETIZE", read_bucketize},
      {"CAST", read_cast},
      {"CEIL", read_unary<U::kCeil>},
      {"COMPLEX_ABS", {read_complex_abs, kTakesComplex}},
      {"COS", read_unary<U::kCos>},
      {"DENSIFY", read_densify},
      {"DEQUANTIZE", read_dequantize},
      {"DIV", read_arithmetic<B::kDiv>},
      {"ELU", read_elu},
      {"EQUAL", read_binary<B::kEqual>},
      {"EXP", read_unary<U::kExp>},
      {"FAKE_QUANT", read_fake_quant},
      {"FLOOR", read_unary<U::kFloor>},
      {"FLOOR_DIV", read_binary<B::kFloorDiv>},
      {"FLOOR_MOD", read_binary<B::kMod>},
      {"GELU", read_gelu},
      {"GREATER", read_binary<B::kGreater>},
      {"GREATER_EQUAL", read_binary<B::kGreaterEqual>},
      {"HARD_SWISH", read_unary<U::kHardSwish>},
      {"IMAG", {read_complex_part<1>, kTakesComplex}},
      {"LEAKY_RELU", read_leaky_relu},
      {"LESS", read_binary<B::kLess>},
      {"LESS_EQUAL", read_binary<B::kLessEqual>},
      {"LOG", read_unary<U::kLog>},
      {"LOGICAL_AND", read_binary<B::kAnd>},
      {"LOGICAL_NOT", read_unary<U::kNot>},
      {"LOGICAL_OR", read_binary<B::kOr>},
      {"LOGISTIC", read_unary<U::kSigmoid>},
      {"MAXIMUM", read_binary<B::kMax>},
      {"MINIMUM", read_binary<B::kMin>},
      {"MUL", read_arithmetic<B::kMul>},
      {"MULTINOMIAL", read_multinomial},
      {"NEG", read_unary<U::kNeg>},
      {"NOT_EQUAL", read_binary<B::kNotEqual>},
      {"POW", read_binary<B::kPow>},
      {"PRELU", read_prelu},
      {"QUANTIZE", read_quantize},
      {"RANDOM_STANDARD_NORMAL", read_random<Random::Kind::kNormal>},
      {"RANDOM_UNIFORM", read_random<Random::Kind::kUniform>},
      {"REAL", {read_complex_part<0>, kTakesComplex}},
      {"RELU", read_unary<U::kRelu>},
      {"RELU6", read_clip<0, 6>},
      {"RELU_0_TO_1", read_clip<0, 1>},
      {"RELU_N1_TO_1", read_clip<-1, 1>},
      {"RIGHT_SHIFT", read_right_shift},
      {"ROUND", read_unary<U::kRound>},
      {"RSQRT", read_unary<U::kRsqrt>},
      {"SELECT", read_select},
      {"SELECT_V2", read_select_v2},
      {"SIGN", read_unary<U::kSign>},
      {"SIN", read_unary<U::kSin>},
      {"SQRT", read_unary<U::kSqrt>},
      {"SQUARE", read_square},
      {"SQUARED_DIFFERENCE", read_squared_difference},
      {"STABLEHLO_ADD", read_binary<B::kAdd>},
      {"STABLEHLO_MAXIMUM", read_binary<B::kMax>},
      {"STABLEHLO_MINIMUM", read_binary<B::kMin>},
      {"STABLEHLO_MULTIPLY", read_binary<B::kMul>},
      {"SUB", read_arithmetic<B::kSub>},
      {"TANH", read_unary<U::kTanh>},
  };
}

}  // namespace pippin::tflite
