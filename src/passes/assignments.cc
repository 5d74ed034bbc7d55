#include "passes/assignments.h"

#include "base/lists.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

/// Whether a constant's elements are the coordinates along `axes` of each position in turn.
bool lists_positions(Value list, const Dims& shape, const Ints& axes) {
  if (!is_static(shape) || list.size() != product(shape) * std::ssize(axes)) return false;
  const Shape sizes = to_ints(shape);
  const Ints strides = strides_of(sizes);
  const Ints found = list.ints("indices");
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    const int64_t axis = axes[i % axes.size()];
    if (found[i] != i / std::ssize(axes) / strides[axis] % sizes[axis]) return false;
  }
  return true;
}

/// 0, 1, 2 and so on, in any shape.
bool counts_up(Value x) {
  x = before_reshapes(x);
  if (x.constant() != nullptr) return lists_positions(x, {x.size()}, {0});
  if (const auto* op = x.produced_by<Slice>())
    return op->steps == Ints{1} && x.rank() == 1 && x.operand(1).scalar() == 0.0 &&
           counts_up(x.operand(0));
  return x.produced_by<Range>() != nullptr && x.operand(0).scalar() == 0.0 &&
         x.operand(2).scalar() == 1.0;
}

bool holds_coordinate(Value part, const Dims& shape, int64_t axis) {
  if (part.constant() != nullptr) return lists_positions(part, shape, {axis});
  const Value spread = before_reshapes(part);
  const Value line = spread.produced_by<Expand>() != nullptr ? spread.operand(0) : spread;
  if (line.size() != shape[axis] || !counts_up(line)) return false;
  if (line.size() == 1 || line.size() == product(shape)) return true;
  const int64_t from_end = axis - std::ssize(shape);
  return spread.shape() == shape && line.rank() >= -from_end && line.dim(from_end) == shape[axis];
}

}  // namespace

bool assigns_everything(const Node& node) {
  const auto* op = node.as<ScatterNd>();
  if (op == nullptr || op->mode != ScatterMode::kReplace) return false;
  const Value x = node.input(0);
  const Value indices = node.input(1);
  if (!x.type().is_ranked() || node.input(2).type() != x.type() || !indices.type().is_ranked() ||
      indices.dim(-1) != indices.rank() - 1)
    return false;

  const int64_t count = indices.rank() - 1;
  const Dims shape = sublist(x.shape(), 0, count);
  if (indices.constant() != nullptr) return lists_positions(indices, shape, iota(0, count));
  const auto* joined = indices.produced_by<Concat>();
  if (joined == nullptr || joined->axis != count || std::ssize(indices.producer()->inputs) != count)
    return false;
  return std::ranges::all_of(iota(0, count), [&](int64_t axis) {
    return holds_coordinate(indices.operand(axis), shape, axis);
  });
}

}  // namespace pippin
