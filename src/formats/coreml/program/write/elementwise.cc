#include "ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/lists.h"
#include "formats/coreml/program/write/table.h"
#include "ops/random.h"
#include "ops/remedies.h"
#include "ops/remedies_arithmetic.h"

namespace pippin::coreml {
namespace {

/// Null where MIL has none.
const char* name_of(Unary::Kind kind) {
  using enum Unary::Kind;
  static const std::map<Unary::Kind, const char*> names = {
      {kAbs, "abs"},           {kSign, "sign"},
      {kRelu, "relu"},         {kNot, "logical_not"},
      {kCeil, "ceil"},         {kFloor, "floor"},
      {kRound, "round"},       {kSqrt, "sqrt"},
      {kRsqrt, "rsqrt"},       {kReciprocal, "inverse"},
      {kExp, "exp"},           {kLog, "log"},
      {kSin, "sin"},           {kCos, "cos"},
      {kTan, "tan"},           {kAsin, "asin"},
      {kAcos, "acos"},         {kAtan, "atan"},
      {kSinh, "sinh"},         {kCosh, "cosh"},
      {kTanh, "tanh"},         {kAtanh, "atanh"},
      {kErf, "erf"},           {kSigmoid, "sigmoid"},
      {kSilu, "silu"},         {kSoftplus, "softplus"},
      {kSoftsign, "softsign"}, {kGelu, "gelu"},
      {kGeluTanh, "gelu"},
  };
  const auto found = names.find(kind);
  return found != names.end() ? found->second : nullptr;
}

Legality check(const Unary& op, const Node& node, int /*spec*/) {
  if (op.kind == Unary::Kind::kSoftplus && node.input(0).dtype() == DType::kFloat16)
    return Objection{"the Neural Engine's softplus overflows"};
  const bool is_integer_relu = op.kind == Unary::Kind::kRelu && !is_float(node.input(0).dtype());
  return needs(name_of(op.kind) != nullptr && !is_integer_relu, "Core ML has no such function");
}

void write(Emitter& out, const Unary& op, const Node& node) {
  using enum Unary::Kind;
  const Value x = node.input(0);
  Arguments arguments{{"x", x}};
  if (op.kind == kRsqrt || op.kind == kReciprocal || op.kind == kLog) {
    arguments.emplace_back("epsilon", real(0, x));
  }
  if (op.kind == kGelu) arguments.emplace_back("mode", "EXACT");
  if (op.kind == kGeluTanh) arguments.emplace_back("mode", "TANH_APPROXIMATION");
  out.emit(name_of(op.kind), arguments, node);
}

Legality check(const Activation& op, const Node& node, int /*spec*/) {
  if (op.kind == Activation::Kind::kThresholdedRelu)
    return Objection{"Core ML's op keeps the threshold itself"};
  if (op.kind != Activation::Kind::kClip) return {};
  const double lowest = real(op.alpha, node.input(0)).item();
  const double highest = real(op.beta, node.input(0)).item();
  const bool is_relu = lowest == 0 && highest == INFINITY;
  return needs(is_relu || (std::isfinite(lowest) && std::isfinite(highest) && lowest < highest),
               "Core ML clips only to a finite interval");
}

void write(Emitter& out, const Activation& op, const Node& node) {
  const Value x = node.input(0);
  const Argument alpha("alpha", real(op.alpha, x));
  const Argument beta("beta", real(op.beta, x));
  switch (op.kind) {
    case Activation::Kind::kLeakyRelu: return out.emit("leaky_relu", {{"x", x}, alpha}, node);
    case Activation::Kind::kElu: return out.emit("elu", {{"x", x}, alpha}, node);
    case Activation::Kind::kHardSigmoid:
      return out.emit("sigmoid_hard", {{"x", x}, alpha, beta}, node);
    default:
      if (op.alpha == 0 && op.beta == 6) return out.emit("relu6", {{"x", x}}, node);
      if (real(op.beta, x).item() == INFINITY) return out.emit("relu", {{"x", x}}, node);
      return out.emit("clip", {{"x", x}, alpha, beta}, node);
  }
}

Legality check(const PRelu& /*op*/, const Node& node, int /*spec*/) {
  const Value x = node.input(0);
  const Value slope = node.input(1);
  const bool same_type = x.type() == node.output().type() && slope.constant() != nullptr;
  const bool per_channel =
      x.rank() == 4 && slope.rank() >= 3 && slope.size() == x.dim(1) && slope.dim(-3) == x.dim(1);
  return needs(same_type && (slope.scalar() || per_channel),
               "Core ML's op takes one constant slope a channel, on rank 4");
}

void write(Emitter& out, const PRelu& /*op*/, const Node& node) {
  const Constant& slope = *node.input(1).constant();
  if (slope.size() == 1)
    return out.emit("leaky_relu", {{"x", node.input(0)}, {"alpha", slope.reshaped({})}}, node);
  out.emit("prelu", {{"x", node.input(0)}, {"alpha", slope.reshaped({slope.size()})}}, node);
}

const char* name_of(Binary::Kind kind) {
  using enum Binary::Kind;
  static const std::map<Binary::Kind, const char*> names = {
      {kAdd, "add"},
      {kSub, "sub"},
      {kMul, "mul"},
      {kDiv, "real_div"},
      {kFloorDiv, "floor_div"},
      {kMod, "mod"},
      {kPow, "pow"},
      {kMin, "minimum"},
      {kMax, "maximum"},
      {kAnd, "logical_and"},
      {kOr, "logical_or"},
      {kXor, "logical_xor"},
      {kEqual, "equal"},
      {kNotEqual, "not_equal"},
      {kLess, "less"},
      {kLessEqual, "less_equal"},
      {kGreater, "greater"},
      {kGreaterEqual, "greater_equal"},
  };
  return names.at(kind);
}

bool holds_only_twos(Value x) {
  return x.constant() != nullptr && all_equal(x.constant()->load().to_doubles(), 2.0);
}

Legality check(const Binary& op, const Node& node, int /*spec*/) {
  const Value x = node.input(0);
  if (op.is_bitwise()) return Objection{"Core ML has no ops on bits", bits_by_arithmetic};
  if (x.dtype() == DType::kBool) {
    return needs(op.is_logical(), "Core ML's op takes no bools",
                 [](const Node& on_bools) { return computed_in(DType::kInt32, on_bools); });
  }
  switch (op.kind) {
    case Binary::Kind::kDiv:
      return needs(is_float(x.dtype()), "Core ML rounds an integer quotient down");
    case Binary::Kind::kPow:
      return needs(!holds_only_twos(x), "Core ML computes pow(2, y) as y squared",
                   without_base_two);
    case Binary::Kind::kRem: return Objection{"Core ML has no such remainder"};
    case Binary::Kind::kMod:
      return needs(is_nonnegative(x) && is_nonnegative(node.input(1)),
                   "Core ML's remainder is known only for positive numbers");
    default: return {};
  }
}

void write(Emitter& out, const Binary& op, const Node& node) {
  out.emit(name_of(op.kind), {{"x", node.input(0)}, {"y", node.input(1)}}, node);
}

/// Whether broadcasting surely stretches x, or adds an axis to it.
bool is_stretched(Value x, const Dims& shape) {
  const auto keeps = [](const Dim& own, const Dim& whole) { return own != 1 || whole == 1; };
  return !std::ranges::equal(x.shape(), shape, keeps);
}

Legality check(const Select& /*op*/, const Node& node, int /*spec*/) {
  const auto stretches = [&](Value x) { return is_stretched(x, node.output().shape()); };
  if (!node.output().type().is_static() && std::ranges::any_of(node.inputs, stretches))
    return Objection{"Core ML's select does not broadcast flexible shapes", without_broadcasting};
  const Dims shape = broadcast(node.input(1).shape(), node.input(2).shape());
  const auto spans = [](const Dim& own, const Dim& whole) {
    return own == whole || (own != 1 && !whole.is_static());
  };
  return needs(std::ranges::equal(shape, node.output().shape(), spans),
               "Core ML takes the result's shape from the choices alone", with_choice_expanded);
}

void write(Emitter& out, const Select& /*op*/, const Node& node) {
  out.emit("select", {{"cond", node.input(0)}, {"a", node.input(1)}, {"b", node.input(2)}}, node);
}

void write(Emitter& out, const Cast& op, const Node& node) {
  static const std::map<DType, const char*> names = {
      {DType::kBool, "bool"},   {DType::kInt8, "int8"},    {DType::kUInt8, "uint8"},
      {DType::kInt32, "int32"}, {DType::kFloat16, "fp16"}, {DType::kFloat32, "fp32"},
  };
  out.emit("cast", {{"x", node.input(0)}, {"dtype", names.at(op.to)}}, node);
}

void write(Emitter& out, const Random& op, const Node& node) {
  const Argument shape("shape", node.input(0));
  const Argument seed("seed", op.seed < 0 ? int64_t{-1} : op.seed % INT32_MAX);
  const Tensor a = real(op.a, node.output());
  const Tensor b = real(op.b, node.output());
  if (op.kind == Random::Kind::kNormal)
    return out.emit("random_normal", {shape, {"mean", a}, {"stddev", b}, seed}, node);
  out.emit("random_uniform", {shape, {"low", a}, {"high", b}, seed}, node);
}

}  // namespace

Lowerings elementwise_lowerings() {
  return {
      lowering<Unary, check, write>(Takes::kAnything),
      lowering<Activation, check, write>(Takes::kFloats),
      lowering<PRelu, check, write>(Takes::kFloats),
      lowering<Binary, check, write>(Takes::kAnything),
      lowering<Select, check, write>(Takes::kAnything),
      lowering<Cast, write>(Takes::kAnything),
      lowering<Random, write>(Takes::kAnything),
  };
}

}  // namespace pippin::coreml
