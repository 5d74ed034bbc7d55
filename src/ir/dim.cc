#include "ir/dim.h"

#include <algorithm>
#include <atomic>
#include <compare>

#include "base/checked.h"

namespace pippin {
namespace {

using Atom = Dim::Atom;
using AtomRef = std::shared_ptr<const Atom>;
using Factors = std::vector<AtomRef>;
using Polynomial = std::vector<Dim::Term>;

std::strong_ordering compare(const Dim& a, const Dim& b);

std::strong_ordering compare(const AtomRef& a, const AtomRef& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->id != b->id) return a->id <=> b->id;
  if (a->name != b->name) return a->name.compare(b->name) <=> 0;
  const std::strong_ordering order = compare(a->left, b->left);
  return std::is_neq(order) ? order : compare(a->right, b->right);
}

bool precedes(const AtomRef& a, const AtomRef& b) { return std::is_lt(compare(a, b)); }

/// Higher degrees first. The order survives multiplication, which long division needs.
std::strong_ordering compare(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto order = compare(a[i], b[i]); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Dim& a, const Dim& b) {
  if (a.terms().size() != b.terms().size()) return b.terms().size() <=> a.terms().size();
  for (size_t i = 0; i < a.terms().size(); ++i) {
    const Dim::Term& x = a.terms()[i];
    const Dim::Term& y = b.terms()[i];
    if (const auto order = compare(x.factors, y.factors); std::is_neq(order)) return order;
    if (x.coefficient != y.coefficient) return x.coefficient <=> y.coefficient;
  }
  return a.constant() <=> b.constant();
}

/// The terms, with the constant as the last.
Polynomial all_terms(const Dim& dim) {
  Polynomial terms(dim.terms().begin(), dim.terms().end());
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
  return terms;
}

Dim from_atom(Atom atom) {
  if (atom.lowest == atom.highest) return atom.lowest;
  return Dim::from_terms({{1, {std::make_shared<Atom>(std::move(atom))}}});
}

/// A commutative atom, with its operands in canonical order.
Dim symmetric_atom(Atom::Kind kind, Dim a, Dim b, int64_t lowest, int64_t highest) {
  if (std::is_lt(compare(b, a))) std::swap(a, b);
  return from_atom({kind, lowest, highest, a, b});
}

/// Whether `whole` is an atom of `kind` that already takes `part` into account.
bool absorbs(const Dim& whole, Atom::Kind kind, const Dim& part) {
  if (whole == part) return true;
  const Atom* atom = whole.as_atom();
  return atom != nullptr && atom->kind == kind &&
         (absorbs(atom->left, kind, part) || absorbs(atom->right, kind, part));
}

struct Bounds {
  long double lowest;
  long double highest;
};

Bounds bounds(const Dim& dim) {
  Bounds sum{static_cast<long double>(dim.constant()), static_cast<long double>(dim.constant())};
  for (const Dim::Term& term : dim.terms()) {
    const auto coefficient = static_cast<long double>(term.coefficient);
    Bounds range{coefficient, coefficient};
    for (const AtomRef& atom : term.factors) {
      const auto [low, high] =
          std::minmax({range.lowest * atom->lowest, range.lowest * atom->highest,
                       range.highest * atom->lowest, range.highest * atom->highest});
      range = {low, high};
    }
    sum = {sum.lowest + range.lowest, sum.highest + range.highest};
  }
  return sum;
}

int64_t saturate(long double bound) {
  if (bound >= 0x1p63L) return kMaxInt;
  return bound <= -0x1p63L ? kMinInt : static_cast<int64_t>(bound);
}

bool always_at_most(const Dim& a, const Dim& b) {
  if (a.highest() <= b.lowest()) return true;
  if (a.is_static() || b.is_static()) return false;
  return (b - a).lowest() >= 0 || absorbs(a, Atom::Kind::kMin, b) ||
         absorbs(b, Atom::Kind::kMax, a);
}

std::optional<Dim> exact_quotient(Dim dividend, const Dim& divisor) {
  const Dim::Term lead = all_terms(divisor).front();
  Dim quotient;
  while (dividend != 0) {
    const Dim::Term top = all_terms(dividend).front();
    if (floor_remainder(top.coefficient, lead.coefficient) != 0 ||
        !std::includes(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                       lead.factors.end(), precedes)) {
      return std::nullopt;
    }
    Dim::Term ratio{floor_quotient(top.coefficient, lead.coefficient), {}};
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(),
                        lead.factors.end(), std::back_inserter(ratio.factors), precedes);
    const Dim step = Dim::from_terms({ratio});
    quotient = quotient + step;
    dividend = dividend - step * divisor;
  }
  return quotient;
}

Dim floor_div_by_positive(const Dim& a, int64_t divisor) {
  Polynomial whole{{floor_quotient(a.constant(), divisor), {}}};
  Polynomial left_over{{floor_remainder(a.constant(), divisor), {}}};
  for (const Dim::Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      left_over.push_back(term);
    }
  }
  const Dim rest = Dim::from_terms(left_over);
  // (x // c + k) // d is (x + k * c) // (c * d), which keeps a chain of strides flat.
  const Atom* inner = (rest - rest.constant()).as_atom();
  if (inner != nullptr && inner->kind == Atom::Kind::kFloorDiv && inner->right.is_static()) {
    return Dim::from_terms(whole) +
           floor_div(inner->left + inner->right * rest.constant(), inner->right * divisor);
  }
  return Dim::from_terms(whole) +
         from_atom({Atom::Kind::kFloorDiv, floor_quotient(rest.lowest(), divisor),
                    floor_quotient(rest.highest(), divisor), rest, divisor});
}

bool involves_fresh(const Dim& dim) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->id != 0 || involves_fresh(atom->left) || involves_fresh(atom->right)) return true;
    }
  }
  return false;
}

std::string to_string(const Atom& atom) {
  switch (atom.kind) {
    case Atom::Kind::kFloorDiv: return fmt::format("div({},{})", atom.left, atom.right);
    case Atom::Kind::kMin: return fmt::format("min({},{})", atom.left, atom.right);
    case Atom::Kind::kMax: return fmt::format("max({},{})", atom.left, atom.right);
    case Atom::Kind::kBroadcast: return fmt::format("broadcast({},{})", atom.left, atom.right);
    default: return atom.name;
  }
}

}  // namespace

Dim Dim::symbol(std::string name, int64_t lowest, int64_t highest) {
  return from_atom({Atom::Kind::kSymbol, lowest, highest, {}, {}, std::move(name)});
}

Dim Dim::fresh(int64_t lowest, int64_t highest) {
  static std::atomic<int64_t> count;
  return from_atom({Atom::Kind::kSymbol, lowest, highest, {}, {}, {}, ++count});
}

Dim Dim::from_terms(Polynomial terms) {
  std::sort(terms.begin(), terms.end(), [](const Dim::Term& a, const Dim::Term& b) {
    return std::is_lt(compare(a.factors, b.factors));
  });
  Dim result;
  Polynomial merged;
  for (Dim::Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = checked_add(result.constant_, term.coefficient);
    } else if (!merged.empty() && std::is_eq(compare(merged.back().factors, term.factors))) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Dim::Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) result.terms_ = std::make_shared<Polynomial>(std::move(merged));
  return result;
}

int64_t Dim::value() const {
  refuse_unless(is_static(), "needs a fixed size here, but the size is {}", *this);
  return constant_;
}

int64_t Dim::lowest() const { return is_static() ? constant_ : saturate(bounds(*this).lowest); }
int64_t Dim::highest() const { return is_static() ? constant_ : saturate(bounds(*this).highest); }

std::span<const Dim::Term> Dim::terms() const {
  return terms_ ? std::span<const Dim::Term>(*terms_) : std::span<const Dim::Term>();
}

const Atom* Dim::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Dim::Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

int64_t Dim::complexity() const {
  int64_t count = 0;
  for (const Dim::Term& term : terms()) {
    for (const AtomRef& atom : term.factors) {
      count += 1 + atom->left.complexity() + atom->right.complexity();
    }
  }
  return count;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return checked_add(a.constant_, b.constant_);
  Polynomial terms = all_terms(a);
  for (Dim::Term& term : all_terms(b)) terms.push_back(std::move(term));
  return Dim::from_terms(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return checked_mul(a.constant_, b.constant_);
  Polynomial terms;
  for (const Dim::Term& x : all_terms(a)) {
    for (const Dim::Term& y : all_terms(b)) {
      Dim::Term& term =
          terms.emplace_back(Dim::Term{checked_mul(x.coefficient, y.coefficient), {}});
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors), precedes);
    }
  }
  return Dim::from_terms(std::move(terms));
}

bool operator==(const Dim& a, const Dim& b) {
  return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || std::is_eq(compare(a, b)));
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b.is_static()) {
    if (a.is_static() || b == 0) return floor_quotient(a.constant(), b.value());
    return b.value() > 0 ? floor_div_by_positive(a, b.value()) : floor_div(a * -1, b * -1);
  }
  if (std::optional<Dim> quotient = exact_quotient(a, b)) return *quotient;
  const bool sizes = a.lowest() >= 0 && b.lowest() >= 0;
  if (!sizes) return from_atom({Atom::Kind::kFloorDiv, kMinInt, kMaxInt, a, b});
  return from_atom({Atom::Kind::kFloorDiv, a.lowest() / std::max<int64_t>(b.highest(), 1),
                    a.highest() / std::max<int64_t>(b.lowest(), 1), a, b});
}

Dim min(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return a;
  if (always_at_most(b, a)) return b;
  return symmetric_atom(Atom::Kind::kMin, a, b, std::min(a.lowest(), b.lowest()),
                        std::min(a.highest(), b.highest()));
}

Dim max(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return b;
  if (always_at_most(b, a)) return a;
  return symmetric_atom(Atom::Kind::kMax, a, b, std::max(a.lowest(), b.lowest()),
                        std::max(a.highest(), b.highest()));
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (b == 1 || absorbs(a, Atom::Kind::kBroadcast, b)) return a;
  if (a == 1 || absorbs(b, Atom::Kind::kBroadcast, a)) return b;
  const bool a_stretches = may_equal(a, 1);
  const bool b_stretches = may_equal(b, 1);
  if (!a_stretches && !b_stretches) {
    require(may_equal(a, b), "sizes {} and {} do not broadcast", a, b);
    return unify(a, b);
  }
  if (a_stretches != b_stretches) return a_stretches ? b : a;
  return symmetric_atom(Atom::Kind::kBroadcast, a, b, std::min(a.lowest(), b.lowest()),
                        std::max(a.highest(), b.highest()));
}

bool may_equal(const Dim& a, const Dim& b) {
  if (a.highest() < b.lowest() || b.highest() < a.lowest()) return false;
  if (a.is_static() || b.is_static()) return true;
  const Dim difference = a - b;
  return difference.lowest() <= 0 && difference.highest() >= 0;
}

Dim unify(const Dim& a, const Dim& b) {
  require(may_equal(a, b), "sizes {} and {} must be equal", a, b);
  if (involves_fresh(a) != involves_fresh(b)) return involves_fresh(a) ? b : a;
  return b.complexity() < a.complexity() ? b : a;
}

Dim product(const Dims& dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    require(may_equal(x, 1) || may_equal(y, 1) || may_equal(x, y),
            "shapes {} and {} do not broadcast", a, b);
    result[result.size() - back] = broadcast(x, y);
  }
  return result;
}

bool is_static(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_static(); });
}

Ints to_ints(const Dims& dims) {
  Ints sizes;
  sizes.reserve(dims.size());
  for (const Dim& dim : dims) sizes.push_back(dim.value());
  return sizes;
}

std::string to_string(const Dim& dim) {
  if (dim.is_static()) return std::to_string(dim.constant());
  if (involves_fresh(dim)) return "?";
  std::string text;
  for (const Dim::Term& term : all_terms(dim)) {
    std::vector<std::string> parts;
    const std::string coefficient = std::to_string(term.coefficient);
    const std::string magnitude = coefficient.substr(term.coefficient < 0 ? 1 : 0);
    if (magnitude != "1" || term.factors.empty()) parts.push_back(magnitude);
    for (const AtomRef& atom : term.factors) parts.push_back(to_string(*atom));
    if (term.coefficient < 0 || !text.empty()) text += term.coefficient < 0 ? '-' : '+';
    text += join(parts, "*");
  }
  return text;
}

}  // namespace pippin
