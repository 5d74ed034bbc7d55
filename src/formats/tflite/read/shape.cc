// Operators that rearrange elements or deal in sizes.
#include "base/checked.h"
#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/index.h"
#include "ops/recurrent.h"

namespace pippin::tflite {
namespace {

Value read_reshape(const Operation& op) {
  if (op.has_input(1) && op.stored(1).rank() == 1 && is_integer(op.stored(1).dtype())) {
    return op.builder().add(Reshape{}, op.input(0), op.indices(1));
  }
  // Old files give the shape as an option, and write that of a scalar as [0].
  const Ints& shape = op.options().ints("new_shape");
  return op.builder().add(Reshape{}, op.input(0),
                          op.builder().ints(shape == Ints{0} ? Ints() : shape));
}

Value read_squeeze(const Operation& op) {
  const Value x = op.input(0);
  const Ints named = resolve_axes(op.options().ints("squeeze_dims"), x.rank());
  Ints axes;
  for (const int64_t axis : iota(0, x.rank())) {
    refuse_unless(!named.empty() || x.dim(axis).is_static() || !may_equal(x.dim(axis), 1),
                  "the result's rank depends on the free sizes of {}", x.type());
    if (named.empty() ? x.dim(axis) == 1 : contains(named, axis)) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Value read_expand_dims(const Operation& op) {
  return unsqueeze(op.input(0), {op.integer(1, "the axis")});
}

Value read_transpose(const Operation& op) {
  return transpose(op.input(0), op.indices(1).ints("the permutation"));
}

Value read_concatenation(const Operation& op) {
  return op.activate(concat(op.inputs(), op.options().integer("axis")));
}

Value read_pack(const Operation& op) { return stack(op.inputs(), op.options().integer("axis")); }

Values read_unpack(const Operation& op) {
  const int64_t axis = op.options().integer("axis");
  Values parts = split(op.input(0), axis, Dims(op.output_count(), 1));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

Values read_split(const Operation& op) {
  return split_evenly(op.input(1), op.integer(0, "the axis"), op.output_count());
}

Values read_split_v(const Operation& op) {
  const Value x = op.input(0);
  const int64_t axis = op.integer(2, "the axis");
  Dims lengths = held_sizes(op.indices(1));
  Dim rest = x.dim(axis) - 1;  // The -1 among the lengths adds this back.
  for (const Dim& length : lengths) rest = rest - length;
  if (const auto open = std::find(lengths.begin(), lengths.end(), Dim(-1)); open != lengths.end()) {
    *open = rest;
  }
  return split(x, axis, lengths);
}

Value read_slice(const Operation& op) {
  Builder& b = op.builder();
  Value x = op.input(0);
  require_shape(op.indices(1), {x.rank()}, "starts");
  require_shape(op.indices(2), {x.rank()}, "sizes");
  const Contents starts = op.indices(1).contents();
  const Contents lengths = op.indices(2).contents();
  for (const int64_t axis : iota(0, x.rank())) {
    const std::optional<Dim>& first = starts[axis];
    const std::optional<Dim>& count = lengths[axis];
    const Value start = slice(op.indices(1), 0, axis, axis + 1);
    const Value length = slice(op.indices(2), 0, axis, axis + 1);
    if (first && count) {
      const Dim end = *count == -1 ? x.dim(axis) : *first + *count;
      require(
          first->highest() >= 0 && count->highest() >= -1 && end.lowest() <= x.dim(axis).highest(),
          "{} elements from {} are out of range for axis {} of {}", *count, *first, axis, x.type());
      x = slice(x, axis, *first, end);
    } else if (count && count->lowest() >= 0) {
      x = gather_in_range(x, arange(b, *count) + start, axis);  // This keeps the size known.
    } else {
      const Value end = select(less(length, 0), sizes(b, {x.dim(axis)}), start + length);
      x = b.add(Slice{{axis}, {1}}, x, start, end);
    }
  }
  return x;
}

/// NumPy's indexing, with one entry of the three lists and one bit of each mask for each term.
class StridedSlice {
 public:
  explicit StridedSlice(const Operation& op)
      : op_(op), x_(op.input(0)), steps_(op.indices(3).ints("the strides")) {
    require(std::ssize(steps_) <= Type::kMaxRank && !contains(steps_, 0),
            "{} are not valid strides", steps_);
    require_shape(op.indices(1), {std::ssize(steps_)}, "starts");
    require_shape(op.indices(2), {std::ssize(steps_)}, "ends");
  }

  Value run() {
    Ints dropped;
    Ints added;
    int64_t axis = 0;
    for (int64_t term = 0; term < std::ssize(steps_); ++term) {
      if (is_set("ellipsis_mask", term)) {
        axis = std::max(axis, x_.rank() - axes_named_after(term));
      } else if (is_set("new_axis_mask", term)) {
        added.push_back(axis - std::ssize(dropped) + std::ssize(added));
      } else if (is_set("shrink_axis_mask", term)) {
        take_one(term, axis);
        dropped.push_back(axis++);
      } else {
        take_range(term, axis++);
      }
    }
    Value y = x_;
    if (!slice_.axes.empty())
      y = op_.builder().add(slice_, y, concat(starts_, 0), concat(ends_, 0));
    return unsqueeze(squeeze(y, dropped), added);
  }

 private:
  bool is_set(std::string_view mask, int64_t term) const {
    return ((op_.options().integer(mask) >> term) & 1) != 0;
  }

  int64_t axes_named_after(int64_t term) const {
    const Ints later = iota(term + 1, std::ssize(steps_));
    return std::count_if(later.begin(), later.end(),
                         [&](int64_t i) { return !is_set("new_axis_mask", i); });
  }

  Value bound(int64_t input, int64_t term) const {
    return slice(op_.indices(input), 0, term, term + 1);
  }

  Value start(int64_t term) const {
    if (!is_set("begin_mask", term)) return bound(1, term);
    return op_.builder().ints({steps_[term] > 0 ? 0 : -1});
  }

  Value from_front(Value index, int64_t axis) const {
    return wrap_negative(index, sizes(op_.builder(), {x_.dim(axis)}));
  }

  void take_one(int64_t term, int64_t axis) {
    require_axis(axis, x_.rank());
    const Value index = start(term);
    if (index.constant() == nullptr) {
      x_ = gather(x_, index, axis);
    } else {
      add(axis, index, index.scalar() == -1.0 ? op_.builder().ints({kMaxInt}) : index + 1, 1);
    }
  }

  void take_range(int64_t term, int64_t axis) {
    require_axis(axis, x_.rank());
    const int64_t step = steps_[term];
    const Value first = start(term);
    if (is_set("end_mask", term)) {
      if (step == 1 && first.scalar() == 0.0) return;
      add(axis, first, op_.builder().ints({step > 0 ? kMaxInt : kMinInt}), step);
    } else if (op_.options().flag("offset")) {
      add(axis, first, from_front(first, axis) + bound(2, term), step);
    } else {
      add(axis, first, bound(2, term), step);
    }
  }

  void add(int64_t axis, Value first, Value end, int64_t step) {
    slice_.axes.push_back(axis);
    slice_.steps.push_back(step);
    starts_.push_back(first);
    ends_.push_back(end);
  }

  const Operation& op_;
  Value x_;
  Ints steps_;
  Slice slice_;
  Values starts_;
  Values ends_;
};

Value read_strided_slice(const Operation& op) { return StridedSlice(op).run(); }

Value padded(const Operation& op, Pad::Mode mode, Value fill) {
  const Value x = op.input(0);
  require_shape(op.indices(1), {x.rank(), 2}, "pads");
  return op.builder().add(Pad{mode}, x, flatten(transpose(op.indices(1), {1, 0})), fill);
}

Value read_pad(const Operation& op) {
  Value fill = op.optional_input(2);
  // A quantised fill is no constant until its Dequantize is spelt out.
  if (fill && op.input_tensor(2).is_quantized())
    fill = fill.producer()->op.decompose(*fill.producer())[0];
  return padded(op, Pad::Mode::kConstant, fill ? reshape(fill, {}) : fill);
}

Value read_mirror_pad(const Operation& op) {
  const int64_t mode = op.options().integer("mode");
  require(mode == 0 || mode == 1, "{} is not a kind of mirroring", mode);
  return padded(op, mode == 0 ? Pad::Mode::kReflect : Pad::Mode::kSymmetric, {});
}

Value read_tile(const Operation& op) {
  return op.builder().add(Tile{}, op.input(0), op.indices(1));
}

Value read_broadcast_to(const Operation& op) {
  return op.builder().add(Expand{}, op.input(0), op.indices(1));
}

Value read_fill(const Operation& op) {
  return op.builder().add(Expand{}, op.input(1), op.indices(0));
}

Value read_zeros_like(const Operation& op) {
  return full(op.builder(), op.stored(0).shape(), 0, op.input(0).dtype());
}

Value read_reverse(const Operation& op) {
  return reverse(op.input(0), op.indices(1).ints("the axes"));
}

Value read_reverse_sequence(const Operation& op) {
  return reverse_sequences(op.input(0), op.indices(1), op.options().integer("seq_dim"),
                           op.options().integer("batch_dim"));
}

Value read_shape(const Operation& op) {
  return op.builder().add(ShapeOf{op.output_dtype()}, op.stored(0));
}

Value read_rank(const Operation& op) {
  return size_value(op.builder(), op.stored(0).rank(), DType::kInt32);
}

Value read_range(const Operation& op) {
  const auto scalar = [&](int64_t index) { return reshape(op.input(index), {}); };
  return op.builder().add(Range{}, scalar(0), scalar(1), scalar(2));
}

Value read_broadcast_args(const Operation& op) {
  const Dim rank = max(op.stored(0).dim(0), op.stored(1).dim(0));
  const auto lengthened = [&](Value shape) {
    return pad_axis(shape, 0, rank - shape.dim(0), 0, op.builder().scalar(1, shape.dtype()));
  };
  const Value first = lengthened(op.stored(0));
  return select(equal(first, 1), lengthened(op.stored(1)), first);
}

/// The operands that SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND share.
struct BatchBlocks {
  explicit BatchBlocks(const Operation& op) : sizes(op.indices(1).ints("the block's shape")) {
    const int64_t rank = op.stored(0).rank();
    require(!sizes.empty() && std::ssize(sizes) < rank && sorted(sizes)[0] > 0,
            "a block {} does not suit {}", sizes, op.stored(0).type());
    require_shape(op.indices(2), {std::ssize(sizes), 2}, "margins");
    const Dims margins = held_sizes(flatten(op.indices(2)));
    before.resize(rank);
    after.resize(rank);
    for (size_t i = 0; i < sizes.size(); ++i) {
      before[i + 1] = margins[2 * i];
      after[i + 1] = margins[2 * i + 1];
    }
  }

  Ints sizes;
  Dims before;
  Dims after;
};

// Both go one axis at a time, which keeps the rank low enough for Core ML.
Value read_space_to_batch(const Operation& op) {
  const BatchBlocks blocks(op);
  Value x = pad(op.input(0), blocks.before, blocks.after);
  for (int64_t axis = std::ssize(blocks.sizes); axis > 0; --axis) {
    const int64_t block = blocks.sizes[axis - 1];
    x = split_axis(x, axis, {floor_div(x.dim(axis), block), block});
    x = merge_axes(move_axis(x, axis + 1, 0), 0, 2);
  }
  return x;
}

Value read_batch_to_space(const Operation& op) {
  const BatchBlocks blocks(op);
  Value x = op.input(0);
  for (int64_t axis = 1; axis <= std::ssize(blocks.sizes); ++axis) {
    const int64_t block = blocks.sizes[axis - 1];
    x = split_axis(x, 0, {block, floor_div(x.dim(0), block)});
    x = merge_axes(move_axis(x, 0, axis + 1), axis, axis + 2);
    x = slice(x, axis, blocks.before[axis], x.dim(axis) - blocks.after[axis]);
  }
  return x;
}

Value read_dilate(const Operation& op) {
  Value x = op.input(0);
  const Ints factors = op.indices(1).ints("the dilations");
  require(std::ssize(factors) == x.rank(), "dilations {} do not suit {}", factors, x.type());
  for (const int64_t axis : iota(0, x.rank())) {
    require(factors[axis] > 0, "dilations {} must be positive", factors);
    const int64_t gap = factors[axis] - 1;
    if (gap == 0) continue;
    x = pad_axis(unsqueeze(x, {axis + 1}), axis + 1, 0, gap, reshape(op.input(2), {}));
    x = slice(merge_axes(x, axis, axis + 2), axis, 0, -gap);
  }
  return x;
}

}  // namespace

Importers shape_importers() {
  using enum Importer::Style;
  return {
      {"BATCH_TO_SPACE_ND", {read_batch_to_space, kMoves}},
      {"BROADCAST_ARGS", read_broadcast_args},
      {"BROADCAST_TO", {read_broadcast_to, kMoves}},
      {"CONCATENATION", read_concatenation},
      {"DILATE", {read_dilate, kMoves}},
      {"EXPAND_DIMS", {read_expand_dims, kMoves}},
      {"FILL", {read_fill, kMoves}},
      {"MIRROR_PAD", {read_mirror_pad, kMoves}},
      {"PACK", {read_pack, kMoves}},
      {"PAD", {read_pad, kMoves}},
      {"PADV2", {read_pad, kMoves}},
      {"RANGE", read_range},
      {"RANK", read_rank},
      {"RESHAPE", {read_reshape, kMoves}},
      {"REVERSE_SEQUENCE", {read_reverse_sequence, kMoves}},
      {"REVERSE_V2", {read_reverse, kMoves}},
      {"SHAPE", read_shape},
      {"SLICE", {read_slice, kMoves}},
      {"SPACE_TO_BATCH_ND", {read_space_to_batch, kMoves}},
      {"SPLIT", {read_split, kMoves}},
      {"SPLIT_V", {read_split_v, kMoves}},
      {"SQUEEZE", {read_squeeze, kMoves}},
      {"STRIDED_SLICE", {read_strided_slice, kMoves}},
      {"TILE", {read_tile, kMoves}},
      {"TRANSPOSE", {read_transpose, kMoves}},
      {"UNPACK", {read_unpack, kMoves}},
      {"ZEROS_LIKE", read_zeros_like},
  };
}

}  // namespace pippin::tflite
