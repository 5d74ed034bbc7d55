#include "ops/shape.h"

#include "base/checked.h"
#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results shape(OnnxNode& n) {
  const Value all = shape_of(n[0]);
  if (!n.has("start") && !n.has("end")) return all;
  return slice(all, 0, n.integer("start", 0), n.integer("end", kMaxInt));
}

Results size(OnnxNode& n) { return size_value(n.builder(), n[0].size()); }

// Unless `allowzero`, a 0 in the shape stands for the input's own size on that axis.
Results reshape_op(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Value wanted = n.list(1, "shape");
  if (n.flag("allowzero")) return b.add(Reshape{}, x, wanted);
  const Contents known = wanted.contents();
  const auto may_be_zero = [](const std::optional<Dim>& size) { return !size || *size == 0; };
  if (std::none_of(known.begin(), known.end(), may_be_zero)) return b.add(Reshape{}, x, wanted);
  Values parts;
  for (int64_t i = 0; i < std::ssize(known); ++i) {
    const Value size = slice(wanted, 0, i, i + 1);
    if (i >= x.rank() || !may_be_zero(known[i])) {
      parts.push_back(size);
      continue;
    }
    const Value own = cast(slice(shape_of(x), 0, i, i + 1), size.dtype());
    parts.push_back(known[i] ? own : select(equal(size, 0), own, size));
  }
  return b.add(Reshape{}, x, concat(parts, 0));
}

Results flatten_op(OnnxNode& n) {
  const int64_t axis = n.integer("axis", 1);
  return flatten_2d(n[0], axis < 0 ? axis + n[0].rank() : axis);
}

Results squeeze_op(OnnxNode& n) {
  const Value x = n[0];
  if (const Value axes = n.list(1, "axes"); axes && axes.size() != 0)
    return squeeze(x, axes.ints("axes"));
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    refuse_unless(x.dim(axis) == 1 || !may_equal(x.dim(axis), 1),
                  "without axes, the rank of the result depends on the sizes of {}", x.type());
    if (x.dim(axis) == 1) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Results unsqueeze_op(OnnxNode& n) { return unsqueeze(n[0], n.list(1, "axes").ints("axes")); }

Results transpose_op(OnnxNode& n) {
  const Ints forward = iota(0, n[0].rank());
  return transpose(n[0], n.ints("perm", Ints(forward.rbegin(), forward.rend())));
}

Results concat_op(OnnxNode& n) {
  Values parts = n.inputs();
  const int64_t axis = n.integer("axis", n.opset() < 4 ? std::optional(1) : std::nullopt);
  // onnxruntime passes over an empty input whatever its other sizes, and exporters rely on that.
  const auto is_empty = [](Value part) { return part.type().is_static() && part.size() == 0; };
  if (!std::all_of(parts.begin(), parts.end(), is_empty)) std::erase_if(parts, is_empty);
  return concat(parts, axis);
}

Results split_op(OnnxNode& n) {
  const Value x = n[0];
  const int64_t axis = n.axis(0);
  const int64_t count = n.integer("num_outputs", n.output_count());
  const Value lengths = n.list(1, "split");
  require(count > 0 && count == n.output_count(), "it has {} outputs, not {}", n.output_count(),
          count);
  if (!lengths || lengths.size() == 0) {
    Dims even(count, ceil_div(x.dim(axis), count));
    even.back() = x.dim(axis) - even.back() * (count - 1);
    return split(x, axis, even);
  }
  require_shape(lengths, {count}, "lengths");
  if (!contains(lengths.contents(), std::nullopt)) return split(x, axis, held_sizes(lengths));
  Values parts;
  Value start = n.builder().ints({0});
  for (int64_t i = 0; i < count; ++i) {
    const Value end = start + slice(lengths, 0, i, i + 1);
    parts.push_back(n.builder().add(Slice{{axis}, {1}}, x, start, end));
    start = end;
  }
  return parts;
}

Results slice_op(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  Value starts = n.list(1, "starts");
  const Value given_axes = n.list(3, "axes");
  Value ends = n.list(2, "ends");
  if (given_axes && given_axes.type().is_static() && !starts.type().is_static())
    starts = reshape(starts, given_axes.shape());
  const int64_t count = starts.dim(0).value();
  if (!ends.type().is_static()) ends = reshape(ends, {count});
  const Ints axes = given_axes ? resolve_axes(given_axes.ints("axes"), x.rank()) : iota(0, count);
  Ints steps = n[4] ? n[4].ints("steps") : Ints(count, 1);
  for (int64_t& step : steps) step = std::clamp<int64_t>(step, -Dim::kUnbounded, Dim::kUnbounded);
  // Going backward from before the start, ONNX takes the first element where NumPy takes none.
  const bool from_the_last = all_equal(starts.contents(), Dim(-1));
  if (!steps.empty() && sorted(steps).front() < 0 && !from_the_last) {
    starts = maximum(cast(starts, DType::kInt64), -sizes(b, pick(x.shape(), axes)));
  }
  return b.add(Slice{axes, steps}, x, starts, ends);
}

Results expand_op(OnnxNode& n) { return n.builder().add(Expand{}, n[0], n[1]); }
Results tile_6(OnnxNode& n) { return n.builder().add(Tile{}, n[0], n[1]); }

Results tile_1(OnnxNode& n) {
  Dims repeats(n[0].rank(), 1);
  repeats[resolve_axis(n.scalar(2).ints("axis").front(), n[0].rank())] =
      n.scalar(1).ints("tiles").front();
  return tile(n[0], repeats);
}

Results pad_op(OnnxNode& n) {
  using enum Pad::Mode;
  Builder& b = n.builder();
  const Value x = n[0];
  const auto mode = n.choice<Pad::Mode>(
      "mode", "constant",
      {{"constant", kConstant}, {"reflect", kReflect}, {"edge", kEdge}, {"wrap", kWrap}});
  const Value fill = n.has("value") ? b.scalar(n.real("value"), x.dtype()) : n.scalar(2);
  Value pads = flatten(n.list(1, n.has("paddings") ? "paddings" : "pads"));
  if (n[3]) {
    const Ints axes = resolve_axes(n[3].ints("axes"), x.rank());
    const int64_t count = std::ssize(axes);
    require_shape(pads, {2 * count}, "pads");
    Ints sources(2 * x.rank(), 2 * count);  // An axis that is not named takes an appended zero.
    for (int64_t i = 0; i < count; ++i) {
      sources[axes[i]] = i;
      sources[x.rank() + axes[i]] = count + i;
    }
    pads = gather(concat({pads, b.ints({0})}, 0), sources, 0);
  }
  return b.add(Pad{mode}, x, pads, mode == kConstant ? fill : Value());
}

Results center_crop_pad(OnnxNode& n) {
  Builder& b = n.builder();
  const Ints axes = resolve_axes(n.ints("axes", iota(0, n[0].rank())), n[0].rank());
  require_shape(n[1], {std::ssize(axes)}, "a shape");
  Values pads(2 * n[0].rank(), b.ints({0}));
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Value change =
        cast(slice(n[1], 0, i, i + 1), DType::kInt64) - sizes(b, {n[0].dim(axes[i])});
    pads[axes[i]] = change / 2;
    pads[n[0].rank() + axes[i]] = change - change / 2;
  }
  return b.add(Pad{}, n[0], concat(pads, 0));
}

Results crop(OnnxNode& n) {
  const Ints border = n.ints("border");  // left, top, right, bottom
  const Ints size = n.ints("scale", Ints());
  require_rank(n[0], 4, "its input");
  require(border.size() == 4 && (size.empty() || size.size() == 2), "border or scale is malformed");
  const Dim bottom = size.empty() ? n[0].dim(2) - border[3] : Dim(border[1]) + size[0];
  const Dim right = size.empty() ? n[0].dim(3) - border[2] : Dim(border[0]) + size[1];
  return slice(slice(n[0], 2, border[1], bottom), 3, border[0], right);
}

Results trilu(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Value diagonal = add_if_given(unsqueeze(arange(b, x.dim(-2)), {1}), n.scalar(1));
  const Value columns = arange(b, x.dim(-1));
  const Value kept =
      n.flag("upper", true) ? greater_equal(columns, diagonal) : less_equal(columns, diagonal);
  return select(kept, x, b.constant(Tensor::zeros(x.dtype(), {})));
}

}  // namespace

Importers shape_importers() {
  return {
      {"CenterCropPad", 18, center_crop_pad},
      {"Concat", 1, concat_op},
      {"Crop", 1, crop},
      {"DynamicSlice", 1, slice_op},
      {"Expand", 8, expand_op},
      {"Flatten", 1, flatten_op},
      {"Pad", 1, pad_op},
      {"com.microsoft.Pad", 1, pad_op},
      {"Reshape", 1, reshape_op},
      {"Shape", 1, shape},
      {"Size", 1, size},
      {"Slice", 1, slice_op},
      {"Split", 1, split_op},
      {"Squeeze", 1, squeeze_op},
      {"Tile", 1, tile_1},
      {"Tile", 6, tile_6},
      {"Transpose", 1, transpose_op},
      {"Trilu", 14, trilu},
      {"Unsqueeze", 1, unsqueeze_op},
      {"com.microsoft.Trilu", 1, trilu},
  };
}

}  // namespace pippin::onnx
