#include "ops/detection.h"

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

Results roi_align(OnnxNode& n) {
  const RoiAlign op{
      .height = n.integer("output_height", 1),
      .width = n.integer("output_width", 1),
      .samples = n.integer("sampling_ratio", 0),
      .scale = n.real("spatial_scale", 1),
      .half_pixel = n.choice<bool>("coordinate_transformation_mode",
                                   n.opset() < 16 ? "output_half_pixel" : "half_pixel",
                                   {{"half_pixel", true}, {"output_half_pixel", false}}),
      .averages = n.choice<bool>("mode", "avg", {{"avg", true}, {"max", false}})};
  return n.builder().add(op, n[0], n[1], n[2]);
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
