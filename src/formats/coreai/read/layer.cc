// Matrix products, windows, resampling and compressed weights.
#include <cmath>

#include "base/lists.h"
#include "formats/coreai/read/operation.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::coreai {
namespace {

Value multiply(const OpView& op) { return op.builder().add(MatMul{}, op.input(0), op.input(1)); }

Value convolve(const OpView& op) {
  const Ints strides = op.ints(2, "strides");
  const Conv conv{strides, op.ints(3, "dilations"), Ints(2 * strides.size()),
                  op.number(4, "groups")};
  return op.builder().add(conv, op.input(0), op.input(1));
}

Value convolve_transposed(const OpView& op) {
  const Ints before = op.whole(3).ints("pads");
  const Ints after = (op.whole(3) - op.whole(5)).ints("output padding");
  const ConvTranspose conv{op.ints(2, "strides"), op.ints(4, "dilations"), chain(before, after),
                           op.number(6, "groups")};
  return op.builder().add(conv, op.input(0), op.input(1));
}

Value pooled(const OpView& op, Pool::Kind kind, bool ceil_mode) {
  const Pool window{kind, op.ints(1, "kernel"), op.ints(2, "strides"), op.ints(3, "dilations")};
  return pool(window, Dims(2 * window.kernel.size()), op.input(0), ceil_mode);
}

Value max_pool(const OpView& op) {
  return pooled(op, Pool::Kind::kMax, op.number(4, "ceil mode") != 0);
}

Value sum_pool(const OpView& op) {
  return pooled(op, Pool::Kind::kAverage, false) * element_count(op.ints(1, "kernel"));
}

/// Position i of the result is taken from (i + 0.5 - offset) / scale - 0.5.
Value resample(Value x, int64_t axis, Value size, double scale, double offset, Interpolation mode) {
  Builder& b = x.builder();
  const bool is_linear = mode == Interpolation::kLinear;
  const Value last = size_value(b, x.dim(axis) - 1, DType::kFloat32);
  const Value positions =
      cast(b.add(Range{}, b.scalar(0, DType::kInt64), size, b.scalar(1, DType::kInt64)),
           DType::kFloat32);
  const Value source = minimum(relu((positions + (0.5 - offset)) / scale - 0.5), last);
  const auto at = [&](Value position) {
    return gather_in_range(x, cast(position, DType::kInt64), axis);
  };
  if (!is_linear) return at(round(source));
  const Value weight = along(cast(source - floor(source), x.dtype()), axis, x.rank());
  return at(floor(source)) * (1 - weight) + at(ceil(source)) * weight;
}

Value interpolate(const OpView& op) {
  const Interpolation mode = op.mode(AttributeCode::kInterpolation, Interpolation::kNearest);
  Value x = op.input(0);
  const Value sizes = op.whole(1);
  for (const size_t i : {1, 2, 3})
    require(op.input(i).shape() == Dims{x.rank()},
            "expects sizes, scales and offsets for each axis of {}", x.type());
  const std::vector<double> scales = op.input(2).tensor("scales").to_doubles();
  const std::vector<double> offsets = op.input(3).tensor("offsets").to_doubles();
  Ints axes = iota(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) {
    return scales[axis] == 1 && offsets[axis] == 0 && sizes.contents()[axis] == x.dim(axis);
  });
  const auto is_plain_resize = [&](int64_t axis) {
    require(scales[axis] > 0, "a scale is {}", scales[axis]);
    return offsets[axis] == 0 &&
           (mode == Interpolation::kLinear || scales[axis] == std::floor(scales[axis]));
  };
  if (!axes.empty() && std::ranges::all_of(axes, is_plain_resize)) {
    const Resize resize{
        axes, mode == Interpolation::kLinear ? Resize::Mode::kLinear : Resize::Mode::kNearest};
    return op.builder().add(resize, x, gather(sizes, axes, 0),
                            cast(gather(op.input(2), axes, 0), DType::kFloat32));
  }
  for (const int64_t axis : axes)
    x = resample(x, axis, take(sizes, 0, axis), scales[axis], offsets[axis], mode);
  return x;
}

bool is_zero(Value x) { return x.constant() != nullptr && x.constant()->largest_magnitude() == 0; }

/// The last offset of quantize and dequantize, shaped to broadcast to x.
Value offset_along(const OpView& op, Value x) {
  const Value offset = op.input(3);
  return offset.size() == 1 ? reshape(offset, {}) : along(offset, op.number(4, "axis"), x.rank());
}

Value quantised(const OpView& op) {
  const Value x = is_zero(op.input(3)) ? op.input(0) : op.input(0) - offset_along(op, op.input(0));
  return quantize(x, op.input(1), op.input(2), op.result_type().element.dtype,
                  op.number(4, "axis"));
}

Value dequantised(const OpView& op) {
  const Value x = dequantize(op.input(0), op.input(1), op.input(2), op.number(4, "axis"));
  return is_zero(op.input(3)) ? x : x + offset_along(op, x);
}

Value blockwise_shift_scale(const OpView& op) {
  const Value x = op.builder().add(Dequantize{}, op.input(0), op.input(1), op.input(2));
  return is_zero(op.input(3)) ? x : x + spread_blocks(op.input(3), x);
}

/// The table is [groups along each axis..., entries, vector].
Value lut_to_dense(const OpView& op) {
  Builder& b = op.builder();
  const Value indices = op.input(0);
  const Value table = op.input(1);
  require(table.rank() == indices.rank() + 2 && is_unsigned(indices.dtype()),
          "a table {} does not suit {}", table.type(), indices.type());
  const Dims groups = sublist(table.shape(), 0, indices.rank());
  const Dim& entries = table.dim(-2);
  const bool is_palette = is_float(table.dtype()) && bit_width(indices.dtype()) <= 8 &&
                          contains(Dims{2, 4, 8, 16, 64, 256}, entries);
  if (is_palette && table.size() == entries)
    return b.add(Palette{}, cast(indices, DType::kUInt8), flatten(table));
  if (is_palette && !groups.empty() && table.size() == groups.front() * entries)
    return b.add(Palette{}, cast(indices, DType::kUInt8),
                 reshape(table, {groups.front(), entries}));
  const Value firsts = reshape(arange(b, product(groups)) * size_value(b, entries), groups);
  const Value rows = cast(indices, DType::kInt64) + spread_blocks(firsts, indices);
  const Value vectors = gather_in_range(flatten_2d(table, table.rank() - 1), rows, 0);
  if (table.dim(-1) == 1) return squeeze(vectors, {-1});
  const int64_t axis = op.axis(2, indices.rank());
  return merge_axes(move_axis(vectors, -1, axis + 1), axis, axis + 2);
}

/// A sparse tensor is held as its dense form.
Value from_bitmask(const OpView& op) {
  const Value mask = cast(flatten(op.input(1)), DType::kInt64);
  const Value positions = op.builder().add(CumSum{0}, mask) * mask;
  return reshape(gather_in_range(pad_axis(op.input(0), 0, 1, 0), positions, 0),
                 op.input(1).shape());
}

Value same(const OpView& op) { return op.input(0); }

}  // namespace

void add_layer_importers(Importers& table) {
  table["batch_matmul"] = table["broadcasting_batch_matmul"] = giving(multiply);
  table["conv2d"] = table["conv3d"] = giving(convolve);
  table["conv_transpose2d"] = table["conv_transpose3d"] = giving(convolve_transposed);
  table["max_pool_2d"] = table["max_pool_3d"] = giving(max_pool);
  table["sum_pool_2d"] = table["sum_pool_3d"] = giving(sum_pool);
  table["interpolate"] = giving(interpolate);
  table["quantize"] = giving(quantised);
  table["dequantize"] = giving(dequantised);
  table["blockwise_shift_scale"] = giving(blockwise_shift_scale);
  table["lut_to_dense"] = giving(lut_to_dense);
  table["build_sparse_with_bitmask"] = giving(from_bitmask);
  table["sparse_with_bitmask_to_dense"] = giving(same);
  // An image is held as its bytes.
  table["image_to_tensor"] = table["tensor_to_image"] = giving(same);
}

}  // namespace pippin::coreai
