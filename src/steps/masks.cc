#include "steps/masks.h"

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/shape.h"

namespace pippin::steps {

Value instance_masks(Value coefficients, Value prototypes, Value boxes, const Dims& picture) {
  require_rank(coefficients, 3, "coefficients");
  require_rank(prototypes, 4, "prototypes");
  require_shape(boxes, {coefficients.dim(0), coefficients.dim(1), 4}, "boxes");
  const Dims cells = sublist(prototypes.shape(), 2);
  require(is_static(cells) && is_static(picture), "the picture's size must be fixed");

  // Whether each cell's centre lies within a cell of the box, as [batch, n, cells].
  const auto is_within = [&](int64_t axis, int64_t first_edge) {
    const double step = static_cast<double>(picture[axis].value()) / cells[axis].value();
    std::vector<double> centres;
    for (const int64_t cell : iota(0, cells[axis].value())) centres.push_back((cell + 0.5) * step);
    const Value coordinates = boxes.builder().constant(Tensor::vector(centres).cast(boxes.dtype()));
    const Value after = greater(coordinates + step, slice(boxes, 2, first_edge, first_edge + 1));
    const Value before = less(coordinates - step, slice(boxes, 2, first_edge + 2, first_edge + 3));
    return cast(after & before, prototypes.dtype());
  };
  const Value logits = split_axis(matmul(coefficients, merge_axes(prototypes, 2, 4)), 2, cells);
  const Value lines = unsqueeze(is_within(0, 1), {3});
  const Value columns = unsqueeze(is_within(1, 0), {2});
  return sigmoid(logits) * lines * columns;
}

Value add_background(Value probabilities, int64_t axis) {
  require(is_float(probabilities.dtype()) && probabilities.dim(axis) == 1,
          "expects the probabilities of one class along axis {}", axis);
  return concat({1 - probabilities, probabilities}, axis);
}

}  // namespace pippin::steps
