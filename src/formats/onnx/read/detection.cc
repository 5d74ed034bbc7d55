#include "ops/detection.h"

#include <array>
#include <cmath>

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results non_max_suppression(OnnxNode& n) {
  Builder& b = n.builder();
  Value boxes = n[0];
  if (n.flag("center_point_box")) {
    const Values parts = split_evenly(boxes, 2, 2);
    boxes = concat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, 2);
  }
  const Value limit = n.scalar(2) ? n.scalar(2) : b.scalar(0, DType::kInt64);
  const Value overlap = n.scalar(3) ? n.scalar(3) : b.scalar(0, boxes.dtype());
  return b.add(NonMaxSuppression{}, boxes, n[1], limit, overlap, n.scalar(4));
}

/// The samples of every bin along one axis of the regions, each as [regions, bins, samples].
struct Samples {
  std::array<Value, 2> pixels;
  std::array<Value, 2> weights;
  Value used;   ///< Regions that need fewer samples than the largest leave the rest unused.
  Value count;  ///< [regions, 1, 1]
};

Samples sample_bins(Value start, Value length, int64_t bins, int64_t ratio, const Dim& extent) {
  Builder& b = start.builder();
  const DType real = start.dtype();
  const Value bin = along(length, 0, 3) / bins;
  const Value count = ratio > 0 ? b.scalar(static_cast<double>(ratio), real) : ceil(bin);
  const Value most = maximum(reduce_max(count, iota(0, count.rank())), 1);
  const Value sample = b.add(Range{}, b.scalar(0, real), most, b.scalar(1, real));
  const Value position = along(start, 0, 3) + along(arange(b, bins, real), 1, 3) * bin +
                         (sample + 0.5) * bin / maximum(count, 1);
  const Value size = size_value(b, extent, real);
  const Value used = expand(less(sample, count), position.shape());
  const Value inside = cast(used & greater_equal(position, -1) & less_equal(position, size), real);
  const Value clamped = minimum(maximum(position, 0), size - 1);
  const Value low = floor(clamped);
  return {{cast(low, DType::kInt64), cast(minimum(low + 1, size - 1), DType::kInt64)},
          {inside * (1 - (clamped - low)), inside * (clamped - low)},
          used,
          with_rank(maximum(count, 1), 3)};
}

Results roi_align(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  require_rank(x, 4, "its input");
  const bool averages = n.choice<bool>("mode", "avg", {{"avg", true}, {"max", false}});
  const bool half_pixel = n.choice<bool>("coordinate_transformation_mode",
                                         n.opset() < 16 ? "output_half_pixel" : "half_pixel",
                                         {{"half_pixel", true}, {"output_half_pixel", false}});
  const Value corners = n[1] * n.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0.0);
  const auto along_axis = [&](int64_t column, const char* bins, const Dim& extent) {
    const Value start = take(corners, 1, column);
    const Value length = take(corners, 1, column + 2) - start;
    return sample_bins(start, half_pixel ? length : maximum(length, 1), n.integer(bins, 1),
                       n.integer("sampling_ratio", 0), extent);
  };
  const Samples rows = along_axis(1, "output_height", x.dim(2));
  const Samples columns = along_axis(0, "output_width", x.dim(3));

  // [regions, bins, samples] twice, as [regions, row bins, column bins, all samples].
  const auto cross = [](Binary::Kind kind, Value row, Value column) {
    return merge_axes(binary(kind, unsqueeze(row, {2, 4}), unsqueeze(column, {1, 3})), 3, 5);
  };
  const Value pixels = merge_axes(move_axis(x, 1, 3), 0, 3);
  const Value first_row = along(cast(n[2], DType::kInt64), 0, 3) * size_value(b, x.dim(2));
  Value samples;
  for (const int i : {0, 1}) {
    for (const int j : {0, 1}) {
      const Value row_start = (first_row + rows.pixels[i]) * size_value(b, x.dim(3));
      const Value tap =
          gather_in_range(pixels, cross(Binary::Kind::kAdd, row_start, columns.pixels[j]), 0) *
          unsqueeze(cross(Binary::Kind::kMul, rows.weights[i], columns.weights[j]), {4});
      // ONNX defines the maximum over the weighted taps, not over their sum.
      samples = !samples ? tap : averages ? samples + tap : maximum(samples, tap);
    }
  }
  if (averages)
    return move_axis(reduce_sum(samples, {3}) / unsqueeze(rows.count * columns.count, {3}), 3, 1);
  const Value used = unsqueeze(cross(Binary::Kind::kAnd, rows.used, columns.used), {4});
  const Value largest = reduce_max(select(used, samples, -INFINITY), {3});
  return move_axis(select(equal(largest, -INFINITY), 0, largest), 3, 1);
}

Results max_roi_pool(OnnxNode& n) {
  Builder& b = n.builder();
  const Value x = n[0];
  const Ints bins = n.ints("pooled_shape");
  require(x.rank() == 4 && bins.size() == 2, "expects pictures and two pooled sizes");
  const Value scaled = n[1] * n.real("spatial_scale", 1);
  const Value corners = sign(scaled) * floor(abs(scaled) + 0.5);
  // Which pixels along one axis each bin covers, as [regions, 1, bins, pixels].
  const auto covered = [&](int64_t column, int64_t count, const Dim& extent) {
    const Value start = along(take(corners, 1, column), 0, 4);
    const Value bin = maximum(along(take(corners, 1, column + 2), 0, 4) - start + 1, 1) / count;
    const Value i = unsqueeze(arange(b, count, x.dtype()), {1});
    const Value pixel = arange(b, extent, x.dtype()) - start;
    return greater_equal(pixel, floor(i * bin)) & less(pixel, ceil((i + 1) * bin));
  };
  const auto pool_last_axis = [](Value data, Value cover) {
    return reduce_max(select(unsqueeze(cover, {3}), unsqueeze(data, {2}), -INFINITY), {4});
  };
  const Value pictures = gather_in_range(x, cast(take(n[1], 1, 0), DType::kInt64), 0);
  const Value by_column = pool_last_axis(pictures, covered(1, bins[1], x.dim(3)));
  const Value largest = pool_last_axis(by_column, covered(2, bins[0], x.dim(2)));
  return select(equal(largest, -INFINITY), 0, largest);
}

}  // namespace

Importers detection_importers() {
  return {
      {"MaxRoiPool", 1, max_roi_pool},
      {"NonMaxSuppression", 10, non_max_suppression},
      {"RoiAlign", 10, roi_align},
  };
}

}  // namespace pippin::onnx
