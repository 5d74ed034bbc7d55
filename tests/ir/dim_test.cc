#include "ir/dim.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/checked.h"

namespace pippin {
namespace {

TEST(Dim, EqualExpressionsCompareEqual) {
  const Dim n = Dim::symbol("n");
  const Dim m = Dim::symbol("m");
  EXPECT_TRUE((n + m) * (n - m) == n * n - m * m);
  EXPECT_TRUE(floor_div(n * 6 + 4, 2) == n * 3 + 2);
  EXPECT_TRUE(floor_div(n * m, m) == n);
  EXPECT_TRUE(max(n, 0) == n);
  EXPECT_TRUE(broadcast(n, 1) == n);
  EXPECT_FALSE(Dim::fresh() == Dim::fresh());
  EXPECT_EQ(to_string(Dim::fresh() + 1), "?");
}

TEST(Dim, ContradictionsAndOverflowAreErrors) {
  EXPECT_THROW(broadcast(Dim(2), Dim(3)), Error);
  EXPECT_THROW(unify(Dim::symbol("n", 1, 4), 5), Error);
  EXPECT_THROW(Dim(INT64_MAX) * 2, Error);
}

/// An expression, and what it comes to when its symbols have certain values.
struct Sample {
  Dim dim;
  int64_t value;
};

int64_t value_of(const Dim& dim, int64_t n, int64_t m);

int64_t value_of(const Dim::Atom& atom, int64_t n, int64_t m) {
  if (atom.kind == Dim::Atom::Kind::kSymbol) return atom.name == "n" ? n : m;
  const int64_t left = value_of(atom.left, n, m);
  const int64_t right = value_of(atom.right, n, m);
  if (atom.kind == Dim::Atom::Kind::kFloorDiv) return floor_quotient(left, right);
  return atom.kind == Dim::Atom::Kind::kMin ? std::min(left, right) : std::max(left, right);
}

int64_t value_of(const Dim& dim, int64_t n, int64_t m) {
  int64_t sum = dim.constant();
  for (const Dim::Term& term : dim.terms()) {
    int64_t part = term.coefficient;
    for (const auto& factor : term.factors) part *= value_of(*factor, n, m);
    sum += part;
  }
  return sum;
}

Sample random_expression(std::mt19937& random, int depth, int64_t n, int64_t m) {
  const auto number = static_cast<int64_t>(random() % 9) - 3;
  if (depth == 0) {
    const std::array<Sample, 3> leaves{
        {{Dim::symbol("n", 1, 20), n}, {Dim::symbol("m", 0, 7), m}, {number, number}}};
    return leaves.at(random() % 3);
  }
  const Sample a = random_expression(random, depth - 1, n, m);
  const Sample b = random_expression(random, static_cast<int>(random() % depth), n, m);
  switch (random() % 6) {
    case 0: return {a.dim + b.dim, a.value + b.value};
    case 1: return {a.dim - b.dim, a.value - b.value};
    case 2: return {a.dim * b.dim, a.value * b.value};
    case 3: return {min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4: return {max(a.dim, b.dim), std::max(a.value, b.value)};
    default:
      if (b.dim.lowest() <= 0 && b.dim.highest() >= 0) return a;
      return {floor_div(a.dim, b.dim), floor_quotient(a.value, b.value)};
  }
}

TEST(Dim, SimplifyingKeepsTheValueAndBoundsHold) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto n = static_cast<int64_t>(1 + random() % 20);
    const auto m = static_cast<int64_t>(random() % 8);
    const Sample sample = random_expression(random, 3, n, m);
    ASSERT_EQ(value_of(sample.dim, n, m), sample.value) << to_string(sample.dim);
    ASSERT_LE(sample.dim.lowest(), sample.value) << to_string(sample.dim);
    ASSERT_GE(sample.dim.highest(), sample.value) << to_string(sample.dim);
  }
}

}  // namespace
}  // namespace pippin
