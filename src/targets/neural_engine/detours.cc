#include "targets/neural_engine/detours.h"

#include "ir/builder.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/shape.h"
#include "ops/sizes.h"
#include "passes/assignments.h"
#include "passes/patterns.h"
#include "passes/simplify.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

constexpr size_t kMostSlices = 16;
constexpr int64_t kMostUnrolledSteps = 32;
constexpr int64_t kLargestResizeMatrix = 1 << 17;
constexpr int kMostRounds = 8;

/// Evenly spaced positions along an axis, in rising order.
struct Run {
  int64_t first;
  int64_t count = 1;
  int64_t step = 1;

  int64_t last() const { return first + (count - 1) * step; }
};

std::vector<Run> runs_in(const Ints& positions) {
  std::vector<Run> runs;
  for (const int64_t position : positions) {
    const int64_t gap = runs.empty() ? 0 : position - runs.back().last();
    if (gap > 0 && (runs.back().count == 1 || gap == runs.back().step)) {
      runs.back() = {runs.back().first, runs.back().count + 1, gap};
    } else {
      runs.push_back({position});
    }
  }
  return runs;
}

/// If the positions deal an axis into equal groups in turn, as a shuffle does, the number of
/// groups.
std::optional<int64_t> groups_dealt(const Ints& positions, int64_t size) {
  if (std::ssize(positions) != size || size < 2 || positions[1] < 2 || size % positions[1] != 0)
    return {};
  const int64_t groups = size / positions[1];
  for (int64_t i = 0; i < size; ++i) {
    if (positions[i] != i % groups * positions[1] + i / groups) return {};
  }
  return groups;
}

Value gather_by_slices(const Gather& op, const Node& node) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  if (indices.constant() == nullptr || op.batch_dims > 0 || is_weight(x) ||
      !x.dim(op.axis).is_static())
    return {};
  const int64_t size = x.dim(op.axis).value();
  Ints positions = indices.ints("indices");
  for (int64_t& position : positions) {
    if (position < 0 && op.wraps) position += size;
    if (position < 0 || position >= size) return {};
  }

  const std::vector<Run> runs = runs_in(positions);
  if (const std::optional<int64_t> groups = groups_dealt(positions, size);
      groups && runs.size() > 1) {
    const Value grouped = split_axis(x, op.axis, {*groups, size / *groups});
    return reshape(swap_axes(grouped, op.axis, op.axis + 1), node.output().shape());
  }
  if (runs.empty() || runs.size() > kMostSlices) return {};
  Values parts;
  for (const Run& run : runs)
    parts.push_back(slice(x, op.axis, run.first, run.last() + 1, run.step));
  const Value joined = concat(parts, op.axis);
  return indices.rank() == 0 ? squeeze(joined, {op.axis})
                             : split_axis(joined, op.axis, indices.shape());
}

/// Whether the value holds the caller's own floats, in which a NaN may mark a hole.
bool may_have_holes(Value x) {
  while (x.producer() != nullptr && x.constant() == nullptr && x.producer()->facts().work.empty() &&
         !x.producer()->inputs.empty()) {
    const Node& node = *x.producer();
    x = node.input(0).constant() != nullptr && node.input(1) ? node.input(1) : node.input(0);
    if (!x.type().is_tensor() || !is_float(x.dtype())) return false;
  }
  return x.producer() == nullptr;
}

/// Resampling is linear, so along each axis it is a product with the resampled identity. That would
/// spread one NaN over the whole picture.
Value resize_by_products(const Resize& op, const Node& node) {
  Builder& b = node.builder();
  const Value scales = node.input(2);
  Value y = node.input(0);
  if (!is_float(y.dtype()) || may_have_holes(y) || op.grid == Resize::Grid::kCrop ||
      (scales && scales.constant() == nullptr))
    return {};

  for (int64_t i = 0; i < std::ssize(op.axes); ++i) {
    const int64_t axis = op.axes[i];
    const Dim in = y.dim(axis);
    const Dim& out = node.output().dim(axis);
    const Value scale = scales ? slice(scales, 0, i, i + 1) : scales;
    const bool stays = in == out && (!scale || scale.scalar() == 1.0) &&
                       op.grid != Resize::Grid::kHalfPixelUnshifted;
    if (stays) continue;
    if (!is_static({in, out}) || max(in, out).value() > kLargestResizeMatrix / in.value())
      return {};

    Resize along_rows = op;
    along_rows.axes = {0};
    const Value identity =
        cast(equal(unsqueeze(arange(b, in), {1}), arange(b, in)), DType::kFloat32);
    const Value matrix = cast(b.add(along_rows, identity, sizes(b, {out}), scale), y.dtype());
    y = axis == y.rank() - 2
            ? matmul(matrix, y)
            : move_axis(matmul_transposed(move_axis(y, axis, -1), matrix), -1, axis);
  }
  return y;
}

/// The unit pads only the last two axes.
Value pad_by_concat(const Pad& op, const Node& node) {
  Value y = node.input(0);
  const int64_t rank = y.rank();
  const std::optional<double> fill = node.input(2) ? node.input(2).scalar() : 0.0;
  if (op.mode != Pad::Mode::kConstant || node.input(1).constant() == nullptr || !fill ||
      !y.type().is_static())
    return {};
  const Ints amounts = node.input(1).ints("pads");
  Ints before = sublist(amounts, 0, rank);
  Ints after = sublist(amounts, rank);
  if (amounts.empty() || sorted(amounts).front() < 0) return {};

  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    const auto filling = [&](int64_t& amount) {
      Dims shape = y.shape();
      shape[axis] = std::exchange(amount, 0);
      return shape[axis] == 0 ? Values() : Values{full(y.builder(), shape, *fill, y.dtype())};
    };
    y = concat(chain(filling(before[axis]), {y}, filling(after[axis])), axis);
  }
  return y == node.input(0) ? Value()
                            : pad(y, to_dims(before), to_dims(after), op.mode, node.input(2));
}

/// The unit has no logical ops, and masks are mostly made for a choice.
Value select_without_logic(const Node& node) {
  const Value condition = node.input(0);
  const Value x = node.input(1);
  const Value y = node.input(2);
  if (!is_float(x.dtype())) return {};
  if (is(condition, Binary::Kind::kAnd))
    return select(condition.operand(0), select(condition.operand(1), x, y), y);
  if (is(condition, Binary::Kind::kOr))
    return select(condition.operand(0), x, select(condition.operand(1), x, y));
  return {};
}

Value without_detour(const Node& node, const Target& target) {
  if (const auto* op = node.as<Gather>()) return gather_by_slices(*op, node);
  if (assigns_everything(node)) return node.input(2);
  if (const auto* op = node.as<Pad>()) return pad_by_concat(*op, node);
  if (node.as<Select>() != nullptr) return select_without_logic(node);
  const auto* op = node.as<Resize>();
  return op != nullptr && target.check(node) ? resize_by_products(*op, node) : Value();
}

bool is_short_recurrence(const Node& node) {
  return node.as<Recurrent>() != nullptr && node.input(0).dim(0).is_static() &&
         node.input(0).dim(0).value() <= kMostUnrolledSteps;
}

}  // namespace

void avoid_detours(Graph& graph, const Target& target) {
  const auto rewrite = [&](const Node& node) -> Values {
    const auto is_ranked = [](Value x) { return !x || x.type().is_ranked(); };
    if (!std::ranges::all_of(chain(node.inputs, node.outputs()), is_ranked)) return {};
    if (is_short_recurrence(node)) return node.op.decompose(node);
    const Value other = without_detour(node, target);
    return other ? Values{other} : simplify(node);
  };
  for (int round = 0; round < kMostRounds && apply_rule(graph, folder(), rewrite); ++round) {
  }
}

}  // namespace pippin
