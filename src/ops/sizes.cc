#include "ops/sizes.h"

#include <cmath>

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace pippin {
namespace {

/// A vector of one element.
Value compute(Builder& b, const Dim& dim);

Value compute(Builder& b, const Dim::Atom& atom) {
  using enum Dim::Atom::Kind;
  if (atom.kind == kSymbol) {
    const std::optional<Builder::Origin> origin = b.origin_of(atom);
    refuse_unless(origin, "needs a size that is not available at this point of the graph");
    return slice(shape_of(origin->value), 0, origin->axis, origin->axis + 1);
  }
  const Value left = compute(b, atom.left);
  const Value right = compute(b, atom.right);
  if (atom.kind == kFloorDiv) return floor_divide(left, right);
  if (atom.kind == kMin) return minimum(left, right);
  if (atom.kind == kMax || atom.lowest > 0) return maximum(left, right);
  return select(equal(left, 1), right, left);
}

Value compute(Builder& b, const Dim& dim) {
  Value sum = dim.constant() != 0 || dim.is_static() ? b.ints({dim.constant()}) : Value();
  for (const Dim::Term& term : dim.terms()) {
    Value product = term.coefficient != 1 ? b.ints({term.coefficient}) : Value();
    for (const auto& atom : term.factors) {
      product = product ? compute(b, *atom) * product : compute(b, *atom);
    }
    sum = add_if_given(product, sum);
  }
  // The arithmetic does not always simplify back to the expression that it spells.
  if (!dim.is_static() && sum.constant() == nullptr) sum.data().contents = {dim};
  return sum;
}

}  // namespace

Type ShapeOf::infer(Value x) const {
  require(is_integer(dtype), "sizes cannot be {}", dtype);
  return {dtype, {x.type().is_ranked() ? Dim(x.rank()) : Dim::fresh()}};
}

Type Range::infer(Value start, Value limit, Value step) const {
  for (const Value bound : {start, limit, step}) {
    require_rank(bound, 0, "bounds");
    require_number(bound);
    require_same_dtype(start, bound);
  }
  require(step.scalar() != 0.0, "the step is zero");
  const DType dtype = start.dtype();
  if (is_float(dtype)) {
    if (!start.scalar() || !limit.scalar() || !step.scalar()) return {dtype, {Dim::fresh()}};
    const double count = std::ceil((*limit.scalar() - *start.scalar()) / *step.scalar());
    require(count < 0x1p62, "the range has no end");
    return {dtype, {static_cast<int64_t>(std::max(count, 0.0))}};
  }
  const std::optional<Dim> first = start.contents().front();
  const std::optional<Dim> last = limit.contents().front();
  const std::optional<Dim> stride = step.contents().front();
  if (!first || !last || !stride || !stride->is_static()) return {dtype, {Dim::fresh()}};
  return {dtype, {max(0, 0 - floor_div(*first - *last, *stride))}};
}

Value sizes(Builder& b, const Dims& dims) {
  if (is_static(dims)) return b.ints(to_ints(dims));
  Values parts;
  for (const Dim& dim : dims) parts.push_back(compute(b, dim));
  return concat(parts, 0);
}

Value size_value(Builder& b, const Dim& dim, DType dtype) {
  return cast(squeeze(compute(b, dim), {0}), dtype);
}

bool is_in_scope(const Builder& b, const Dim& dim) {
  for (const Dim::Term& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Dim::Atom::Kind::kSymbol && !b.origin_of(*atom)) return false;
      if (!is_in_scope(b, atom->left) || !is_in_scope(b, atom->right)) return false;
    }
  }
  return true;
}

Dims held_sizes(Value list) {
  require_integer(list, "sizes");
  require_rank(list, 1, "a list of sizes");
  Dims dims;
  for (const std::optional<Dim>& size : list.contents())
    dims.push_back(size ? *size : Dim::fresh());
  return dims;
}

Value arange(Builder& b, const Dim& count, DType dtype) {
  const Value zero = b.scalar(0, DType::kInt64);
  return cast(b.add(Range{}, zero, size_value(b, count), b.scalar(1, DType::kInt64)), dtype);
}

}  // namespace pippin
