// Ops that work element by element. Their inputs broadcast by NumPy's rule.
#pragma once

#include <concepts>

#include "ir/builder.h"

namespace pippin {

/// Floats only, except: kAbs, kNeg, kSign and kRelu take integers too, and kNot takes bools.
struct Unary {
  static constexpr std::string_view kName = "unary";
  static constexpr unsigned kTraits = kElementwise;
  enum class Kind : uint8_t {
    kAbs,
    kNeg,
    kSign,
    kRelu,
    kNot,
    kIsNan,
    kCeil,
    kFloor,
    kRound,  ///< Halves go to the even neighbour.
    kSqrt,
    kRsqrt,
    kReciprocal,
    kExp,
    kLog,
    kSin,
    kCos,
    kTan,
    kAsin,
    kAcos,
    kAtan,
    kSinh,
    kCosh,
    kTanh,
    kAsinh,
    kAcosh,
    kAtanh,
    kErf,
    kSigmoid,
    kSilu,
    kSoftplus,
    kSoftsign,
    kGelu,
    kGeluTanh,
    kHardSwish,
  };
  Kind kind;
  static auto fields() { return std::tuple{Field{"kind", &Unary::kind}}; }
  Facts facts(const Node& node) const;
  Type infer(Value x) const;
  Value decompose(Value x) const;
  Contents contents(Value x) const;
};

/// A function of floats that has parameters.
struct Activation {
  static constexpr std::string_view kName = "activation";
  static constexpr unsigned kTraits = kElementwise;
  enum class Kind : uint8_t {
    kClip,             ///< min(max(x, alpha), beta)
    kLeakyRelu,        ///< x < 0 ? alpha * x : x
    kElu,              ///< x < 0 ? alpha * (exp(x) - 1) : x
    kHardSigmoid,      ///< alpha * x + beta, clipped to [0, 1]
    kThresholdedRelu,  ///< x > alpha ? x : 0
  };
  Kind kind;
  double alpha = 0;
  double beta = 0;
  static auto fields() {
    return std::tuple{Field{"kind", &Activation::kind}, Field{"alpha", &Activation::alpha},
                      Field{"beta", &Activation::beta}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// x < 0 ? slope * x : x
struct PRelu {
  static constexpr std::string_view kName = "prelu";
  static constexpr unsigned kTraits = kElementwise;
  Facts facts(const Node& node) const;
  Type infer(Value x, Value slope) const;
  Value decompose(Value x, Value slope) const;
};

/// Both inputs have one element type. Integers wrap.
struct Binary {
  static constexpr std::string_view kName = "binary";
  static constexpr unsigned kTraits = kElementwise;
  enum class Kind : uint8_t {
    kAdd,
    kSub,
    kMul,
    kDiv,  ///< An integer quotient is rounded toward zero.
    kFloorDiv,
    kMod,  ///< Has the sign of the divisor.
    kRem,  ///< Has the sign of the dividend.
    kPow,
    kMin,
    kMax,
    kBitAnd,
    kBitOr,
    kBitXor,
    kShiftLeft,
    kShiftRight,
    kAnd,
    kOr,
    kXor,
    kEqual,
    kNotEqual,
    kLess,
    kLessEqual,
    kGreater,
    kGreaterEqual,
  };
  Kind kind;
  static auto fields() { return std::tuple{Field{"kind", &Binary::kind}}; }
  bool is_bitwise() const { return Kind::kBitAnd <= kind && kind <= Kind::kShiftRight; }
  bool is_logical() const { return Kind::kAnd <= kind && kind <= Kind::kXor; }
  bool is_comparison() const { return kind >= Kind::kEqual; }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value y) const;
  Value decompose(Value x, Value y) const;
  Contents contents(Value x, Value y) const;
};

/// condition ? x : y
struct Select {
  static constexpr std::string_view kName = "select";
  static constexpr unsigned kTraits = kElementwise;
  static Facts facts() { return {.axes = AxisMap::elementwise(), .picks = true}; }
  Type infer(Value condition, Value x, Value y) const;
  Contents contents(Value condition, Value x, Value y) const;
};

/// Converts as `convert_elements` does, and between numbers and their text.
struct Cast {
  static constexpr std::string_view kName = "cast";
  static constexpr unsigned kTraits = kElementwise | kKeepsOrder;
  DType to;
  static auto fields() { return std::tuple{Field{"to", &Cast::to}}; }
  Facts facts(const Node& node) const;
  Type infer(Value x) const { return x.type().with_dtype(to); }
  Contents contents(Value x) const;
};

/// A value, or a number that takes the element type of the value beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : value_(value) {}
  Operand(double number) : number_(number), is_number_(true) {}
  Operand(std::integral auto number) : Operand(static_cast<double>(number)) {}
  // NOLINTEND(google-explicit-constructor)
  Value beside(const Operand& other) const;

 private:
  Value value_;
  double number_ = 0;
  bool is_number_ = false;
};

Value unary(Unary::Kind kind, Value x);
Value activation(Activation::Kind kind, Value x, double alpha, double beta = 0);
Value binary(Binary::Kind kind, Operand x, Operand y);
/// One of `x` and `y` is a Value.
Value select(Value condition, Operand x, Operand y);
/// `x` itself if it has the type already.
Value cast(Value x, DType to);
/// For integers too.
Value clip(Value x, double lowest, double highest);
/// x + bias, or x if there is no bias.
Value add_if_given(Value x, Value bias);
/// Whether no element can be negative, as far as the value's producer shows.
bool is_nonnegative(Value x);
/// Whether x is made as y * y or y ^ 2.
bool is_square(Value x);

inline Value operator+(Operand x, Operand y) { return binary(Binary::Kind::kAdd, x, y); }
inline Value operator-(Operand x, Operand y) { return binary(Binary::Kind::kSub, x, y); }
inline Value operator*(Operand x, Operand y) { return binary(Binary::Kind::kMul, x, y); }
inline Value operator/(Operand x, Operand y) { return binary(Binary::Kind::kDiv, x, y); }
inline Value operator&(Value x, Value y) { return binary(Binary::Kind::kAnd, x, y); }
inline Value operator|(Value x, Value y) { return binary(Binary::Kind::kOr, x, y); }
inline Value operator-(Value x) { return unary(Unary::Kind::kNeg, x); }
inline Value operator~(Value x) { return unary(Unary::Kind::kNot, x); }

inline Value floor_divide(Operand x, Operand y) { return binary(Binary::Kind::kFloorDiv, x, y); }
inline Value mod(Operand x, Operand y) { return binary(Binary::Kind::kMod, x, y); }
inline Value power(Operand x, Operand y) { return binary(Binary::Kind::kPow, x, y); }
inline Value minimum(Operand x, Operand y) { return binary(Binary::Kind::kMin, x, y); }
inline Value maximum(Operand x, Operand y) { return binary(Binary::Kind::kMax, x, y); }
inline Value equal(Operand x, Operand y) { return binary(Binary::Kind::kEqual, x, y); }
inline Value not_equal(Operand x, Operand y) { return binary(Binary::Kind::kNotEqual, x, y); }
inline Value less(Operand x, Operand y) { return binary(Binary::Kind::kLess, x, y); }
inline Value less_equal(Operand x, Operand y) { return binary(Binary::Kind::kLessEqual, x, y); }
inline Value greater(Operand x, Operand y) { return binary(Binary::Kind::kGreater, x, y); }
inline Value greater_equal(Operand x, Operand y) {
  return binary(Binary::Kind::kGreaterEqual, x, y);
}

inline Value abs(Value x) { return unary(Unary::Kind::kAbs, x); }
inline Value sign(Value x) { return unary(Unary::Kind::kSign, x); }
inline Value relu(Value x) { return unary(Unary::Kind::kRelu, x); }
inline Value ceil(Value x) { return unary(Unary::Kind::kCeil, x); }
inline Value floor(Value x) { return unary(Unary::Kind::kFloor, x); }
inline Value round(Value x) { return unary(Unary::Kind::kRound, x); }
inline Value sqrt(Value x) { return unary(Unary::Kind::kSqrt, x); }
inline Value rsqrt(Value x) { return unary(Unary::Kind::kRsqrt, x); }
inline Value exp(Value x) { return unary(Unary::Kind::kExp, x); }
inline Value log(Value x) { return unary(Unary::Kind::kLog, x); }
inline Value sin(Value x) { return unary(Unary::Kind::kSin, x); }
inline Value cos(Value x) { return unary(Unary::Kind::kCos, x); }
inline Value tanh(Value x) { return unary(Unary::Kind::kTanh, x); }
inline Value sigmoid(Value x) { return unary(Unary::Kind::kSigmoid, x); }
inline Value softplus(Value x) { return unary(Unary::Kind::kSoftplus, x); }
inline Value square(Value x) { return x * x; }

}  // namespace pippin
