#include "ops/ranges.h"

#include <numbers>

#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace pippin {
namespace {

constexpr Interval kZero{0, 0};

Interval spanning(double a, double b) { return {std::min(a, b), std::max(a, b)}; }

Interval negated(Interval x) { return {-x.highest, -x.lowest}; }

Interval absolute(Interval x) {
  return {x.holds(kZero) ? 0 : std::min(std::abs(x.lowest), std::abs(x.highest)), x.magnitude()};
}

Interval sum_of(Interval x, Interval y) { return {x.lowest + y.lowest, x.highest + y.highest}; }

Interval product_of(Interval x, Interval y) {
  const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
  return hull(spanning(times(x.lowest, y.lowest), times(x.lowest, y.highest)),
              spanning(times(x.highest, y.lowest), times(x.highest, y.highest)));
}

Interval squared(Interval x) { return product_of(absolute(x), absolute(x)); }

Interval reciprocal_of(Interval x) {
  return x.holds(kZero) ? Interval() : spanning(1 / x.lowest, 1 / x.highest);
}

Interval clipped(Interval x, double lowest, double highest) {
  const auto clip = [&](double end) { return std::min(std::max(end, lowest), highest); };
  return {clip(x.lowest), clip(x.highest)};
}

/// Under a function that never falls.
Interval through(Interval x, double (*function)(double)) {
  return {function(x.lowest), function(x.highest)};
}

Interval root_of(Interval x) { return through(clipped(x, 0, INFINITY), std::sqrt); }

/// How many elements a reduction combines.
Interval count_along(const Node& node) {
  Interval count{1, 1};
  for (const int64_t axis : node.facts().axes.worked) {
    const Dim& size = node.input(0).dim(axis);
    count = product_of(count,
                       {static_cast<double>(size.lowest()), static_cast<double>(size.highest())});
  }
  return count;
}

}  // namespace

Interval unary_range(const Node& node, const Intervals& inputs) {
  using enum Unary::Kind;
  const Interval x = inputs[0];
  switch (node.as<Unary>()->kind) {
    case kAbs: return absolute(x);
    case kNeg: return negated(x);
    case kRelu: return clipped(x, 0, INFINITY);
    case kCeil:
    case kFloor:
    case kRound: return {std::floor(x.lowest), std::ceil(x.highest)};
    case kSqrt: return root_of(x);
    case kRsqrt: return reciprocal_of(root_of(x));
    case kReciprocal: return reciprocal_of(x);
    case kExp: return through(x, std::exp);
    case kLog: return through(clipped(x, 0, INFINITY), std::log);
    case kNot:
    case kIsNan:
    case kSigmoid: return {0, 1};
    case kSign:
    case kSin:
    case kCos:
    case kTanh:
    case kErf:
    case kSoftsign: return {-1, 1};
    case kAsin:
    case kAcos:
    case kAtan: return {-std::numbers::pi, std::numbers::pi};
    case kSilu:
    case kGelu:
    case kGeluTanh:
    case kHardSwish:
    case kSoftplus: return {-1, std::max(x.highest, 0.0) + 1};
    default: return {};
  }
}

Interval activation_range(const Node& node, const Intervals& inputs) {
  using enum Activation::Kind;
  const Activation& op = *node.as<Activation>();
  const Interval x = inputs[0];
  switch (op.kind) {
    case kClip: return clipped(x, op.alpha, op.beta);
    case kHardSigmoid: return {0, 1};
    case kLeakyRelu: return hull(x, product_of(x, {op.alpha, op.alpha}));
    case kElu: return hull(clipped(x, 0, INFINITY), spanning(0, -op.alpha));
    default: return hull(x, kZero);
  }
}

Interval binary_range(const Node& node, const Intervals& inputs) {
  using enum Binary::Kind;
  const Binary& op = *node.as<Binary>();
  const Interval x = inputs[0];
  const Interval y = inputs[1];
  if (op.is_comparison() || op.is_logical()) return {0, 1};
  if (is_square(node.output())) return squared(x);
  const bool is_whole = is_integer(node.output().dtype());
  switch (op.kind) {
    case kAdd: return sum_of(x, y);
    case kSub: return sum_of(x, negated(y));
    case kMul: return product_of(x, y);
    case kDiv:
    case kFloorDiv: {
      const Interval quotient =
          product_of(x, is_whole && y.holds(kZero) ? Interval{-1, 1} : reciprocal_of(y));
      const bool rounds = is_whole || op.kind == kFloorDiv;
      return rounds ? Interval{std::floor(quotient.lowest), std::ceil(quotient.highest)} : quotient;
    }
    case kMod: return hull(y, kZero);
    case kRem: return clipped(hull(x, kZero), -y.magnitude(), y.magnitude());
    case kMin: return {std::min(x.lowest, y.lowest), std::min(x.highest, y.highest)};
    case kMax: return {std::max(x.lowest, y.lowest), std::max(x.highest, y.highest)};
    default: return {};
  }
}

Interval cast_range(const Node& node, const Intervals& inputs) {
  const DType to = node.output().dtype();
  if (!is_number(node.input(0).dtype()) && node.input(0).dtype() != DType::kBool) return {};
  if (to == DType::kBool) return {0, 1};
  if (!is_integer(to)) return inputs[0];
  const Interval whole = through(inputs[0], std::trunc);
  const Interval all{lowest_value(to), highest_value(to)};
  return all.holds(whole) || bit_width(to) == 64 ? whole : all;
}

Interval reduction_range(const Node& node, const Intervals& inputs) {
  using enum Reduce::Kind;
  const Interval x = inputs[0];
  const Interval count = count_along(node);
  switch (node.as<Reduce>()->kind) {
    case kSum: return product_of(x, count);
    case kL1: return product_of(absolute(x), count);
    case kSumSquare: return product_of(squared(x), count);
    case kL2: return root_of(product_of(squared(x), count));
    case kLogSumExp: return {x.lowest, x.highest + std::log(std::max(count.highest, 1.0))};
    case kProd: return {};
    default: return x;
  }
}

Interval running_sum_range(const Node& node, const Intervals& inputs) {
  return product_of(inputs[0], hull(count_along(node), kZero));
}

Interval index_range(const Node& node, const Intervals& /*inputs*/) {
  return {0, std::max(count_along(node).highest - 1, 0.0)};
}

Interval average_range(const Node& /*node*/, const Intervals& inputs) {
  return hull(inputs[0], kZero);
}

Interval probability_range(const Node& /*node*/, const Intervals& /*inputs*/) { return {0, 1}; }

Interval norm_range(const Node& node, const Intervals& inputs) {
  // Of n standardised values, none lies further than sqrt(n) from zero.
  double count = 1;
  for (const Dim& size : node.input(0).shape()) count *= static_cast<double>(size.highest());
  Interval y{-std::sqrt(count), std::sqrt(count)};
  if (node.input(1)) y = product_of(y, inputs[1]);
  return node.input(2) ? sum_of(y, inputs[2]) : y;
}

}  // namespace pippin
