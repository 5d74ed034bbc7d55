#include "tuning/squares.h"

#include <cmath>

#include "ir/builder.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

using B = Binary::Kind;
using U = Unary::Kind;

/// The least that fp16 holds with all its digits.
constexpr double kSmallestNormal = 0x1p-14;

/// `factor` times the mean of x along `axes`, in any shape.
struct Mean {
  Value x;
  Ints axes;
  double factor = 1;

  bool is_plain() const { return std::abs(factor - 1) < 1e-6; }
};

/// The operand beside a positive scalar, and that scalar.
std::pair<Value, double> beside_scalar(Value y) {
  const size_t side = !is(y, B::kDiv) && y.operand(0).scalar() ? 1 : 0;
  const double scalar = y.operand(1 - side).scalar().value_or(0);
  return {scalar > 0 && y.operand(side).size() == y.size() ? y.operand(side) : Value(), scalar};
}

std::optional<Mean> as_mean(Value y) {
  y = before_reshapes(y);
  if (is(y, B::kMul) || is(y, B::kDiv)) {
    const auto [rest, scalar] = beside_scalar(y);
    std::optional<Mean> mean =
        rest && rest.produced_by<Binary>() == nullptr ? as_mean(rest) : std::nullopt;
    if (mean) mean->factor *= is(y, B::kMul) ? scalar : 1 / scalar;
    return mean;
  }
  const auto* op = y.produced_by<Reduce>();
  if (op == nullptr || !y.operand(0).type().is_ranked()) return {};
  const Value x = y.operand(0);
  const Dim count = product(pick(x.shape(), op->axes));
  if (count.lowest() < 1) return {};
  if (op->kind == Reduce::Kind::kMean) return Mean{x, op->axes};
  if (!count.is_static()) return {};
  const auto total = static_cast<double>(count.value());
  if (op->kind == Reduce::Kind::kSum) return Mean{x, op->axes, total};
  if (op->kind == Reduce::Kind::kSumSquare) return Mean{square(x), op->axes, total};
  return {};
}

/// With the values themselves as its x. A variance spelled as the mean square less the squared mean
/// is one too.
std::optional<Mean> as_mean_square(Value y) {
  y = before_reshapes(y);
  if (is(y, U::kRelu) || (is(y, B::kMax) && y.operand(1).scalar() == 0.0)) y = y.operand(0);
  if (is(y, B::kMax) && y.operand(0).scalar() == 0.0) y = y.operand(1);
  const bool is_variance = is(y, B::kSub) && is_square(y.operand(1));

  std::optional<Mean> power = as_mean(is_variance ? y.operand(0) : y);
  if (!power || !is_square(power->x) || is_scaled_square(power->x)) return {};
  power->x = power->x.operand(0);
  if (!is_variance) return power;

  const std::optional<Mean> centre = as_mean(y.operand(1).operand(0));
  if (!centre || centre->x != power->x || centre->axes != power->axes || !centre->is_plain() ||
      !power->is_plain() || y.operand(1).shape() != y.operand(0).shape())
    return {};
  power->x = power->x - reduce_mean(power->x, power->axes, kKeepDims);
  return power;
}

Value scaled_root(Value radicand) {
  const auto [rest, added] =
      is(radicand, B::kAdd) ? beside_scalar(radicand) : std::pair(radicand, 0.0);
  const std::optional<Mean> power = rest ? as_mean_square(rest) : std::nullopt;
  if (!power) return {};

  const double floor = std::sqrt(added / power->factor);
  const Value peak =
      maximum(reduce_max(abs(power->x), power->axes, kKeepDims), std::max(floor, kSmallestNormal));
  Value share = reduce_mean(square(power->x / peak), power->axes, kKeepDims);
  if (added > 0) share = share + square(floor / peak);
  return reshape(sqrt(share) * std::sqrt(power->factor) * peak, radicand.shape());
}

Value without_overflow(const Node& node) {
  const Value y = node.output();
  if (!y.type().is_ranked() || y.dtype() != DType::kFloat32) return {};
  if (is(y, U::kSqrt) || is(y, U::kRsqrt)) {
    const Value root = scaled_root(node.input(0));
    return root && is(y, U::kRsqrt) ? 1 / root : root;
  }
  // A sum can overflow where the mean that is made of it does not.
  const std::optional<Mean> mean = y.produced_by<Binary>() != nullptr ? as_mean(y) : std::nullopt;
  return mean && mean->is_plain() ? reshape(reduce_mean(mean->x, mean->axes), y.shape()) : Value();
}

}  // namespace

void scale_before_squaring(Graph& graph) {
  bool has_squares = false;
  for_each_node(graph, [&](const Node& node) {
    has_squares = has_squares || node.facts().hazards.sums_squares;
  });
  if (!has_squares) return;
  apply_rule(graph, folder(), [](const Node& node) {
    const Value safe = without_overflow(node);
    return safe ? Values{safe} : Values();
  });
}

bool is_scaled_square(Value x) {
  if (!is_square(x) || !is(x.operand(0), B::kDiv)) return false;
  const Value quotient = x.operand(0);
  if (!is(quotient.operand(1), B::kMax)) return false;
  const Value peak = quotient.operand(1).operand(0);
  const auto* op = peak.produced_by<Reduce>();
  return op != nullptr && op->kind == Reduce::Kind::kMax && is(peak.operand(0), U::kAbs) &&
         peak.operand(0).operand(0) == quotient.operand(0);
}

}  // namespace pippin
