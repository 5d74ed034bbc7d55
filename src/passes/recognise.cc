#include <cmath>
#include <numbers>

#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/attention.h"
#include "passes/fuse.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

using B = Binary::Kind;
using U = Unary::Kind;

/// Whether a model's constant is `exact`, to the precision at which models of `like`'s type hold
/// it.
bool spells(double given, double exact, Value like) {
  const double tolerance = bit_width(like.dtype()) < 32 ? 1e-3 : 1e-6;
  return std::abs(given - exact) <= tolerance * std::abs(exact);
}

/// A value as coefficient * factors[0] * factors[1] * ..., however the product is bracketed.
struct Product {
  /// Does not look into `whole`, or further than a few steps.
  explicit Product(Value x, Value whole = {}, int steps = 4) { multiply(x, whole, steps); }

  void multiply(Value x, Value whole, int steps) {
    const bool opens = x != whole && steps > 0;
    const double right = x.produced_by<Binary>() != nullptr ? x.operand(1).scalar().value_or(0) : 0;
    if (x.scalar()) {
      coefficient *= *x.scalar();
    } else if (opens && is(x, B::kMul)) {
      multiply(x.operand(0), whole, steps - 1);
      multiply(x.operand(1), whole, steps - 1);
    } else if (opens && is(x, B::kDiv) && right != 0) {
      coefficient /= right;
      multiply(x.operand(0), whole, steps - 1);
    } else if (opens && is(x, B::kPow) && (right == 2.0 || right == 3.0)) {
      factors.insert(factors.end(), static_cast<size_t>(right), x.operand(0));
    } else {
      factors.push_back(x);
    }
  }

  /// Whether it is `scale` times the `exponent`th power of x.
  bool is_power(double scale, Value x, size_t exponent) const {
    return factors == Values(exponent, x) && spells(coefficient, scale, x);
  }

  double coefficient = 1;
  Values factors;
};

/// y, if x is y + `number`.
Value summand_beside(Value x, double number) {
  for (const int side : {0, 1}) {
    if (is(x, B::kAdd) && x.operand(side).scalar() == number) return x.operand(1 - side);
  }
  return {};
}

/// sqrt(2 / pi) * (x + 0.044715 * x^3)
bool is_gelu_polynomial(Value u, Value x) {
  const Product outer(u, x);
  if (outer.factors.size() != 1 || !spells(outer.coefficient, std::sqrt(2 / std::numbers::pi), x))
    return false;
  const Value sum = outer.factors[0];
  for (const int side : {0, 1}) {
    if (is(sum, B::kAdd) && sum.operand(side) == x)
      return Product(sum.operand(1 - side), x).is_power(0.044715, x, 3);
  }
  return false;
}

/// The function that x * gate * coefficient is.
std::optional<U> gated_function(Value x, Value gate, double coefficient) {
  if (coefficient == 1 && is(gate, U::kSigmoid) && gate.operand(0) == x) return U::kSilu;
  if (const Value curve = summand_beside(gate, 1); curve && coefficient == 0.5) {
    if (is(curve, U::kErf) && Product(curve.operand(0), x).is_power(1 / std::numbers::sqrt2, x, 1))
      return U::kGelu;
    if (is(curve, U::kTanh) && is_gelu_polynomial(curve.operand(0), x)) return U::kGeluTanh;
  }
  const auto* bounds = gate.produced_by<Activation>();
  if (bounds != nullptr && bounds->kind == Activation::Kind::kClip && bounds->alpha == 0 &&
      bounds->beta == 6 && summand_beside(gate.operand(0), 3) == x &&
      spells(coefficient, 1.0 / 6, x)) {
    return U::kHardSwish;
  }
  return std::nullopt;
}

Value recognise_gated(Value y) {
  // x may be a product itself, so the shallower readings come first.
  for (const int steps : {1, 2}) {
    const Product top(y, {}, steps);
    for (const Value x : top.factors) {
      Product whole(y, x);
      const auto own = std::find(whole.factors.begin(), whole.factors.end(), x);
      if (whole.factors.size() != 2 || own == whole.factors.end() || x.type() != y.type()) continue;
      whole.factors.erase(own);
      if (const auto kind = gated_function(x, whole.factors[0], whole.coefficient))
        return unary(*kind, x);
    }
  }
  return {};
}

/// The first of the trailing axes over which `mean` averages, keeping them.
std::optional<int64_t> trailing_mean(Value mean) {
  const auto* op = mean.produced_by<Reduce>();
  if (op == nullptr || op->kind != Reduce::Kind::kMean || !op->keep_dims) return std::nullopt;
  return op->axes == iota(op->axes.front(), mean.rank()) ? std::optional(op->axes.front())
                                                         : std::nullopt;
}

/// v, if x is 1 / sqrt(v).
Value under_inverse_root(Value x) {
  if (is(x, U::kRsqrt) || (is(x, B::kPow) && x.operand(1).scalar() == -0.5)) return x.operand(0);
  const bool is_quotient = is(x, B::kDiv) && x.operand(0).scalar() == 1.0;
  if (!is_quotient && !is(x, U::kReciprocal)) return {};
  const Value root = x.operand(is_quotient ? 1 : 0);
  return is(root, U::kSqrt) ? root.operand(0) : Value();
}

/// x / sqrt(`radicand`), if that is the mean of x's squares plus a constant.
Value as_norm(Value x, Value radicand) {
  if (!is(radicand, B::kAdd) || radicand.rank() != x.rank()) return {};
  const int side = radicand.operand(0).scalar() ? 1 : 0;
  const Value power = radicand.operand(side);
  const std::optional<double> epsilon = radicand.operand(1 - side).scalar();
  const std::optional<int64_t> axis = trailing_mean(power);
  if (!epsilon || !axis || !Product(power.operand(0), x).is_power(1, x, 2)) return {};
  const bool is_centred = is(x, B::kSub) && trailing_mean(x.operand(1)) == axis &&
                          x.operand(1).operand(0) == x.operand(0);
  if (is_centred) return layer_norm(x.operand(0), *axis, *epsilon);
  return *axis == x.rank() - 1 ? x.builder().add(RmsNorm{*epsilon}, x) : Value();
}

/// An RMS norm times a vector.
Value recognise_gamma(Value y) {
  for (const size_t side : {0, 1}) {
    const Value norm = y.operand(side);
    const Value gamma = y.operand(1 - side);
    const auto* op = norm.produced_by<RmsNorm>();
    if (op != nullptr && norm.has_one_use() && !norm.operand(1) &&
        gamma.shape() == Dims{norm.dim(-1)})
      return y.builder().add(*op, norm.operand(0), gamma);
  }
  return {};
}

Value recognise_norm(Value y) {
  if (is(y, B::kDiv)) {
    return is(y.operand(1), U::kSqrt) ? as_norm(y.operand(0), y.operand(1).operand(0)) : Value();
  }
  if (const Value scaled = recognise_gamma(y)) return scaled;
  const Value norm = as_norm(y.operand(0), under_inverse_root(y.operand(1)));
  return norm ? norm : as_norm(y.operand(1), under_inverse_root(y.operand(0)));
}

/// A reshape of a transpose of a reshape.
Value recognise_shuffle(Value y) {
  const auto* turn = y.operand(0).produced_by<Transpose>();
  if (turn == nullptr || y.operand(0).operand(0).produced_by<Reshape>() == nullptr) return {};
  Builder& b = y.builder();
  const Dims& split = y.operand(0).operand(0).shape();
  const Value x = y.operand(0).operand(0).operand(0);
  if (!x.type().is_ranked() || x.rank() != 4 || y.rank() != 4) return {};
  const auto exact = [&](const Op& op, const Dims& input) {
    if (x.shape() != input) return Value();
    const Value result = b.add(op, x);
    return result.shape() == y.shape() ? result : Value();
  };
  if (turn->perm == Ints{0, 2, 1, 3, 4} && split[1].is_static()) {
    return exact(ChannelShuffle{split[1].value()},
                 {split[0], split[1] * split[2], split[3], split[4]});
  }
  if (split.size() != 6 || !split[3].is_static()) return {};
  const Dims deep{split[0], split[1] * split[2] * split[3], split[4], split[5]};
  const Dims wide{split[0], split[1], split[2] * split[3], split[4] * split[5]};
  const int64_t block = split[3].value();
  if (turn->perm == Ints{0, 1, 4, 2, 5, 3} && split[2] == block) {
    return exact(DepthToSpace{block, BlockOrder::kChannelsFirst}, deep);
  }
  if (turn->perm == Ints{0, 3, 4, 1, 5, 2} && split[1] == split[2] && split[1].is_static()) {
    return exact(DepthToSpace{split[1].value()}, deep);
  }
  if (split[5] != block) return {};
  if (turn->perm == Ints{0, 1, 3, 5, 2, 4})
    return exact(SpaceToDepth{block, BlockOrder::kChannelsFirst}, wide);
  return turn->perm == Ints{0, 3, 5, 1, 2, 4} ? exact(SpaceToDepth{block}, wide) : Value();
}

}  // namespace

Value recognise_spelled_op(const Node& node) {
  const Value y = node.output();
  if (node.as<Reshape>() != nullptr) return recognise_shuffle(y);
  if (node.as<MatMul>() != nullptr) return recognise_attention(node);
  if (is(y, B::kAdd) || node.as<Concat>() != nullptr) return recognise_rotary(node);
  if (!(is(y, B::kMul) || is(y, B::kDiv)) || !is_float(y.dtype())) return {};
  const Value norm = recognise_norm(y);
  return norm ? norm : recognise_gated(y);
}

}  // namespace pippin
