// Ops that make, move or pick elements.
#include "ops/shape.h"

#include "base/lists.h"
#include "formats/coreai/read/operation.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/sizes.h"
#include "ops/transformer.h"

namespace pippin::coreai {
namespace {

Value constant(const OpView& op) {
  const uint64_t attribute = Cursor(op.stored().properties).varint();
  return op.builder().constant(op.code().constant(attribute, op.result_type()));
}

Value broadcast_in_dims(const OpView& op) {
  const Value x = op.input(0);
  const Ints axes = resolve_axes(op.ints(2, "axes"), x.rank());
  Values shape(x.rank(), op.builder().ints({1}));
  for (int64_t i = 0; i < std::ssize(axes); ++i) shape[axes[i]] = slice(op.whole(1), 0, i, i + 1);
  return axes.empty() ? x : op.builder().add(Expand{}, x, concat(shape, 0));
}

Value broadcast_shapes(const OpView& op) {
  const int64_t rank = std::max(op.input(0).dim(0).value(), op.input(1).dim(0).value());
  require(rank <= Type::kMaxRank, "a shape has {} sizes", rank);
  const auto full_length = [&](Value sizes) {
    return concat({op.builder().ints(Ints(rank - sizes.dim(0).value(), 1)), sizes}, 0);
  };
  const Value first = full_length(op.whole(0));
  return cast(select(equal(first, 1), full_length(op.whole(1)), first), DType::kUInt32);
}

Value join(const OpView& op) {
  Values parts{op.input(1)};
  for (size_t i = 2; i < op.inputs().size(); ++i) parts.push_back(op.input(i));
  return concat(parts, op.number(0, "axis"));
}

Values split_up(const OpView& op) {
  const Value x = op.input(0);
  const int64_t axis = op.axis(2, x.rank());
  Dims lengths = to_dims(op.ints(1, "sizes"));
  if (op.input(1).rank() == 0) {  // The last part has what is left.
    const Dim each = lengths.front();
    lengths.assign(op.stored().results.size() - 1, each);
    lengths.push_back(x.dim(axis) - each * std::ssize(lengths));
  }
  return split(x, axis, lengths);
}

/// Without the axes that are taken whole.
Value cut(const OpView& op) {
  const Value x = op.input(0);
  const Ints steps = op.ints(3, "steps");
  const Contents starts = op.whole(1).contents();
  const Contents ends = op.whole(2).contents();
  require(
      std::ssize(steps) == x.rank() && starts.size() == steps.size() && ends.size() == steps.size(),
      "expects bounds and steps for each axis of {}", x.type());
  Ints axes = iota(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) {
    return steps[axis] == 1 && starts[axis] == Dim(0) &&
           ends[axis].value_or(-1).lowest() >= x.dim(axis).highest();
  });
  if (axes.empty()) return x;
  return op.builder().add(Slice{axes, pick(steps, axes)}, x, gather(op.whole(1), axes, 0),
                          gather(op.whole(2), axes, 0));
}

Value slice_update(const OpView& op) {
  refuse_unless(all_equal(op.ints(3, "steps"), 1), "steps other than 1 are not supported");
  const Value x = op.input(0);
  const Value shape = shape_of(x);
  const Value starts = minimum(maximum(wrap_negative(op.whole(1), shape), 0), shape);
  return op.builder().add(SliceUpdate{}, x, op.input(4), starts, starts + shape_of(op.input(4)));
}

Value padded(const OpView& op) {
  constexpr std::array kModes{Pad::Mode::kWrap, Pad::Mode::kConstant, Pad::Mode::kReflect,
                              Pad::Mode::kEdge, Pad::Mode::kSymmetric};
  const Pad::Mode mode =
      kModes[static_cast<size_t>(op.mode(AttributeCode::kPadMode, PadMode::kSymmetric))];
  const Value amounts = flatten(swap_axes(reshape(op.whole(1), {op.input(0).rank(), 2}), 0, 1));
  return op.builder().add(Pad{mode}, op.input(0), amounts,
                          mode == Pad::Mode::kConstant ? reshape(op.input(2), {}) : Value());
}

Value gather_nd(const OpView& op) {
  const Value indices = op.input(1).dtype() == DType::kInt32 ? op.input(1) : op.whole(1);
  if (indices.dim(-1) == 1) return gather(op.input(0), squeeze(indices, {-1}), 0);
  return op.builder().add(GatherNd{}, op.input(0), indices);
}

Value scatter_nd(const OpView& op) {
  const std::vector<StoredRegion>& regions = op.stored().regions;
  refuse_unless(regions.size() == 1 && regions[0].arguments.size() == 2 &&
                    regions[0].ops.size() == 1 &&
                    regions[0].ops[0].operands == ValueIds{regions[0].arguments[1]},
                "only a region that yields the update is supported");
  return op.builder().add(ScatterNd{}, op.input(0), op.whole(1), op.input(2));
}

Value scatter_along_axis(const OpView& op) {
  using enum ScatterMode;
  constexpr std::array kModes{kReplace, kAdd, kAdd, kMul, kMul, kMax, kMin};
  const UpdateMode mode = op.mode(AttributeCode::kScatterMode, UpdateMode::kMin);
  refuse_unless(mode != UpdateMode::kDiv, "a scatter that divides is not supported");
  const ScatterElements put{op.axis(3, op.input(0).rank()), kModes[static_cast<size_t>(mode)]};
  return op.builder().add(put, op.input(0), op.whole(1),
                          mode == UpdateMode::kSub ? -op.input(2) : op.input(2));
}

template <class Op>
Import with_sizes() {
  return giving([](const OpView& op) { return op.builder().add(Op{}, op.input(0), op.whole(1)); });
}

Import with_axes(Value (*rearrange)(Value, const Ints&)) {
  return giving(
      [rearrange](const OpView& op) { return rearrange(op.input(0), op.ints(1, "axes")); });
}

}  // namespace

void add_shape_importers(Importers& table) {
  table["constant"] = giving(constant);
  table["reshape"] = with_sizes<Reshape>();
  table["broadcast_to"] = with_sizes<Expand>();
  table["tile"] = with_sizes<Tile>();
  table["transpose"] = with_axes(transpose);
  table["expand_dims"] = with_axes(unsqueeze);
  table["shrink_dims"] = with_axes(squeeze);
  table["reverse"] = with_axes(reverse);
  table["broadcast_in_dims"] = giving(broadcast_in_dims);
  table["broadcast_shapes"] = giving(broadcast_shapes);
  table["get_shape"] =
      giving([](const OpView& op) { return cast(shape_of(op.input(0)), DType::kUInt32); });
  table["concat"] = giving(join);
  table["split"] = split_up;
  table["slice"] = giving(cut);
  table["slice_update"] = giving(slice_update);
  table["pad"] = giving(padded);
  table["range"] = giving([](const OpView& op) {
    return op.builder().add(Range{}, op.input(0), op.input(1), op.input(2));
  });
  table["gather_nd"] = giving(gather_nd);
  table["gather_along_axis"] = giving([](const OpView& op) {
    return gather_elements(op.input(0), op.whole(1), op.number(2, "axis"));
  });
  table["scatter_nd"] = giving(scatter_nd);
  table["scatter_along_axis"] = giving(scatter_along_axis);
}

}  // namespace pippin::coreai
