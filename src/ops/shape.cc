#include "ops/shape.h"

#include "base/checked.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

Contents list_of(Value list, int64_t length, std::string_view what) {
  require_integer(list, what);
  require_shape(list, {length}, what);
  return list.type().is_static() ? list.contents() : Contents(length);
}

Dims unsqueezed(Dims shape, const Ints& axes) {
  require_axes(axes, std::ssize(shape) + std::ssize(axes));
  for (const int64_t axis : sorted(axes)) shape.insert(shape.begin() + axis, 1);
  return shape;
}

/// A slice's bound as a position, clamped to [lowest, size + lowest].
std::optional<Dim> position(const Dim& bound, const Dim& size, int64_t lowest) {
  if (!size.is_static() && bound.lowest() >= Dim::kUnbounded) return size + lowest;
  if (!size.is_static() && bound.highest() <= -Dim::kUnbounded) return lowest;
  if (bound.lowest() >= 0) return min(bound, size + lowest);
  if (bound.highest() < 0) return max(bound + size, lowest);
  return std::nullopt;
}

/// x[start:end] for a joined vector of floats, from the one part that holds it all, or else null.
/// Apple's loader cannot evaluate a slice of such a vector that is only partly constant.
Value part_of_list(Value x, const Dim& start, const Dim& end) {
  if (x.produced_by<Concat>() == nullptr || !x.type().is_static() || x.rank() != 1) return {};
  if (!is_float(x.dtype()) || !start.is_static() || !end.is_static() ||
      start.value() >= end.value())
    return {};
  int64_t first = 0;
  for (const Value part : x.producer()->inputs) {
    const int64_t last = first + part.dim(0).value();
    if (first <= start.value() && end.value() <= last)
      return slice(part, 0, start - first, end - first);
    first = last;
  }
  return {};
}

}  // namespace

Type Reshape::infer(Value x, Value shape) const {
  if (!shape.type().is_static()) return Type::unranked(x.dtype());
  Dims dims = held_sizes(shape);
  const auto inferred = std::find(dims.begin(), dims.end(), Dim(-1));
  require(std::count(dims.begin(), dims.end(), Dim(-1)) <= 1, "shape {} has more than one -1",
          dims);
  const Dims requested = dims;
  bool all_known = x.type().is_ranked() && !contains(shape.contents(), std::nullopt);
  for (Dim& dim : dims) {
    if (dim.is_static() || dim.lowest() >= 0) continue;
    if (x.type().is_ranked() && contains(x.shape(), dim)) continue;
    dim = Dim::fresh();  // It may turn out to be the -1.
    all_known = false;
  }
  if (inferred != dims.end()) {
    *inferred = 1;
    const Dim others = product(dims);
    require(others != 0, "cannot reshape {} to {}", x.type(), requested);
    *inferred = all_known ? floor_div(x.size(), others) : Dim::fresh();
  }
  require(!all_known || may_equal(product(dims), x.size()), "cannot reshape {} to {}", x.type(),
          requested);
  return {x.dtype(), dims};
}

Type Squeeze::infer(Value x) const {
  require_axes(axes, x.rank());
  for (const int64_t axis : axes) {
    require(may_equal(x.dim(axis), 1), "cannot squeeze axis {} of {}", axis, x.type());
  }
  return x.type().with_shape(pick(x.shape(), other_axes(axes, x.rank())));
}

Value Squeeze::decompose(Value x) const { return reshape(x, infer(x).shape()); }

Type Unsqueeze::infer(Value x) const { return x.type().with_shape(unsqueezed(x.shape(), axes)); }

Value Unsqueeze::decompose(Value x) const { return reshape(x, infer(x).shape()); }

Type Transpose::infer(Value x) const {
  require(sorted(perm) == iota(0, x.rank()), "{} does not permute the axes of {}", perm, x.type());
  return x.type().with_shape(pick(x.shape(), perm));
}

Type Concat::infer(const Values& parts) const {
  require(!parts.empty(), "has no inputs");
  Dims shape = parts[0].shape();
  require_axis(axis, parts[0].rank());
  for (const Value part : sublist(parts, 1)) {
    require(part, "an input is missing");
    require_same_dtype(parts[0], part);
    bool fits = part.rank() == parts[0].rank();
    for (int64_t i = 0; fits && i < part.rank(); ++i) {
      fits = i == axis || may_equal(shape[i], part.dim(i));
      if (fits) shape[i] = i == axis ? shape[i] + part.dim(i) : unify(shape[i], part.dim(i));
    }
    require(fits, "cannot join {} and {} along axis {}", parts[0].type(), part.type(), axis);
  }
  return parts[0].type().with_shape(shape);
}

Types Split::infer(Value x) const {
  require_axis(axis, x.rank());
  Types types;
  Dims shape = x.shape();
  Dim total = 0;
  for (const int64_t size : sizes) {
    shape[axis] = size;
    total = total + size;
    types.push_back(x.type().with_shape(shape));
  }
  require(may_equal(total, x.dim(axis)), "cannot split axis {} of {} into {}", axis, x.type(),
          sizes);
  return types;
}

Values Split::decompose(Value x) const {
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  return parts;
}

std::optional<Slice::Span> Slice::span(const Dim& start, const Dim& end, int64_t step,
                                       const Dim& size) {
  const std::optional<Dim> first = position(start, size, step > 0 ? 0 : -1);
  const std::optional<Dim> last = position(end, size, step > 0 ? 0 : -1);
  if (!first || !last) return std::nullopt;
  return Span{*first, max(0, 0 - floor_div(*first - *last, step))};
}

Type Slice::infer(Value x, Value starts, Value ends) const {
  require_axes(axes, x.rank());
  require(steps.size() == axes.size() && !contains(steps, 0), "steps {} do not suit axes {}", steps,
          axes);
  const Contents first = list_of(starts, std::ssize(axes), "starts");
  const Contents last = list_of(ends, std::ssize(axes), "ends");
  Dims shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = shape[axes[i]];
    const auto taken =
        first[i] && last[i] ? span(*first[i], *last[i], steps[i], size) : std::nullopt;
    size = taken ? taken->count : Dim::fresh(0, size.highest());
  }
  return x.type().with_shape(shape);
}

Type Expand::infer(Value x, Value shape) const {
  if (!shape.type().is_static() || !x.type().is_ranked()) return Type::unranked(x.dtype());
  return x.type().with_shape(broadcast(x.shape(), held_sizes(shape)));
}

Value Expand::decompose(Value x, Value shape) const {
  Builder& b = x.builder();
  const int64_t given = shape.dim(0).value();
  const int64_t rank = std::max(x.rank(), given);
  x = with_rank(x, rank);
  const Value wanted = concat({b.ints(Ints(rank - given, 1)), cast(shape, DType::kInt64)}, 0);
  Values repeats;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value size = slice(wanted, 0, axis, axis + 1);
    if (!may_equal(x.dim(axis), 1) || size.contents().front() == x.dim(axis)) {
      repeats.push_back(b.ints({1}));
    } else {
      repeats.push_back(x.dim(axis) == 1 ? size
                                         : select(equal(sizes(b, {x.dim(axis)}), 1), size, 1));
    }
  }
  return rank == 0 ? x : b.add(Tile{}, x, concat(repeats, 0));
}

Type Tile::infer(Value x, Value repeats) const {
  const Contents counts = list_of(repeats, x.rank(), "repeats");
  Dims shape = x.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] = counts[i] ? shape[i] * *counts[i] : Dim::fresh();
  }
  return x.type().with_shape(shape);
}

Type Pad::infer(Value x, Value pads, Value fill) const {
  require_same_dtype(x, fill);
  require_shape(fill, {}, "the fill value");
  const Contents amounts = list_of(pads, 2 * x.rank(), "pads");
  Dims shape = x.shape();
  for (size_t i = 0; i < shape.size(); ++i) {
    const std::optional<Dim>& before = amounts[i];
    const std::optional<Dim>& after = amounts[shape.size() + i];
    shape[i] = before && after ? shape[i] + *before + *after : Dim::fresh();
  }
  return x.type().with_shape(shape);
}

Value Pad::decompose(Value x, Value pads, Value fill) const {
  Builder& b = x.builder();
  const int64_t rank = x.rank();
  if (!fill) fill = b.constant(Tensor::zeros(x.dtype(), {}));
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Value before = cast(take(pads, 0, axis), DType::kInt64);
    const Value after = cast(take(pads, 0, rank + axis), DType::kInt64);
    if (before.scalar() == 0.0 && after.scalar() == 0.0) continue;
    const Value size = size_value(b, x.dim(axis));
    const Value index = b.add(Range{}, -before, size + after, b.scalar(1, DType::kInt64));
    if (mode == Mode::kConstant) {
      // The fill is gathered too, since the axis may be empty.
      Dims margin = x.shape();
      margin[axis] = 1;
      const Value source = select(greater_equal(index, 0) & less(index, size), index, size);
      x = gather_in_range(concat({x, expand(fill, margin)}, axis), source, axis);
      continue;
    }
    // Cropping comes first, so that the border is that of what is kept.
    const Value first = maximum(-before, 0);
    const Value kept = size - first + minimum(after, 0);
    x = gather_in_range(x, first + padded_source(index - first, kept, mode), axis);
  }
  return x;
}

Value padded_source(Value index, Value size, Pad::Mode mode) {
  if (mode == Pad::Mode::kWrap) return mod(index, size);
  if (mode == Pad::Mode::kReflect) {
    const Value period = maximum(2 * size - 2, 1);
    return minimum(mod(index, period), mod(-index, period));
  }
  if (mode == Pad::Mode::kSymmetric)
    return minimum(mod(index, 2 * size), mod(-1 - index, 2 * size));
  return minimum(maximum(index, 0), size - 1);
}

Value reshape(Value x, const Dims& shape) {
  if (x.type().is_ranked() && x.shape() == shape) return x;
  // One free size need not be computed: it is whatever is left.
  Dims plain = shape;
  for (Dim& size : plain) size = size.is_static() ? size : -1;
  const bool inferable =
      std::count(plain.begin(), plain.end(), Dim(-1)) <= 1 && !contains(plain, 0);
  return x.builder().add(Reshape{}, x, sizes(x.builder(), inferable ? plain : shape));
}

Value squeeze(Value x, const Ints& axes) {
  return axes.empty() ? x : x.builder().add(Squeeze{sorted(resolve_axes(axes, x.rank()))}, x);
}

Value unsqueeze(Value x, const Ints& axes) {
  if (axes.empty()) return x;
  return x.builder().add(Unsqueeze{sorted(resolve_axes(axes, x.rank() + std::ssize(axes)))}, x);
}

Value transpose(Value x, const Ints& perm) {
  const Ints resolved = resolve_axes(perm, x.rank());
  if (resolved == Ints{1, 0} && x.rank() == 2 && x.constant() != nullptr)
    return x.builder().constant(x.constant()->transposed());
  return resolved == iota(0, x.rank()) ? x : x.builder().add(Transpose{resolved}, x);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  from = resolve_axis(from, x.rank());
  Ints perm = other_axes({from}, x.rank());
  perm.insert(perm.begin() + resolve_axis(to, x.rank()), from);
  return transpose(x, perm);
}

Value swap_axes(Value x, int64_t a, int64_t b) {
  Ints perm = iota(0, x.rank());
  std::swap(perm[resolve_axis(a, x.rank())], perm[resolve_axis(b, x.rank())]);
  return transpose(x, perm);
}

Value expand(Value x, const Dims& shape) {
  if (broadcast(x.shape(), shape) == x.shape()) return x;
  return x.builder().add(Expand{}, x, sizes(x.builder(), shape));
}

Value tile(Value x, const Dims& repeats) {
  return all_equal(repeats, 1) ? x : x.builder().add(Tile{}, x, sizes(x.builder(), repeats));
}

Value slice(Value x, int64_t axis, const Dim& start, const Dim& end, int64_t step) {
  Builder& b = x.builder();
  const bool to_the_end = end == x.dim(axis) && step > 0;
  if (start == 0 && to_the_end && step == 1) return x;
  if (const Value part = step == 1 ? part_of_list(x, start, end) : Value()) return part;
  const Slice op{{resolve_axis(axis, x.rank())}, {step}};
  return b.add(op, x, sizes(b, {start}), sizes(b, {to_the_end ? kMaxInt : end}));
}

Value reverse(Value x, const Ints& axes) {
  if (axes.empty()) return x;
  Builder& b = x.builder();
  const Ints backward(axes.size(), -1);
  return b.add(Slice{resolve_axes(axes, x.rank()), backward}, x, b.ints(backward),
               b.ints(Ints(axes.size(), kMinInt)));
}

Value pad(Value x, const Dims& before, const Dims& after, Pad::Mode mode, Value fill) {
  const Dims amounts = chain(before, after);
  if (all_equal(amounts, 0)) return x;
  return x.builder().add(Pad{mode}, x, sizes(x.builder(), amounts), fill);
}

Value pad_axis(Value x, int64_t axis, const Dim& before, const Dim& after, Value fill) {
  Dims leading(x.rank());
  Dims trailing(x.rank());
  leading[resolve_axis(axis, x.rank())] = before;
  trailing[resolve_axis(axis, x.rank())] = after;
  return pad(x, leading, trailing, Pad::Mode::kConstant, fill);
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  if (parts.size() == 1) return parts[0];
  return parts[0].builder().add_node(Concat{resolve_axis(axis, parts[0].rank())}, parts).front();
}

Value stack(const Values& parts, int64_t axis) {
  Values raised;
  for (const Value part : parts) raised.push_back(unsqueeze(part, {axis}));
  return concat(raised, axis);
}

Values split(Value x, int64_t axis, const Dims& lengths) {
  axis = resolve_axis(axis, x.rank());
  if (is_static(lengths)) return x.builder().add_node(Split{axis, to_ints(lengths)}, {x});
  Values parts;
  Dim start = 0;
  for (const Dim& length : lengths) {
    parts.push_back(slice(x, axis, start, start + length));
    start = start + length;
  }
  return parts;
}

Values split_evenly(Value x, int64_t axis, int64_t count) {
  require(0 < count && count <= (1 << 16), "cannot split into {} parts", count);
  return split(x, axis, Dims(count, floor_div(x.dim(axis), count)));
}

Value take(Value x, int64_t axis, int64_t index) {
  return squeeze(slice(x, axis, index, index == -1 ? x.dim(axis) : index + 1), {axis});
}

Value merge_axes(Value x, int64_t first, int64_t last) {
  const Dim merged = product(sublist(x.shape(), first, last));
  return reshape(x, chain(sublist(x.shape(), 0, first), {merged}, sublist(x.shape(), last)));
}

Value split_axis(Value x, int64_t axis, const Dims& lengths) {
  axis = resolve_axis(axis, x.rank());
  return reshape(x, chain(sublist(x.shape(), 0, axis), lengths, sublist(x.shape(), axis + 1)));
}

Value flatten_2d(Value x, int64_t axis) {
  return reshape(x, {product(sublist(x.shape(), 0, axis)), product(sublist(x.shape(), axis))});
}

Value with_rank(Value x, int64_t rank) { return unsqueeze(x, iota(0, rank - x.rank())); }

Value along(Value vector, int64_t axis, int64_t rank) {
  if (!vector) return {};
  return unsqueeze(flatten(vector), other_axes({resolve_axis(axis, rank)}, rank));
}

Value repeat_each(Value x, int64_t axis, const Dim& count) {
  if (count == 1) return x;
  axis = resolve_axis(axis, x.rank());
  Dims repeats(x.rank() + 1, 1);
  repeats[axis + 1] = count;
  return merge_axes(tile(unsqueeze(x, {axis + 1}), repeats), axis, axis + 2);
}

Value full(Builder& b, const Dims& shape, double value, DType dtype) {
  return expand(b.scalar(value, dtype), shape);
}

}  // namespace pippin
