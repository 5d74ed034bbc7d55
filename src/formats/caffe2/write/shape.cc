// Rearranging, indexing and making tensors.
#include "ops/shape.h"

#include "formats/caffe2/write/spellers.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/random.h"
#include "ops/remedies.h"
#include "ops/retype.h"
#include "ops/sizes.h"

namespace pippin::caffe2 {
namespace {

// A 0 copies the input's size, but not where the input is empty, and only then can a size be 0.
Spelled spell(Spelling& s, const Reshape& /*op*/, const Node& n) {
  const Value x = n.input(0);
  if (n.output().rank() == 0) return s.call("Squeeze", {x}, {{"dims", iota(0, x.rank())}});
  if (n.input(1).constant() != nullptr) return reshaped(s, x, n.input(1).ints("a shape"));
  return s.call_for(2, "Reshape", {x, as_int64(s, n.input(1))}).front();
}

Spelled spell(Spelling& s, const Squeeze& op, const Node& n) {
  return s.call("Squeeze", {n.input(0)}, {{"dims", op.axes}});
}

Spelled spell(Spelling& s, const Unsqueeze& op, const Node& n) {
  return s.call("ExpandDims", {n.input(0)}, {{"dims", op.axes}});
}

Spelled spell(Spelling& s, const Transpose& op, const Node& n) {
  return s.call("Transpose", {n.input(0)}, {{"axes", op.perm}});
}

Spelled spell(Spelling& s, const Concat& op, const Node& n) {
  return s.call_for(2, "Concat", operands_of(n), {{"axis", op.axis}}).front();
}

Spelled spell(Spelling& s, const Split& op, const Node& n) {
  return s.call_for(op.sizes.size(), "Split", {n.input(0)},
                    {{"axis", op.axis}, {"split", op.sizes}});
}

Values slice_by_gathering(const Node& n) {
  const Slice& op = *n.as<Slice>();
  Builder& b = n.builder();
  Value x = n.input(0);
  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    const int64_t lowest = op.steps[i] > 0 ? 0 : -1;
    const Value size = size_value(b, x.dim(op.axes[i]));
    const auto position = [&](Value bounds) {
      const Value bound = wrap_negative(cast(take(bounds, 0, i), DType::kInt64), size);
      return minimum(maximum(bound, lowest), size + lowest);
    };
    const Value step = b.constant(Tensor::of<int64_t>({}, {op.steps[i]}));
    x = gather_in_range(x, b.add(Range{}, position(n.input(1)), position(n.input(2)), step),
                        op.axes[i]);
  }
  return {x};
}

/// A position as Slice takes it, where -1 is the end. Nothing if it is at no fixed distance from
/// either end.
std::optional<int64_t> as_bound(const Dim& position, const Dim& size) {
  if (position.is_static()) return position.value();
  return (position - size).is_static() ? std::optional((position - size).value() - 1)
                                       : std::nullopt;
}

// Slice cuts one axis at a time, and clamps nothing.
Spelled spell(Spelling& s, const Slice& op, const Node& n) {
  const Objection beyond{"Slice takes fixed bounds, and no steps", slice_by_gathering};
  const Value x = n.input(0);
  if (!all_equal(op.steps, 1) || n.input(1).constant() == nullptr ||
      n.input(2).constant() == nullptr)
    return beyond;
  Term cut = x;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    const Dim& size = x.dim(op.axes[i]);
    const auto span =
        Slice::span(n.input(1).ints("starts")[i], n.input(2).ints("ends")[i], 1, size);
    const std::optional<int64_t> first = span ? as_bound(span->first, size) : std::nullopt;
    const std::optional<int64_t> last =
        span ? as_bound(span->first + span->count, size) : std::nullopt;
    if (!first || !last) return beyond;
    Ints starts(x.rank(), 0);
    Ints ends(x.rank(), -1);
    starts[op.axes[i]] = *first;
    ends[op.axes[i]] = *last;
    cut = s.call("Slice", {cut}, {{"starts", starts}, {"ends", ends}});
  }
  return cut;
}

Values expand_by_gathering(const Node& n) {
  Builder& b = n.builder();
  const int64_t rank = n.output().rank();
  const Value asked = concat(
      {b.ints(Ints(rank - n.input(1).dim(0).value(), 1)), cast(n.input(1), DType::kInt64)}, 0);
  Value x = with_rank(n.input(0), rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (x.dim(axis) == n.output().dim(axis)) continue;
    const Value size = size_value(b, x.dim(axis));
    const Value count = select(equal(size, 1), take(asked, 0, axis), size);
    const Value positions =
        b.add(Range{}, b.scalar(0, DType::kInt64), count, b.scalar(1, DType::kInt64));
    x = gather_in_range(x, positions * cast(not_equal(size, 1), DType::kInt64), axis);
  }
  return {x};
}

Spelled spell(Spelling& s, const Expand& /*op*/, const Node& n) {
  const Dims asked = held_sizes(n.input(1));
  if (std::any_of(asked.begin(), asked.end(), [](const Dim& size) { return size.lowest() <= 0; })) {
    return Objection{"Expand takes a size of 0 for 1", expand_by_gathering};
  }
  return s.call("Expand", {n.input(0), as_int64(s, n.input(1))});
}

Values tile_by_gathering(const Node& n) {
  Builder& b = n.builder();
  Value x = n.input(0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value repeats = cast(take(n.input(1), 0, axis), DType::kInt64);
    if (repeats.scalar() == 1.0) continue;
    const Value size = size_value(b, x.dim(axis));
    const Value positions =
        b.add(Range{}, b.scalar(0, DType::kInt64), size * repeats, b.scalar(1, DType::kInt64));
    x = gather_in_range(x, positions - positions / size * size, axis);
  }
  return {x};
}

Spelled spell(Spelling& s, const Tile& /*op*/, const Node& n) {
  if (n.input(1).constant() == nullptr)
    return Objection{"Tile takes fixed counts", tile_by_gathering};
  const Ints repeats = n.input(1).ints("repeats");
  Term tiled = n.input(0);
  for (int64_t axis = 0; axis < std::ssize(repeats); ++axis) {
    if (repeats[axis] != 1)
      tiled = s.call("Tile", {tiled}, {{"tiles", repeats[axis]}, {"axis", axis}});
  }
  return tiled;
}

Spelled spell(Spelling& s, const Pad& op, const Node& n) {
  const Objection beyond{"PadImage adds fixed, narrow borders to a picture of floats"};
  const Value x = n.input(0);
  const Value fill = n.input(2);
  if (x.rank() != 4 || !is_float(x.dtype()) || n.input(1).constant() == nullptr ||
      (fill && !fill.scalar()))
    return beyond;
  if (op.mode == Pad::Mode::kSymmetric || op.mode == Pad::Mode::kWrap) return beyond;
  const Ints amounts = n.input(1).ints("pads");
  const Ints borders = pick(amounts, {2, 3, 6, 7});
  if (!all_equal(pick(amounts, {0, 1, 4, 5}), 0) || sorted(borders).front() < 0) return beyond;
  for (int64_t i = 0; i < 4 && op.mode == Pad::Mode::kReflect; ++i) {
    if (borders[i] >= x.dim(2 + i % 2).lowest()) return beyond;
  }
  return s.call(
      "PadImage", {x},
      {{"pads", borders}, {"mode", enum_name(op.mode)}, {"value", fill.scalar().value_or(0)}});
}

Term as_index(Spelling& s, Value indices) {
  return indices.dtype() == DType::kInt32 ? indices : as_int64(s, indices);
}

Spelled spell(Spelling& s, const Gather& op, const Node& n) {
  if (op.batch_dims > 0) return Objection{"Gather has no batch axes"};
  Attributes attributes;
  if (op.axis != 0) attributes.push_back({"axis", op.axis});
  if (op.axis != 0 && may_wrap(n)) attributes.push_back({"wrap_indices", 1});
  return s.call("Gather", {n.input(0), as_index(s, n.input(1))}, attributes);
}

Spelled spell(Spelling& s, const ScatterNd& op, const Node& n) {
  if (op.mode != ScatterMode::kReplace) return Objection{"ScatterAssign only replaces"};
  const Value indices = n.input(1);
  if (may_wrap(n) || indices.rank() != 2 || indices.dim(1) != 1)
    return Objection{"ScatterAssign takes whole rows", scatter_of_rows};
  return s.call(
      "ScatterAssign",
      {n.input(0), s.call("Squeeze", {as_index(s, indices)}, {{"dims", Ints{1}}}), n.input(2)});
}

Spelled spell(Spelling& s, const TopK& op, const Node& n) {
  if (n.input(1).constant() == nullptr)
    return Objection{"TopK takes a fixed count", sort_then_slice};
  if (Legality verdict = check_dtype("TopK", n.input(0).dtype(), {DType::kFloat32}))
    return *verdict;
  const auto oriented = [&](const Term& x) { return op.largest ? x : s.call("Negative", {x}); };
  const Terms best = s.call_for(2, "TopK", {oriented(n.input(0))},
                                {{"k", n.input(1).ints("k").front()}, {"axis", op.axis}});
  const Term values = oriented(best[0]);
  return Terms{values, converted(s, best[1], DType::kInt64, op.dtype)};
}

Values from_flat_positions(const Node& n) {
  Builder& b = n.builder();
  const Value x = n.input(0);
  if (x.rank() == 0) return {};
  Value rest = b.add(NonZero{}, flatten(cast(x, DType::kBool)));
  Values coordinates;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value stride = size_value(b, product(sublist(x.shape(), axis + 1)));
    coordinates.push_back(rest / stride);
    rest = rest - coordinates.back() * stride;
  }
  return {cast(concat(coordinates, 1), n.output().dtype())};
}

Spelled spell(Spelling& s, const NonZero& op, const Node& n) {
  const Value x = n.input(0);
  if (x.rank() != 1 || x.dtype() != DType::kBool)
    return Objection{"BooleanMask takes a vector of bools", from_flat_positions};
  const Term positions = s.call_for(2, "BooleanMask", {x, x})[1];
  return converted(s, s.call("ExpandDims", {positions}, {{"dims", Ints{1}}}), DType::kInt64,
                   op.dtype);
}

Spelled spell(Spelling& s, const ShapeOf& op, const Node& n) {
  return converted(s, s.call("Shape", {n.input(0)}), DType::kInt64, op.dtype);
}

Values counting_upward(const Node& n) {
  Builder& b = n.builder();
  const Value start = n.input(0);
  const Value step = n.input(2);
  const Value count = -floor_divide(start - n.input(1), step);
  return {start +
          b.add(Range{}, b.scalar(0, step.dtype()), count, b.scalar(1, step.dtype())) * step};
}

Spelled spell(Spelling& s, const Range& /*op*/, const Node& n) {
  const Value step = n.input(2);
  if (is_integer(step.dtype()) && step.scalar() != -1.0 && !is_nonnegative(step)) {
    return Objection{"Range drops the last integer of an uneven count downward", counting_upward};
  }
  return s.call("Range", operands_of(n));
}

Spelled spell(Spelling& s, const Random& op, const Node& n) {
  const bool normal = op.kind == Random::Kind::kNormal;
  const Term drawn = s.call(
      normal ? "GaussianFill" : "UniformFill", {as_int64(s, n.input(0))},
      {{"input_as_shape", 1}, {normal ? "mean" : "min", op.a}, {normal ? "std" : "max", op.b}});
  return converted(s, drawn, DType::kFloat32, op.dtype);
}

Spelled spell(Spelling& /*s*/, const Assume& op, const Node& /*n*/) {
  return Objection{op.message, failing_by_index};
}

}  // namespace

Spellers shape_spellers() {
  return {speller<Reshape, spell>(),   speller<Squeeze, spell>(), speller<Unsqueeze, spell>(),
          speller<Transpose, spell>(), speller<Concat, spell>(),  speller<Split, spell>(),
          speller<Slice, spell>(),     speller<Expand, spell>(),  speller<Tile, spell>(),
          speller<Pad, spell>(),       speller<Gather, spell>(),  speller<ScatterNd, spell>(),
          speller<TopK, spell>(),      speller<NonZero, spell>(), speller<ShapeOf, spell>(),
          speller<Range, spell>(),     speller<Random, spell>(),  speller<Assume, spell>()};
}

}  // namespace pippin::caffe2
