#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/format.h"

namespace pippin {

/// A size or other whole number that may depend on sizes known only at run time: a polynomial over
/// atoms, kept in a canonical form so that equal expressions compare equal.
class Dim {
 public:
  struct Atom;
  /// coefficient * factors[0] * factors[1] * ...
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Atom>> factors;
  };

  /// The upper bound of a size for which none is given.
  static constexpr int64_t kUnbounded = INT32_MAX;

  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  /// Symbols with the same name stand for the same number.
  static Dim symbol(std::string name, int64_t lowest = 1, int64_t highest = kUnbounded);
  /// A size about which nothing is known but its bounds. It equals only its own copies.
  static Dim fresh(int64_t lowest = 0, int64_t highest = kUnbounded);

  bool is_static() const { return terms_ == nullptr; }
  /// Refuses a size that is not static.
  int64_t value() const;
  int64_t lowest() const;
  int64_t highest() const;

  /// The number is constant() plus the sum of terms().
  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const;
  /// Set if the number is one atom and nothing else.
  const Atom* as_atom() const;
  /// The number of atoms in the expression, nested ones included.
  int64_t complexity() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  /// The same expression. Unequal Dims may still be equal at run time: see `may_equal`.
  friend bool operator==(const Dim& a, const Dim& b);

  static Dim from_terms(std::vector<Term> terms);

 private:
  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Dim::Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };
  Kind kind;
  int64_t lowest;
  int64_t highest;
  Dim left = {};  ///< The operands, unless this is a symbol.
  Dim right = {};
  std::string name = {};  ///< Empty for a fresh symbol,
  int64_t id = 0;         ///< which has this instead.
};

using Dims = std::vector<Dim>;

Dim floor_div(const Dim& a, const Dim& b);
inline Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size that two sizes broadcast to. Fails if they cannot.
Dim broadcast(const Dim& a, const Dim& b);
/// False only where the two cannot be equal.
bool may_equal(const Dim& a, const Dim& b);
/// The better known of two sizes that must be equal. Fails if they cannot be.
Dim unify(const Dim& a, const Dim& b);

Dim product(const Dims& dims);
/// By NumPy's rule.
Dims broadcast(const Dims& a, const Dims& b);
bool is_static(const Dims& dims);
inline Dims to_dims(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }
/// Refuses sizes that are not static.
Ints to_ints(const Dims& dims);

/// An expression that involves a fresh symbol prints as "?".
std::string to_string(const Dim& dim);

}  // namespace pippin

template <>
struct fmt::formatter<pippin::Dim> : pippin::PrintsAsString {};
