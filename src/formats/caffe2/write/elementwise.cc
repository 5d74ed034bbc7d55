// Elementwise ops and reductions.
#include "ops/elementwise.h"

#include <cmath>

#include "formats/caffe2/write/spellers.h"
#include "ops/reduce.h"
#include "ops/remedies.h"
#include "ops/remedies_arithmetic.h"

namespace pippin::caffe2 {
namespace {

/// Null for a function that Caffe2 lacks. That includes its Softplus, which overflows, and its
/// IsNaN, which gives bytes.
const char* name_of(Unary::Kind kind) {
  using enum Unary::Kind;
  switch (kind) {
    case kAbs: return "Abs";
    case kNeg: return "Negative";
    case kSign: return "Sign";
    case kRelu: return "Relu";
    case kNot: return "Not";
    case kCeil: return "Ceil";
    case kFloor: return "Floor";
    case kSqrt: return "Sqrt";
    case kRsqrt: return "Rsqrt";
    case kReciprocal: return "Reciprocal";
    case kExp: return "Exp";
    case kLog: return "Log";
    case kSin: return "Sin";
    case kCos: return "Cos";
    case kTan: return "Tan";
    case kAsin: return "Asin";
    case kAcos: return "Acos";
    case kAtan: return "Atan";
    case kSinh: return "Sinh";
    case kCosh: return "Cosh";
    case kTanh: return "Tanh";
    case kErf: return "Erf";
    case kSigmoid: return "Sigmoid";
    case kSilu: return "Swish";
    case kSoftsign: return "Softsign";
    case kGelu: return "Gelu";
    default: return nullptr;
  }
}

const char* name_of(Binary::Kind kind) {
  using enum Binary::Kind;
  switch (kind) {
    case kAdd: return "Add";
    case kSub: return "Sub";
    case kMul: return "Mul";
    case kDiv: return "Div";
    case kBitAnd: return "BitwiseAnd";
    case kBitOr: return "BitwiseOr";
    case kBitXor: return "BitwiseXor";
    case kAnd: return "And";
    case kOr: return "Or";
    case kXor: return "Xor";
    case kEqual: return "EQ";
    case kNotEqual: return "NE";
    case kLess: return "LT";
    case kLessEqual: return "LE";
    case kGreater: return "GT";
    case kGreaterEqual: return "GE";
    default: return nullptr;
  }
}

bool fits_in_f32(Value x) {
  return is_float(x.dtype()) && holds_all_of(DType::kFloat32, x.dtype());
}

bool broadcasts(const Node& n) {
  return std::any_of(n.inputs.begin(), n.inputs.end(),
                     [&](Value x) { return x.shape() != n.output().shape(); });
}

Spelled spell(Spelling& s, const Unary& op, const Node& n) {
  const Value x = n.input(0);
  if (op.kind == Unary::Kind::kRound) return Objection{"there is no Round", round_from_floor};
  if (op.kind == Unary::Kind::kAbs && !fits_in_f32(x))
    return Objection{"Abs takes only f32", by_selection};
  if (op.kind == Unary::Kind::kGeluTanh) return s.call("Gelu", {x}, {{"fast_gelu", 1}});
  const char* name = name_of(op.kind);
  if (name == nullptr) return Objection{"there is no op for " + enum_name(op.kind)};
  return s.call(name, {x});
}

Spelled spell(Spelling& s, const Activation& op, const Node& n) {
  const Value x = n.input(0);
  switch (op.kind) {
    case Activation::Kind::kClip:
      if (op.alpha > op.beta) return Objection{"Clip needs its bounds in order"};
      return s.call("Clip", {x}, {{"min", op.alpha}, {"max", op.beta}});
    case Activation::Kind::kLeakyRelu: return s.call("LeakyRelu", {x}, {{"alpha", op.alpha}});
    case Activation::Kind::kElu: return s.call("Elu", {x}, {{"alpha", op.alpha}});
    case Activation::Kind::kHardSigmoid:
      return s.call("HardSigmoid", {x}, {{"alpha", op.alpha}, {"beta", op.beta}});
    default: return s.call("ThresholdedRelu", {x}, {{"alpha", op.alpha}});
  }
}

Spelled spell(Spelling& s, const PRelu& /*op*/, const Node& n) {
  const Value x = n.input(0);
  const Value slope = n.input(1);
  const int64_t channel_axis = slope.rank() - x.rank() + 1;
  const bool suits = fits_in_f32(x) && x.rank() >= 2 && x.shape() == n.output().shape() &&
                     slope.constant() != nullptr;
  if (!suits ||
      !(slope.size() == 1 || (channel_axis >= 0 && slope.dim(channel_axis) == slope.size()))) {
    return Objection{"PRelu takes one slope, or one a channel"};
  }
  return s.call("PRelu", {x, slope.constant()->load().reshaped({slope.size().value()})});
}

Spelled spell_power(Spelling& s, const Node& n) {
  if (!is_float(n.output().dtype())) return Objection{"Pow takes only f32"};
  if (n.input(1).scalar() && n.input(0).shape() == n.output().shape()) {
    return s.call("Pow", {n.input(0)}, {{"exponent", n.input(1).scalar().value_or(0)}});
  }
  if (broadcasts(n)) return Objection{"Pow does not broadcast", without_broadcasting};
  return s.call("Pow", operands_of(n));
}

// Given inputs of different shapes, Min and Max read past the end of the smaller.
Spelled spell_extreme(Spelling& s, bool largest, const Node& n) {
  constexpr double kInfinity = INFINITY;
  if (!fits_in_f32(n.input(0))) return Objection{"Min and Max take only f32", by_selection};
  const std::optional<double> bound = n.input(1).scalar();
  if (bound && !std::isnan(*bound) && n.input(0).shape() == n.output().shape()) {
    return s.call("Clip", {n.input(0)},
                  {{"min", largest ? *bound : -kInfinity}, {"max", largest ? kInfinity : *bound}});
  }
  if (broadcasts(n)) return Objection{"Min and Max do not broadcast", without_broadcasting};
  return s.call(largest ? "Max" : "Min", operands_of(n));
}

Spelled spell(Spelling& s, const Binary& op, const Node& n) {
  using enum Binary::Kind;
  const Value x = n.input(0);
  if (op.kind == kPow) return spell_power(s, n);
  if (op.kind == kMin || op.kind == kMax) return spell_extreme(s, op.kind == kMax, n);
  if ((op.kind == kMod || op.kind == kRem) && is_float(x.dtype())) {
    return Objection{"there is no exact remainder of floats", [](const Node&) { return Values(); }};
  }
  if (op.kind == kFloorDiv && is_integer(x.dtype())) {
    if (is_nonnegative(x) && is_nonnegative(n.input(1))) return s.call("Div", operands_of(n));
    return Objection{"Div rounds toward zero", floor_from_truncation};
  }
  if ((op.kind == kShiftLeft || op.kind == kShiftRight) && bit_width(x.dtype()) < 32) {
    return Objection{"there are no shifts", bits_by_arithmetic};
  }
  const char* name = name_of(op.kind);
  if (name == nullptr) return Objection{"there is no op for " + enum_name(op.kind)};
  return s.call(name, operands_of(n));
}

Spelled spell(Spelling& s, const Select& /*op*/, const Node& n) {
  if (broadcasts(n)) return Objection{"Where does not broadcast", without_broadcasting};
  return s.call("Where", operands_of(n));
}

Spelled spell(Spelling& s, const Cast& op, const Node& n) {
  return converted(s, n.input(0), n.input(0).dtype(), op.to);
}

Spelled spell(Spelling& s, const Reduce& op, const Node& n) {
  using enum Reduce::Kind;
  const Value x = n.input(0);
  if (op.kind == kProd) return Objection{"there is no ReduceProd", product_by_halving};
  if (x.size() == 0) return Objection{"reductions take no empty tensors", without_empty_inputs};
  const Attributes attributes{{"axes", op.axes}, {"keepdims", int64_t{op.keep_dims}}};
  if (op.kind == kSum) return s.call("ReduceSum", {x}, attributes);
  if (op.kind == kMin || op.kind == kMax) {
    const std::string name = op.kind == kMin ? "ReduceMin" : "ReduceMax";
    if (!is_float(x.dtype())) return s.call(name, {x}, attributes);
    // These start from the largest finite number, which doubling turns into the infinity that is
    // due.
    const Term halves = s.call("Mul", {x, Tensor::scalar(0.5, x.dtype())});
    return s.call("Mul", {s.call(name, {halves}, attributes), Tensor::scalar(2, x.dtype())});
  }
  if (!fits_in_f32(x) || op.kind == kSumSquare || op.kind == kLogSumExp) {
    return Objection{
        fmt::format("there is no reduction by {} of {}", enum_name(op.kind), x.dtype())};
  }
  return s.call(op.kind == kMean ? "ReduceMean"
                : op.kind == kL1 ? "ReduceL1"
                                 : "ReduceL2",
                {x}, attributes);
}

Spelled spell(Spelling& s, const ArgReduce& op, const Node& n) {
  const Term index = s.call(op.kind == ArgReduce::Kind::kMax ? "ArgMax" : "ArgMin", {n.input(0)},
                            {{"axis", op.axis}, {"keepdims", int64_t{op.keep_dims}}});
  return converted(s, index, DType::kInt64, op.dtype);
}

Spelled spell(Spelling& /*s*/, const CumSum& /*op*/, const Node& /*n*/) {
  return Objection{"there is no CumSum", sums_by_doubling};
}

}  // namespace

Spellers elementwise_spellers() {
  return {speller<Unary, spell>(),  speller<Activation, spell>(), speller<PRelu, spell>(),
          speller<Binary, spell>(), speller<Select, spell>(),     speller<Cast, spell>(),
          speller<Reduce, spell>(), speller<ArgReduce, spell>(),  speller<CumSum, spell>()};
}

}  // namespace pippin::caffe2
