// Layers that make tensors or rearrange their elements.
#include "ops/shape.h"

#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/layer.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"

namespace pippin::coreml::nn {
namespace {

Ints required_list(const LayerView& l, int field) {
  require(!l.integers(field).empty(), "its list of sizes or axes is empty");
  return l.integers(field);
}

Value read_load_constant(const LayerView& l) {
  const Shape shape = l.integers(pb::load_constant::kShape);
  require(shape.size() == 3, "expects a shape of rank 3, got {}", shape);
  return with_rank(l.weights(pb::load_constant::kData, shape), 5);
}

Value read_load_constant_nd(const LayerView& l) {
  return l.weights(pb::load_constant_nd::kData, required_list(l, pb::load_constant_nd::kShape));
}

/// The three forms number their value alike.
Value filled(const LayerView& l, Value shape) {
  return fill(shape, l.b.scalar(l.float32(pb::fill_static::kValue), kBlobType));
}

Value read_fill_like(const LayerView& l) { return filled(l, shape_of(l.blobs[0])); }
Value read_fill_static(const LayerView& l) {
  return filled(l, l.b.ints(required_list(l, pb::fill_static::kTargetShape)));
}
Value read_fill_dynamic(const LayerView& l) { return filled(l, l.indices(0)); }

Value read_range_static(const LayerView& l) {
  const auto bound = [&](int field) { return l.b.scalar(l.float32(field), kBlobType); };
  return l.b.add(Range{}, bound(pb::range_static::kStartValue), bound(pb::range_static::kEndValue),
                 bound(pb::range_static::kStepSizeValue));
}

Value read_range_dynamic(const LayerView& l) {
  const Value start = l.scalar_input(1, l.float32(pb::range_dynamic::kStartValue));
  const Value step = l.scalar_input(2, l.float32(pb::range_dynamic::kStepSizeValue));
  return l.b.add(Range{}, start, l.scalar_input(0, 0), step);
}

Value read_get_shape(const LayerView& l) { return shape_of(l.blobs[0]); }
Value read_copy(const LayerView& l) { return l.blobs[0]; }

Value read_flatten(const LayerView& l) {
  const Value x = l.ranked_input(3);
  const Value ordered =
      l.choice(l.integer(pb::flatten::kMode), {false, true}) ? move_axis(x, -3, -1) : x;
  return unsqueeze(merge_axes(ordered, x.rank() - 3, x.rank()), {-2, -1});
}

Value read_reshape(const LayerView& l) {
  const Value x = l.input_5d();
  Dims target = to_dims(l.integers(pb::reshape::kTargetShape));
  require(target.size() == 3 || target.size() == 4, "expects a shape of rank 3 or 4, got {}",
          target);
  if (target.size() == 3) target.insert(target.begin(), x.dim(0));
  refuse_unless(x.dim(1) == 1 || target[0] == x.dim(0),
                "changing the sequence length of a batch is not supported");
  target.insert(target.begin() + 1, x.dim(1));
  if (l.integer(pb::reshape::kMode) == pb::reshape::kChannelFirst) return reshape(x, target);
  return move_axis(reshape(move_axis(x, 2, 4), pick(target, {0, 1, 3, 4, 2})), 4, 2);
}

Value read_permute(const LayerView& l) {
  Ints perm = pick(Ints{0, 2, 3, 4}, l.list_or(pb::permute::kAxis, {0, 1, 2, 3}));
  perm.insert(perm.begin() + 1, 1);
  return transpose(l.input_5d(), perm);
}

Value read_concat(const LayerView& l) {
  if (!l.boolean(pb::concat::kSequenceConcat)) return concat(l.inputs(), -3);
  Values parts;
  for (size_t i = 0; l.has_input(i); ++i) parts.push_back(l.input_5d(i));
  return concat(parts, 0);
}

Values read_split(const LayerView& l) {
  return split_evenly(l.ranked_input(3), -3, l.output_count);
}

Value read_sequence_repeat(const LayerView& l) {
  return tile(l.input_5d(),
              {std::max<int64_t>(l.integer(pb::sequence_repeat::kNRepetitions), 1), 1, 1, 1, 1});
}

Value read_slice(const LayerView& l) {
  namespace f = pb::slice;
  const int64_t axis = l.choice<int64_t>(l.integer(f::kAxis), {-3, -2, -1});
  require(l.integer(f::kStride) > 0, "the stride must be positive");
  return slice(l.ranked_input(-axis), axis, l.integer(f::kStartIndex), l.integer(f::kEndIndex),
               l.integer(f::kStride));
}

Value reshaped(const LayerView& l, Value shape) { return l.b.add(Reshape{}, l.blobs[0], shape); }

Value read_reshape_static(const LayerView& l) {
  return reshaped(l, l.b.ints(required_list(l, pb::reshape_static::kTargetShape)));
}
Value read_reshape_like(const LayerView& l) { return reshaped(l, shape_of(l.blobs[1])); }
Value read_reshape_dynamic(const LayerView& l) { return reshaped(l, l.indices(1)); }

Value read_rank_preserving_reshape(const LayerView& l) {
  const Value x = l.blobs[0];
  Dims target = to_dims(l.integers(pb::rank_preserving_reshape::kTargetShape));
  require(std::ssize(target) == x.rank(), "the shape {} does not have the rank of {}", target,
          x.type());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (target[axis] == 0) target[axis] = x.dim(axis);
  }
  return reshaped(l, sizes(l.b, target));
}

Value read_flatten_to_2d(const LayerView& l) {
  const int64_t axis = l.integer(pb::flatten_to_2d::kAxis);
  return flatten_2d(l.blobs[0], axis < 0 ? axis + l.blobs[0].rank() : axis);
}

Value read_expand_dims(const LayerView& l) {
  return unsqueeze(l.blobs[0], required_list(l, pb::expand_dims::kAxes));
}

Value read_squeeze(const LayerView& l) {
  if (l.boolean(pb::squeeze::kSqueezeAll)) return squeeze_all(l.blobs[0]);
  return squeeze(l.blobs[0], required_list(l, pb::squeeze::kAxes));
}

Value read_transpose(const LayerView& l) {
  return transpose(l.blobs[0], l.integers(pb::transpose::kAxes));
}

Value broadcast_to(const LayerView& l, Value shape) { return l.b.add(Expand{}, l.blobs[0], shape); }

Value read_broadcast_to_static(const LayerView& l) {
  return broadcast_to(l, l.b.ints(required_list(l, pb::broadcast_to_static::kTargetShape)));
}
Value read_broadcast_to_like(const LayerView& l) { return broadcast_to(l, shape_of(l.blobs[1])); }
Value read_broadcast_to_dynamic(const LayerView& l) { return broadcast_to(l, l.indices(1)); }

Value read_tile(const LayerView& l) {
  const Value given = l.has_input(1) ? l.indices(1) : l.b.ints(required_list(l, pb::tile::kReps));
  const Value repeats =
      pad_axis(given, 0, l.blobs[0].rank() - given.dim(0), 0, l.b.scalar(1, DType::kInt64));
  return l.b.add(Tile{}, l.blobs[0], repeats);
}

Value read_concat_nd(const LayerView& l) {
  if (!l.boolean(pb::concat_nd::kInterleave))
    return concat(l.inputs(), l.integer(pb::concat_nd::kAxis));
  l.context.need(kIos14, "interleaving");
  return interleave(l.inputs(), l.integer(pb::concat_nd::kAxis));
}

Value read_stack(const LayerView& l) { return stack(l.inputs(), l.integer(pb::stack::kAxis)); }

Values read_split_nd(const LayerView& l) {
  const int64_t axis = l.integer(pb::split_nd::kAxis);
  Dims lengths = to_dims(l.integers(pb::split_nd::kSplitSizes));
  if (lengths.empty()) {  // The first parts take what does not divide.
    const int64_t count = l.output_count;
    for (int64_t i = 0; i < count; ++i)
      lengths.push_back(ceil_div(l.blobs[0].dim(axis) - i, count));
  }
  return split(l.blobs[0], axis, lengths);
}

Value read_reverse(const LayerView& l) {
  const Ints flags = l.list_or(pb::reverse::kReverseDim, Ints(l.blobs[0].rank(), 1));
  Ints axes = iota(0, std::ssize(flags));
  std::erase_if(axes, [&](int64_t axis) { return flags[axis] == 0; });
  return reverse(l.blobs[0], axes);
}

Value read_slice_static(const LayerView& l) {
  namespace f = pb::slice_static;
  return strided_slice(
      l.blobs[0], {l.b.ints(l.integers(f::kBeginIds)), l.b.ints(l.integers(f::kEndIds)),
                   l.integers(f::kStrides), l.integers(f::kBeginMasks), l.integers(f::kEndMasks),
                   l.integers(f::kSqueezeMasks)});
}

Value read_slice_dynamic(const LayerView& l) {
  namespace f = pb::slice_dynamic;
  const auto list = [&](size_t input, int field) {
    Ints given =
        l.has_input(input) ? l.indices(input).ints("the strides and masks") : l.integers(field);
    // coremltools fills the lists up to the highest rank.
    given.resize(std::min<size_t>(given.size(), l.blobs[0].rank()));
    return given;
  };
  const StridedSlice how{
      l.indices(1),          l.has_input(2) ? l.indices(2) : l.b.ints(list(2, f::kEndIds)),
      list(3, f::kStrides),  list(4, f::kBeginMasks),
      list(5, f::kEndMasks), list(6, f::kSqueezeMasks)};
  if (!all_equal(how.squeeze_mask, 0)) l.context.need(kIos14, "a squeeze mask");
  return strided_slice(l.blobs[0], how);
}

Value read_slice_by_size(const LayerView& l) {
  const Value positions =
      reshape(l.indices(1), {1}) + arange(l.b, l.integer(pb::slice_by_size::kSize));
  return gather(l.blobs[0], positions, l.integer(pb::slice_by_size::kAxis));
}

Value read_constant_pad(const LayerView& l) {
  namespace f = pb::constant_padding;
  const Value x = l.input();
  const Value given = l.has_input(1) ? l.indices(1) : l.b.ints(l.integers(f::kPadAmounts));
  Value amounts = transpose(reshape(given, {x.rank(), 2}), {1, 0});
  if (l.boolean(f::kPadToGivenOutputSizeMode)) amounts = relu(amounts - shape_of(x));
  return l.b.add(Pad{}, x, flatten(amounts), l.b.scalar(l.float32(f::kValue), kBlobType));
}

Value read_sliding_windows(const LayerView& l) {
  namespace f = pb::sliding_windows;
  return sliding_windows(l.blobs[0], l.integer(f::kAxis), l.integer(f::kWindowSize),
                         l.integer(f::kStep));
}

}  // namespace

Importers shape_importers() {
  constexpr size_t kAny = Importer::kAny;
  return {
      {"broadcastToDynamic", 2, 2, read_broadcast_to_dynamic},
      {"broadcastToLike", 2, 2, read_broadcast_to_like},
      {"broadcastToStatic", 1, 1, read_broadcast_to_static},
      {"concat", 2, kAny, read_concat},
      {"concatND", 2, kAny, read_concat_nd},
      {"constantPad", 1, 2, read_constant_pad},
      {"copy", 1, 1, read_copy},
      {"expandDims", 1, 1, read_expand_dims},
      {"fillDynamic", 1, 1, read_fill_dynamic},
      {"fillLike", 1, 1, read_fill_like},
      {"fillStatic", 0, 0, read_fill_static},
      {"flatten", 1, 1, read_flatten},
      {"flattenTo2D", 1, 1, read_flatten_to_2d},
      {"getShape", 1, 1, read_get_shape},
      {"loadConstant", 0, 0, read_load_constant},
      {"loadConstantND", 0, 0, read_load_constant_nd},
      {"permute", 1, 1, read_permute},
      {"rangeDynamic", 1, 3, read_range_dynamic},
      {"rangeStatic", 0, 0, read_range_static},
      {"rankPreservingReshape", 1, 1, read_rank_preserving_reshape},
      {"reshape", 1, 1, read_reshape},
      {"reshapeDynamic", 2, 2, read_reshape_dynamic},
      {"reshapeLike", 2, 2, read_reshape_like},
      {"reshapeStatic", 1, 1, read_reshape_static},
      {"reverse", 1, 1, read_reverse},
      {"sequenceRepeat", 1, 1, read_sequence_repeat},
      {"slice", 1, 1, read_slice},
      {"sliceBySize", 2, 2, read_slice_by_size},
      {"sliceDynamic", 2, 7, read_slice_dynamic},
      {"sliceStatic", 1, 1, read_slice_static},
      {"slidingWindows", 1, 1, read_sliding_windows},
      {"split", 1, 1, read_split},
      {"splitND", 1, 1, read_split_nd},
      {"squeeze", 1, 1, read_squeeze},
      {"stack", 2, kAny, read_stack},
      {"tile", 1, 2, read_tile},
      {"transpose", 1, 1, read_transpose},
  };
}

}  // namespace pippin::coreml::nn
