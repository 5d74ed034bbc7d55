#include "ops/elementwise.h"

#include <cmath>
#include <numbers>

#include "base/lists.h"
#include "ops/checks.h"
#include "ops/ranges.h"

namespace pippin {
namespace {

using Element = std::optional<Dim>;

Type broadcast_type(DType dtype, const Values& inputs) {
  Dims shape;
  for (const Value input : inputs) {
    if (!input.type().is_ranked()) return Type::unranked(dtype);
    shape = broadcast(shape, input.shape());
  }
  return {dtype, shape};
}

/// The inputs' contents at one length, or nothing unless they broadcast in the plainest way.
std::vector<Contents> aligned_contents(const Values& inputs) {
  const auto count = product(broadcast_type(DType::kInt64, inputs).shape()).value();
  std::vector<Contents> lists;
  for (const Value input : inputs) {
    if (input.dtype() == DType::kString || input.dtype() == DType::kUInt64) return {};
    Contents& list = lists.emplace_back(input.contents());
    if (list.size() == 1) list = Contents(count, list.front());
    if (std::ssize(list) != count) return {};
  }
  return lists;
}

Element truth(bool surely, bool surely_not) {
  if (surely) return 1;
  return surely_not ? Element(0) : std::nullopt;
}

Element is_less(const Dim& a, const Dim& b) {
  return truth((a - b).highest() < 0, (a - b).lowest() >= 0);
}

Element combine(Binary::Kind kind, const Dim& a, const Dim& b) {
  using enum Binary::Kind;
  const bool sizes = a.lowest() >= 0 && b.lowest() >= 0;
  switch (kind) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul:
    case kAnd: return a * b;
    case kDiv: return sizes ? Element(floor_div(a, b)) : std::nullopt;
    case kFloorDiv: return floor_div(a, b);
    case kRem: return sizes ? combine(kMod, a, b) : std::nullopt;
    case kMod: return a - floor_div(a, b) * b;
    case kMin: return min(a, b);
    case kMax:
    case kOr: return max(a, b);
    case kEqual: return truth(a == b, !may_equal(a, b));
    case kNotEqual: return truth(!may_equal(a, b), a == b);
    case kLess: return is_less(a, b);
    case kLessEqual: return is_less(a, b + 1);
    case kGreater: return is_less(b, a);
    case kGreaterEqual: return is_less(b, a + 1);
    default: return std::nullopt;
  }
}

/// log(x + sqrt(x * x + one)), in a form whose square cannot overflow.
Value log_of_hypotenuse(Value x, double one) {
  return log(x) + log(1 + sqrt(1 + one * square(1 / x)));
}

}  // namespace

Type Unary::infer(Value x) const {
  if (kind == Kind::kNot) {
    require(x.dtype() == DType::kBool, "expects bools, got {}", x.type());
  } else if (kind <= Kind::kRelu) {
    require_number(x);
  } else {
    require_float(x);
  }
  return kind == Kind::kIsNan ? x.type().with_dtype(DType::kBool) : x.type();
}

Value Unary::decompose(Value x) const {
  switch (kind) {
    case Kind::kNeg: return x * -1;
    case Kind::kRelu: return maximum(x, 0);
    case Kind::kIsNan: return not_equal(x, x);
    case Kind::kRsqrt: return 1 / sqrt(x);
    case Kind::kReciprocal: return 1 / x;
    case Kind::kAsinh: {  // The logarithms cancel near zero, where the series is exact.
      const Value series = x * (1 + square(x) * (square(x) * (3.0 / 40) - 1.0 / 6));
      return select(less(abs(x), 0.0625), series, sign(x) * log_of_hypotenuse(abs(x), 1));
    }
    case Kind::kAcosh: return log_of_hypotenuse(x, -1);
    case Kind::kAtanh: return log((1 + x) / (1 - x)) * 0.5;
    case Kind::kSilu: return x * sigmoid(x);
    case Kind::kSoftplus: return relu(x) + log(1 + exp(-abs(x)));
    case Kind::kSoftsign: return x / (1 + abs(x));
    case Kind::kGelu: return x * 0.5 * (1 + unary(Kind::kErf, x / std::numbers::sqrt2));
    case Kind::kGeluTanh:
      return x * 0.5 * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Kind::kHardSwish: return x * activation(Activation::Kind::kHardSigmoid, x, 1.0 / 6, 0.5);
    default: return {};
  }
}

Contents Unary::contents(Value x) const {
  if (kind != Kind::kNeg && kind != Kind::kNot && kind != Kind::kAbs) return {};
  Contents result = x.contents();
  for (Element& element : result) {
    if (!element) continue;
    if (kind == Kind::kAbs) element = max(*element, 0 - *element);
    if (kind == Kind::kNeg) element = 0 - *element;
    if (kind == Kind::kNot) element = 1 - *element;
  }
  return result;
}

Type Activation::infer(Value x) const {
  require_float(x);
  return x.type();
}

Value Activation::decompose(Value x) const {
  switch (kind) {
    case Kind::kClip: {
      const Value raised = alpha == -INFINITY ? x : maximum(x, alpha);
      return beta == INFINITY ? raised : minimum(raised, beta);
    }
    case Kind::kLeakyRelu: return select(less(x, 0), x * alpha, x);
    case Kind::kElu: return relu(x) + alpha * (exp(minimum(x, 0)) - 1);
    case Kind::kHardSigmoid: return clip(x * alpha + beta, 0, 1);
    default: return select(greater(x, alpha), x, 0);
  }
}

Type PRelu::infer(Value x, Value slope) const {
  require_number(x);
  require_same_dtype(x, slope);
  return broadcast_type(x.dtype(), {x, slope});
}

Value PRelu::decompose(Value x, Value slope) const { return relu(x) + minimum(x, 0) * slope; }

Facts Unary::facts(const Node& /*node*/) const {
  const bool commutes = kind == Kind::kAbs || kind == Kind::kNeg || kind == Kind::kRelu;
  return {.axes = AxisMap::elementwise(),
          .scaling = commutes ? Scaling::kCommutes : Scaling::kUnknown,
          .range = unary_range};
}

Facts Activation::facts(const Node& /*node*/) const {
  return {.axes = AxisMap::elementwise(),
          .scaling = kind == Kind::kLeakyRelu ? Scaling::kCommutes : Scaling::kUnknown,
          .range = activation_range};
}

Facts PRelu::facts(const Node& /*node*/) const {
  return {.axes = AxisMap::elementwise(), .scaling = Scaling::kQuotient};
}

Facts Cast::facts(const Node& /*node*/) const {
  return {.axes = AxisMap::elementwise(), .range = cast_range};
}

Facts Binary::facts(const Node& node) const {
  Facts known{.axes = AxisMap::elementwise(), .picks = kind == Kind::kMin || kind == Kind::kMax};
  for (const int64_t i : {0, 1}) {
    const double bound = known.picks ? node.input(i).scalar().value_or(0) : 0;
    if (is_comparison() || (kind == Kind::kMin ? bound > 0 : bound < 0)) {
      known.hazards.bound_inputs.push_back(i);
    }
  }
  if (kind == Kind::kAdd || kind == Kind::kSub) known.scaling = Scaling::kCommutes;
  if (kind == Kind::kMul) known.scaling = Scaling::kProduct;
  if (kind == Kind::kDiv) known.scaling = Scaling::kQuotient;
  known.range = binary_range;
  return known;
}

Type Binary::infer(Value x, Value y) const {
  require(x.dtype() == y.dtype(), "expects inputs of one element type, got {} and {}", x.type(),
          y.type());
  if (is_logical()) {
    require(x.dtype() == DType::kBool, "expects bools, got {}", x.type());
  } else if (is_bitwise()) {
    require_integer(x, "its inputs");
  } else if (kind != Kind::kEqual && kind != Kind::kNotEqual) {
    require(x.dtype() != DType::kString, "expects numbers, got {}", x.type());
  }
  return broadcast_type(is_comparison() ? DType::kBool : x.dtype(), {x, y});
}

Value Binary::decompose(Value x, Value y) const {
  const bool whole = is_integer(x.dtype());
  switch (kind) {
    case Kind::kDiv: {
      if (!whole) return {};
      const Value quotient = floor_divide(x, y);
      if (is_nonnegative(x) && is_nonnegative(y)) return quotient;
      return quotient + cast(less(quotient, 0) & not_equal(quotient * y, x), x.dtype());
    }
    case Kind::kFloorDiv: return whole ? Value() : floor(x / y);
    case Kind::kRem: return whole ? x - x / y * y : sign(x) * mod(abs(x), abs(y));
    case Kind::kMod: {
      if (whole) return x - floor_divide(x, y) * y;
      if (is_nonnegative(x) && is_nonnegative(y)) return {};
      const Value rest = binary(Kind::kRem, x, y);
      return select(less(sign(rest) * sign(y), 0), rest + y, rest);
    }
    case Kind::kXor: return (x | y) & ~(x & y);
    case Kind::kNotEqual: return ~equal(x, y);
    case Kind::kLessEqual: return less(x, y) | equal(x, y);
    case Kind::kGreaterEqual: return greater(x, y) | equal(x, y);
    default: return {};
  }
}

Contents Binary::contents(Value x, Value y) const {
  const std::vector<Contents> lists = aligned_contents({x, y});
  Contents result(lists.empty() ? 0 : lists[0].size());
  for (size_t i = 0; i < result.size(); ++i) {
    if (lists[0][i] && lists[1][i]) result[i] = combine(kind, *lists[0][i], *lists[1][i]);
  }
  return result;
}

Type Select::infer(Value condition, Value x, Value y) const {
  require(condition.dtype() == DType::kBool, "expects a bool condition, got {}", condition.type());
  require_same_dtype(x, y);
  return broadcast_type(y.dtype(), {condition, x, y});
}

Contents Select::contents(Value condition, Value x, Value y) const {
  const std::vector<Contents> lists = aligned_contents({condition, x, y});
  Contents result(lists.empty() ? 0 : lists[0].size());
  for (size_t i = 0; i < result.size(); ++i) {
    if (lists[0][i] == Element(1) || lists[1][i] == lists[2][i]) result[i] = lists[1][i];
    if (lists[0][i] == Element(0)) result[i] = lists[2][i];
  }
  return result;
}

Contents Cast::contents(Value x) const {
  if (x.dtype() == DType::kString) return {};
  Contents result = x.contents();
  for (Element& element : result) {
    if (element && to == DType::kBool) element = combine(Binary::Kind::kNotEqual, *element, 0);
  }
  return result;
}

Value Operand::beside(const Operand& other) const {
  return is_number_ ? other.value_.builder().scalar(number_, other.value_.dtype()) : value_;
}

Value unary(Unary::Kind kind, Value x) { return x.builder().add(Unary{kind}, x); }

Value activation(Activation::Kind kind, Value x, double alpha, double beta) {
  return x.builder().add(Activation{kind, alpha, beta}, x);
}

Value binary(Binary::Kind kind, Operand x, Operand y) {
  const Value left = x.beside(y);
  return left.builder().add(Binary{kind}, left, y.beside(x));
}

Value select(Value condition, Operand x, Operand y) {
  return condition.builder().add(Select{}, condition, x.beside(y), y.beside(x));
}

Value cast(Value x, DType to) { return x.dtype() == to ? x : x.builder().add(Cast{to}, x); }

Value clip(Value x, double lowest, double highest) {
  if (is_float(x.dtype())) return activation(Activation::Kind::kClip, x, lowest, highest);
  if (lowest > lowest_value(x.dtype())) x = maximum(x, lowest);
  return highest < highest_value(x.dtype()) ? minimum(x, highest) : x;
}

Value add_if_given(Value x, Value bias) { return bias ? x + bias : x; }

bool is_square(Value x) {
  const auto* op = x.produced_by<Binary>();
  if (op == nullptr) return false;
  return op->kind == Binary::Kind::kPow
             ? x.operand(1).scalar() == 2.0
             : op->kind == Binary::Kind::kMul && x.operand(0) == x.operand(1);
}

bool is_nonnegative(Value x) {
  if (is_unsigned(x.dtype()) || x.dtype() == DType::kBool) return true;
  if (const Constant* constant = x.constant()) {
    const std::vector<double> elements = constant->load().to_doubles();
    return std::all_of(elements.begin(), elements.end(), [](double e) { return e >= 0; });
  }
  if (const auto* op = x.produced_by<Unary>()) {
    return op->kind == Unary::Kind::kAbs || op->kind == Unary::Kind::kRelu;
  }
  const Contents& known = x.data().contents;
  const auto is_size = [](const Element& element) { return element && element->lowest() >= 0; };
  return !known.empty() && std::all_of(known.begin(), known.end(), is_size);
}

}  // namespace pippin
