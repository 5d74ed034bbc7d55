// Rearranging, indexing and filling tensors.
#include "ops/shape.h"

#include "formats/caffe2/read/operator.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::caffe2 {
namespace {

/// A 0 copies the input's size, unless the input is empty. The second result is the old shape.
Values reshaped(Operator& op) {
  Builder& b = op.builder();
  const Value x = op[0];
  const Value asked = op.optional(1) ? cast(op[1], DType::kInt64) : b.ints(op.ints("shape"));
  const Contents known = asked.contents();
  Values lengths;
  for (int64_t i = 0; i < std::ssize(known); ++i) {
    const Value length = slice(asked, 0, i, i + 1);
    // A size that was read from a shape is 0 only where the tensor is empty.
    const bool may_copy = i < x.rank() && (!known[i] || known[i] == Dim(0));
    const auto copies = [&] { return equal(length, 0) & not_equal(sizes(b, {x.size()}), 0); };
    lengths.push_back(may_copy ? select(copies(), sizes(b, {x.dim(i)}), length) : length);
  }
  return {b.add(Reshape{}, x, lengths.empty() ? asked : concat(lengths, 0)), shape_of(x)};
}

Value flattened(Operator& op) {
  const int64_t axis = op.integer("axis", 1);
  return flatten_2d(op[0], axis < 0 ? axis + op[0].rank() : axis);
}

Value as_vector(Operator& op) { return flatten(op[0]); }

Value resize_like(Operator& op) { return reshape(op[0], op[1].shape()); }

Value squeezed(Operator& op) { return squeeze(op[0], op.ints("dims")); }

Value expand_dims(Operator& op) { return unsqueeze(op[0], op.ints("dims")); }

Value transposed(Operator& op) {
  Ints axes = op.ints("axes");
  if (!axes.empty()) return transpose(op[0], axes);
  axes = iota(0, op[0].rank());
  return transpose(op[0], {axes.rbegin(), axes.rend()});
}

Value to_channels_first(Operator& op) { return move_axis(op[0], -1, 1); }

Value to_channels_last(Operator& op) { return move_axis(op[0], 1, -1); }

int64_t axis_or_channels(Operator& op) { return op.integer("axis", op.is_channels_last() ? 3 : 1); }

/// The second result has the parts' sizes.
Values joined(Operator& op) {
  const int64_t axis = axis_or_channels(op);
  const bool stacks = op.flag("add_axis");
  const Value y = stacks ? stack(op.inputs(), axis) : concat(op.inputs(), axis);
  Dims lengths;
  for (const Value part : op.inputs()) lengths.push_back(stacks ? 1 : part.dim(axis));
  return {y, cast(sizes(op.builder(), lengths), DType::kInt32)};
}

Values parted(Operator& op) {
  const int64_t axis = axis_or_channels(op);
  const Dims lengths = op.optional(1) ? held_sizes(op[1]) : to_dims(op.ints("split"));
  Values parts =
      lengths.empty() ? split_evenly(op[0], axis, op.output_count()) : split(op[0], axis, lengths);
  if (!op.flag("add_axis")) return parts;
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

/// A negative bound counts from just past the end, so -1 is the end itself.
Value sliced(Operator& op) {
  Builder& b = op.builder();
  const Value starts = op.optional(1) ? cast(op[1], DType::kInt64) : b.ints(op.ints("starts"));
  const Value ends = op.optional(1) ? cast(op[2], DType::kInt64) : b.ints(op.ints("ends"));
  Value x = op[0];
  for (int64_t axis = 0; axis < starts.dim(0).value(); ++axis) {
    const Value start = slice(starts, 0, axis, axis + 1);
    const Value end = slice(ends, 0, axis, axis + 1);
    if (start.scalar() == 0.0 && end.scalar() == -1.0) continue;
    const Value beyond = sizes(b, {x.dim(axis) + 1});
    x = b.add(Slice{{axis}, {1}}, x, wrap_negative(start, beyond), wrap_negative(end, beyond));
  }
  return x;
}

Value expanded(Operator& op) {
  return op.builder().add(Expand{}, op[0], is_nonnegative(op[1]) ? op[1] : abs(op[1]));
}

Value tiled(Operator& op) {
  const int64_t axis = op.optional(2) ? op[2].ints("the axis").at(0) : op.integer("axis", 0);
  Dims repeats(op[0].rank(), 1);
  repeats[resolve_axis(axis, op[0].rank())] =
      op.optional(1) ? op[1].ints("the count").at(0) : op.integer("tiles", 1);
  return tile(op[0], repeats);
}

Value gathered(Operator& op) {
  op.ignore({"wrap_indices"});
  refuse_unless(!op.flag("match_outer"), "match_outer is not supported");
  return gather(op[0], op[1], op.axis(0));
}

Value batch_gathered(Operator& op) { return gather(op[0], op[1], 1); }

Value scatter_assign(Operator& op) {
  const Value rows = unsqueeze(flatten(op[1]), {1});
  const Value updates = reshape(op[2], chain({rows.dim(0)}, sublist(op[0].shape(), 1)));
  return op.builder().add(ScatterNd{.wraps = false}, op[0], rows, updates);
}

Values masked(Operator& op) {
  require_rank(op[1], 1, "a mask");
  const Value indices = squeeze(op.builder().add(NonZero{}, op[1]), {1});
  return {gather_in_range(op[0], indices, 0), indices};
}

Values largest(Operator& op) {
  refuse_unless(!op.optional(1), "a count given as an input is not supported");
  return top_k(op[0], op.integer("k"), op.axis(-1));
}

Value shape(Operator& op) {
  return op.has("axes") ? gather(shape_of(op[0]), op.ints("axes"), 0) : shape_of(op[0]);
}

Value size(Operator& op) { return size_value(op.builder(), op[0].size()); }

Value range(Operator& op) {
  Builder& b = op.builder();
  const DType dtype = op[0].dtype();
  const bool has_start = op.inputs().size() > 1;
  return b.add(Range{}, has_start ? reshape(op[0], {}) : b.scalar(0, dtype),
               reshape(op[has_start ? 1 : 0], {}),
               op.optional(2) ? reshape(op[2], {}) : b.scalar(1, dtype));
}

/// The shape that a fill makes, as a vector.
Value filled_shape(Operator& op) {
  Builder& b = op.builder();
  refuse_unless(!op.optional(1), "values given as inputs are not supported");
  const bool holds_shape = op.flag("input_as_shape");
  if (!op.optional(0)) return b.ints(op.ints("shape"));
  const Value leading = holds_shape ? cast(op[0], DType::kInt64) : shape_of(op[0]);
  return op.has("extra_shape") ? concat({leading, b.ints(op.ints("extra_shape"))}, 0) : leading;
}

Importer given_fill(DType usual) {
  return [usual](Operator& op) {
    const Shape shape = filled_shape(op).ints("the shape");
    return Values{op.builder().constant(op.values(op.dtype("dtype", usual), shape))};
  };
}

Value constant_fill(Operator& op) {
  Builder& b = op.builder();
  const DType dtype =
      op.dtype("dtype", op.holds_integer("value") ? DType::kInt64 : DType::kFloat32);
  const Tensor value = is_float(dtype) ? Tensor::scalar(op.real("value", 0))
                                       : Tensor::of<int64_t>({}, {op.integer("value", 0)});
  return b.add(Expand{}, b.constant(value.cast(dtype)), filled_shape(op));
}

Value gaussian_fill(Operator& op) {
  return op.builder().add(Random{Random::Kind::kNormal, op.real("mean", 0), op.real("std", 1)},
                          filled_shape(op));
}

Value uniform_fill(Operator& op) {
  return op.builder().add(Random{Random::Kind::kUniform, op.real("min", 0), op.real("max", 1)},
                          filled_shape(op));
}

}  // namespace

Importers shape_importers() {
  return {
      {"BatchGather", single(batch_gathered)},
      {"BooleanMask", masked},
      {"Concat", joined},
      {"ConstantFill", single(constant_fill)},
      {"DepthConcat", joined},
      {"DepthSplit", parted},
      {"Expand", single(expanded)},
      {"ExpandDims", single(expand_dims)},
      {"Flatten", single(flattened)},
      {"FlattenToVec", single(as_vector)},
      {"Gather", single(gathered)},
      {"GaussianFill", single(gaussian_fill)},
      {"GivenTensorBoolFill", given_fill(DType::kBool)},
      {"GivenTensorDoubleFill", given_fill(DType::kFloat64)},
      {"GivenTensorFill", given_fill(DType::kFloat32)},
      {"GivenTensorInt16Fill", given_fill(DType::kInt16)},
      {"GivenTensorInt64Fill", given_fill(DType::kInt64)},
      {"GivenTensorIntFill", given_fill(DType::kInt32)},
      {"NCHW2NHWC", single(to_channels_last)},
      {"NHWC2NCHW", single(to_channels_first)},
      {"Range", single(range)},
      {"Reshape", reshaped},
      {"ResizeLike", single(resize_like)},
      {"ScatterAssign", single(scatter_assign)},
      {"Shape", single(shape)},
      {"Size", single(size)},
      {"Slice", single(sliced)},
      {"Split", parted},
      {"Squeeze", single(squeezed)},
      {"Tile", single(tiled)},
      {"TopK", largest},
      {"Transpose", single(transposed)},
      {"UniformFill", single(uniform_fill)},
  };
}

}  // namespace pippin::caffe2
