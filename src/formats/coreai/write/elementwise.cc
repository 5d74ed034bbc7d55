#include "ops/elementwise.h"

#include "base/lists.h"
#include "formats/coreai/write/remedies.h"
#include "formats/coreai/write/table.h"
#include "ops/shape.h"

namespace pippin::coreai {
namespace {

/// Null if there is no primitive with just that meaning.
const char* primitive_for(Unary::Kind kind) {
  using enum Unary::Kind;
  switch (kind) {
    case kAbs: return "abs";
    case kNot: return "not";
    case kRound: return "round";
    case kSqrt: return "sqrt";
    case kRsqrt: return "rsqrt";
    case kExp: return "exp";
    case kLog: return "log";
    case kSin: return "sin";
    case kCos: return "cos";
    case kTan: return "tan";
    case kAsin: return "asin";
    case kAcos: return "acos";
    case kAtan: return "atan";
    case kSinh: return "sinh";
    case kCosh: return "cosh";
    case kTanh: return "tanh";
    case kAsinh: return "asinh";
    case kAcosh: return "acosh";
    case kAtanh: return "atanh";
    case kErf: return "erf";
    default: return nullptr;
  }
}

// Silu is left to its decomposition, which Apple advises for the Neural Engine.
Legality check(const Unary& op, const Node& /*n*/) {
  using enum Unary::Kind;
  switch (op.kind) {
    case kRelu:
    case kSigmoid:
    case kGelu:
    case kGeluTanh: return {};
    case kFloor:
    case kCeil: return Objection{"Core AI has no floor or ceil", whole_from_round};
    case kSign: return Objection{"Core AI has no sign", sign_by_selection};
    default:
      return primitive_for(op.kind) != nullptr ? Legality()
                                               : Objection{"Core AI lacks this function"};
  }
}

Vals write(Emitter& e, const Unary& op, const Node& n) {
  using enum Unary::Kind;
  const Val x = e[n.input(0)];
  if (op.kind == kRelu) return {relu(e, x)};
  if (op.kind == kSigmoid) return {sigmoid(e, x)};
  if (op.kind != kGelu && op.kind != kGeluTanh)
    return {e.primitive(primitive_for(op.kind), {x}, x->tensor)};
  const GeluMode mode = op.kind == kGelu ? GeluMode::kExact : GeluMode::kTanh;
  return {e.primitive("gelu", {x}, x->tensor, e.program().mode(AttributeCode::kGeluMode, mode))};
}

const char* primitive_for(Binary::Kind kind) {
  using enum Binary::Kind;
  switch (kind) {
    case kAdd: return "add";
    case kSub: return "sub";
    case kMul: return "mul";
    case kDiv: return "divide";
    case kFloorDiv: return "floor_divide";
    case kMod:
    case kRem: return "modulo";
    case kPow: return "pow";
    case kMin: return "minimum";
    case kMax: return "maximum";
    case kBitAnd: return "bitwise_and";
    case kBitOr: return "bitwise_or";
    case kBitXor: return "bitwise_xor";
    case kAnd: return "logical_and";
    case kOr: return "logical_or";
    case kXor: return "logical_xor";
    case kEqual: return "equal";
    case kNotEqual: return "not_equal";
    case kLess:
    case kGreater: return "greater";
    default: return nullptr;
  }
}

/// Apple's runtime aborts on finding what a size of 0 and one of 1 broadcast to. So where the
/// result may be empty, this gives the operands in the shape of one that has the result's.
/// Otherwise nothing.
Vals spread_if_maybe_empty(Emitter& e, const Node& n, Vals operands) {
  const Dims& shape = n.output().shape();
  const auto may_be_zero = [](const Dim& size) { return !size.is_static() && size.lowest() == 0; };
  const auto is_whole = [&](Value input) { return input.shape() == shape; };
  const auto whole = std::ranges::find_if(n.inputs, is_whole);
  if (std::ranges::none_of(shape, may_be_zero) || whole == n.inputs.end() ||
      std::ranges::all_of(n.inputs, is_whole))
    return {};
  const Val sizes = e.shape_of(e[*whole]);
  for (Val& operand : operands) {
    const auto is_own = [&](Value input) { return e[input] == operand && is_whole(input); };
    if (std::ranges::any_of(n.inputs, is_own)) continue;
    operand = e.primitive("broadcast_to", {operand, sizes},
                          type_of(n.output()).with_dtype(operand->tensor.dtype()));
  }
  return operands;
}

/// Apple's tools put a constant second in these.
bool commutes(Binary::Kind kind) {
  using enum Binary::Kind;
  return contains(std::array{kAdd, kMul, kMin, kMax, kBitAnd, kBitOr, kBitXor, kAnd, kOr, kXor,
                             kEqual, kNotEqual},
                  kind);
}

/// Where the result may be empty, one operand must have its shape: see `spread_if_maybe_empty`.
Legality check_broadcast(const Node& n) {
  const Dims& shape = n.output().shape();
  const auto may_be_zero = [](const Dim& size) { return !size.is_static() && size.lowest() == 0; };
  const auto is_whole = [&](Value input) { return input.shape() == shape; };
  if (std::ranges::none_of(shape, may_be_zero) || std::ranges::any_of(n.inputs, is_whole))
    return {};
  // A size that neither operand has is found only by broadcasting, so no expansion would have it.
  const Dims known = chain(n.input(0).shape(), n.input(1).shape());
  const auto is_known = [&](const Dim& size) { return contains(known, size); };
  if (!std::ranges::all_of(shape, is_known) || broadcast(n.input(0).shape(), shape) != shape)
    return {};
  return Objection{"Apple's runtime cannot broadcast to an empty tensor", [](const Node& own) {
                     Values inputs = own.inputs;
                     inputs[0] = expand(inputs[0], own.output().shape());
                     return own.builder().add_node(own.op, inputs);
                   }};
}

Legality check(const Binary& op, const Node& n) {
  using enum Binary::Kind;
  const DType dtype = n.input(0).dtype();
  if (op.kind == kShiftLeft || op.kind == kShiftRight)
    return Objection{"Core AI has no shifts", shift_by_arithmetic};
  if (op.kind == kMod && !(is_nonnegative(n.input(0)) && is_nonnegative(n.input(1))))
    return Objection{"Core AI's remainder has the sign of the dividend"};
  if (op.kind == kFloorDiv && is_float(dtype))
    return Objection{"Core AI's floor_divide makes NaN of infinity"};
  if (primitive_for(op.kind) == nullptr) return Objection{"Core AI lacks this comparison"};
  if (Legality verdict = check_broadcast(n)) return verdict;
  const bool takes_bools = op.is_logical() || op.kind == kEqual || op.kind == kNotEqual;
  return takes_bools ? Legality() : check_dtype("arithmetic", dtype, kNumbers);
}

Vals write(Emitter& e, const Binary& op, const Node& n) {
  Vals pair{e[n.input(0)], e[n.input(1)]};
  const bool has_constant_first =
      n.input(0).constant() != nullptr && n.input(1).constant() == nullptr;
  if (op.kind == Binary::Kind::kLess || (has_constant_first && commutes(op.kind)))
    std::swap(pair[0], pair[1]);
  if (const Vals spread = spread_if_maybe_empty(e, n, pair); !spread.empty())
    return {e.primitive(primitive_for(op.kind), spread, type_of(n.output()))};
  return {arithmetic(e, primitive_for(op.kind), pair[0], pair[1])};
}

Vals write(Emitter& e, const Select& /*op*/, const Node& n) {
  const Vals in{e[n.input(0)], e[n.input(1)], e[n.input(2)]};
  if (const Vals spread = spread_if_maybe_empty(e, n, in); !spread.empty())
    return {e.primitive("where", spread, type_of(n.output()))};
  return {where(e, in[0], in[1], in[2])};
}

Legality check(const Cast& op, const Node& n) {
  const Value x = n.input(0);
  if (!is_integer(op.to)) return {};
  if (is_integer(x.dtype()) && !surely_fits(x, op.to))
    return Objection{"Core AI's cast does not wrap", wrapped_before_cast};
  if (is_float(x.dtype()) && bit_width(op.to) < 8)
    return Objection{"Core AI's cast does not wrap", [op](const Node& own) {
                       return Values{cast(cast(own.input(0), DType::kInt64), op.to)};
                     }};
  if (is_float(x.dtype()) && !is_truncated(x))
    return Objection{"Core AI may drop a cast to integers", truncated_before_cast};
  return {};
}

Vals write(Emitter& e, const Cast& op, const Node& n) { return {e.cast(e[n.input(0)], op.to)}; }

constexpr std::array kElementwiseTable{
    lowering<Unary, write, check>(kPlain),
    lowering<Binary, write, check>(kPlain),
    lowering<Select, write>(kPlain),
    lowering<Cast, write, check>(kStored),
};

}  // namespace

std::span<const Lowering> elementwise_lowerings() { return kElementwiseTable; }

}  // namespace pippin::coreai
