#include "ops/elementwise.h"

#include "formats/onnx/write/spellers.h"
#include "ops/remedies_arithmetic.h"

namespace pippin::onnx {
namespace {

/// Null for a function that ONNX spells with other ops.
const char* name_of(Unary::Kind kind) {
  using enum Unary::Kind;
  switch (kind) {
    case kAbs: return "Abs";
    case kNeg: return "Neg";
    case kSign: return "Sign";
    case kRelu: return "Relu";
    case kNot: return "Not";
    case kIsNan: return "IsNaN";
    case kCeil: return "Ceil";
    case kFloor: return "Floor";
    case kRound: return "Round";
    case kSqrt: return "Sqrt";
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
    case kAsinh: return "Asinh";
    case kAcosh: return "Acosh";
    case kAtanh: return "Atanh";
    case kErf: return "Erf";
    case kSigmoid: return "Sigmoid";
    case kSoftplus: return "Softplus";
    case kSoftsign: return "Softsign";
    case kGelu: return "Gelu";
    case kHardSwish: return "HardSwish";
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
    case kPow: return "Pow";
    case kMin: return "Min";
    case kMax: return "Max";
    case kBitAnd: return "BitwiseAnd";
    case kBitOr: return "BitwiseOr";
    case kBitXor: return "BitwiseXor";
    case kAnd: return "And";
    case kOr: return "Or";
    case kXor: return "Xor";
    case kEqual: return "Equal";
    case kLess: return "Less";
    case kLessEqual: return "LessOrEqual";
    case kGreater: return "Greater";
    case kGreaterEqual: return "GreaterOrEqual";
    default: return nullptr;
  }
}

Spelled spell(Spelling& s, const Unary& op, const Node& n) {
  if (op.kind == Unary::Kind::kRound && s.version() < 11)
    return needs_opset(11, "Round", round_from_floor);
  if (op.kind == Unary::Kind::kGeluTanh)
    return s.call("Gelu", {n.input(0)}, {{"approximate", "tanh"}});
  const char* name = name_of(op.kind);
  const bool whole_relu = op.kind == Unary::Kind::kRelu && !is_float(n.input(0).dtype());
  if (name == nullptr || whole_relu) return Objection{"there is no op for " + enum_name(op.kind)};
  return s.call(name, {n.input(0)});
}

Spelled spell(Spelling& s, const Activation& op, const Node& n) {
  const Value x = n.input(0);
  switch (op.kind) {
    case Activation::Kind::kClip:
      if (s.version() < 11) return s.call("Clip", {x}, {{"min", op.alpha}, {"max", op.beta}});
      return s.call("Clip",
                    {x, Tensor::scalar(op.alpha, x.dtype()), Tensor::scalar(op.beta, x.dtype())});
    case Activation::Kind::kLeakyRelu: return s.call("LeakyRelu", {x}, {{"alpha", op.alpha}});
    case Activation::Kind::kElu: return s.call("Elu", {x}, {{"alpha", op.alpha}});
    case Activation::Kind::kHardSigmoid:
      return s.call("HardSigmoid", {x}, {{"alpha", op.alpha}, {"beta", op.beta}});
    default: return s.call("ThresholdedRelu", {x}, {{"alpha", op.alpha}});
  }
}

Spelled spell(Spelling& s, const PRelu& /*op*/, const Node& n) {
  if (n.output().shape() != n.input(0).shape()) return Objection{"PRelu broadcasts only its slope"};
  return s.call("PRelu", operands_of(n));
}

/// For types of up to 32 bits.
Values shift_right_by_division(const Node& n) {
  const Value amount = cast(n.input(1), DType::kInt64);
  const Value divisor = power(2, select(less(amount, 0), 32, minimum(amount, 32)));
  return {cast(floor_divide(cast(n.input(0), DType::kInt64), divisor), n.output().dtype())};
}

/// Casts wrap, so the low bits of the wider result are the signed one's.
Values shift_left_unsigned(const Node& n) {
  const Value x = cast(n.input(0), DType::kUInt64);
  const Value shifted = binary(Binary::Kind::kShiftLeft, x, cast(n.input(1), DType::kUInt64));
  return {cast(shifted, n.output().dtype())};
}

Spelled spell_shift(Spelling& s, const Binary& op, const Node& n) {
  const DType dtype = n.output().dtype();
  const bool left = op.kind == Binary::Kind::kShiftLeft;
  if (dtype == DType::kUInt16) {
    const Terms wide{converted(s, n.input(0), dtype, DType::kUInt32),
                     converted(s, n.input(1), dtype, DType::kUInt32)};
    return converted(s, s.call("BitShift", wide, {{"direction", left ? "LEFT" : "RIGHT"}}),
                     DType::kUInt32, dtype);
  }
  if (is_unsigned(dtype))
    return s.call("BitShift", operands_of(n), {{"direction", left ? "LEFT" : "RIGHT"}});
  if (left) return Objection{"BitShift takes only unsigned integers", shift_left_unsigned};
  const bool divides = bit_width(dtype) <= 32;
  return Objection{"BitShift takes only unsigned integers",
                   divides ? shift_right_by_division : Rule()};
}

Spelled spell(Spelling& s, const Binary& op, const Node& n) {
  using enum Binary::Kind;
  if (op.kind == kShiftLeft || op.kind == kShiftRight) return spell_shift(s, op, n);
  const bool whole = is_integer(n.input(0).dtype());
  const auto unsigned_values = [&] {
    return is_nonnegative(n.input(0)) && is_nonnegative(n.input(1));
  };
  if (op.kind == kFloorDiv && whole) {
    if (unsigned_values()) return s.call("Div", operands_of(n));
    return Objection{"Div rounds toward zero", floor_from_truncation};
  }
  if ((op.kind == kMin || op.kind == kMax) && s.version() < (whole ? 12 : 8)) {
    return needs_opset(whole ? 12 : 8, "this form of Min and Max", by_selection);
  }
  if (op.kind == kMod && whole) return s.call("Mod", operands_of(n));
  if (!whole && (op.kind == kRem || (op.kind == kMod && unsigned_values()))) {
    return s.call("Mod", operands_of(n), {{"fmod", 1}});
  }
  const char* name = name_of(op.kind);
  if (name == nullptr) return Objection{"there is no op for " + enum_name(op.kind)};
  return s.call(name, operands_of(n));
}

Spelled spell(Spelling& s, const Select& /*op*/, const Node& n) {
  return s.call("Where", operands_of(n));
}

Spelled spell(Spelling& s, const Cast& op, const Node& n) {
  const bool text = op.to == DType::kString || n.input(0).dtype() == DType::kString;
  if (text && s.version() < 9) return needs_opset(9, "casting strings");
  Attributes attributes{{"to", code_of(op.to)}};
  if (is_float(op.to) && bit_width(op.to) == 8) attributes.push_back({"saturate", 0});
  return s.call("Cast", {n.input(0)}, attributes);
}

}  // namespace

Spellers elementwise_spellers() {
  return {speller<Unary, spell>(),  speller<Activation, spell>(), speller<PRelu, spell>(),
          speller<Binary, spell>(), speller<Select, spell>(),     speller<Cast, spell>()};
}

}  // namespace pippin::onnx
