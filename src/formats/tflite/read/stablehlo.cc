// The StableHLO operators that LiteRT has kernels for, but for those that match a builtin.
#include "base/lists.h"
#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/reduce.h"
#include "ops/sizes.h"

namespace pippin::tflite {
namespace {

using B = Binary::Kind;

Value read_and(const Operation& op) {
  return binary(op.input(0).dtype() == DType::kBool ? B::kAnd : B::kBitAnd, op.input(0),
                op.input(1));
}

Value read_shift_left(const Operation& op) {
  return binary(B::kShiftLeft, op.input(0), op.input(1));
}

/// What a subgraph makes of two scalars. Empty if it gives the second.
std::optional<B> combination(const Operation& op, std::string_view option, DType dtype) {
  const Type scalar(dtype, {});
  const Graph body = op.builder().region({scalar, scalar}, [&](const Values& pair) {
    return op.environment().call_in_region(op.options().integer(option), pair);
  });
  const Values pair = body.parameters();
  require(body.results.size() == 1, "its subgraph gives {} results", body.results.size());
  const Value result = body.results.front();
  if (result == pair[1]) return std::nullopt;
  const auto* how = result.produced_by<Binary>();
  const std::vector<B> orderless{B::kAdd, B::kMul, B::kMin, B::kMax, B::kAnd, B::kOr};
  refuse_unless(how != nullptr && contains(orderless, how->kind) &&
                    std::ranges::is_permutation(result.producer()->inputs, pair),
                "its subgraph must be one sum, product, minimum or maximum");
  return how->kind;
}

const Ints& for_each_axis(const Operation& op, std::string_view option, int64_t entries = 1) {
  const Ints& list = op.options().ints(option);
  require(std::ssize(list) == op.input(0).rank() * entries, "{} does not suit {}", option,
          op.input(0).type());
  return list;
}

/// x, with `gap` copies of `fill` between neighbours.
Value spaced(Value x, int64_t axis, int64_t gap, Value fill) {
  require(gap >= 0, "a gap of {} is negative", gap);
  if (gap == 0) return x;
  const Value runs = pad_axis(unsqueeze(x, {axis + 1}), axis + 1, 0, gap, fill);
  return slice(merge_axes(runs, axis, axis + 2), axis, 0, -gap);
}

Value read_interior_pad(const Operation& op) {
  Value x = op.input(0);
  const Value fill = reshape(op.input(1), {});
  for (const int64_t axis : iota(0, x.rank()))
    x = spaced(x, axis, for_each_axis(op, "interior_padding")[axis], fill);
  return pad(x, to_dims(for_each_axis(op, "edge_padding_low")),
             to_dims(for_each_axis(op, "edge_padding_high")), Pad::Mode::kConstant, fill);
}

Value read_reduce_window(const Operation& op) {
  constexpr int64_t kLongestWindow = 4096;
  Value x = op.input(0);
  const Value initial = reshape(op.input(1), {});
  const std::optional<B> kind = combination(op, "body_subgraph_index", x.dtype());
  if (!kind) refuse("its subgraph combines nothing");
  const auto entry = [&](std::string_view option, int64_t axis) {
    const int64_t number = op.options().ints(option).empty() ? 1 : for_each_axis(op, option)[axis];
    require(number > 0, "{} must be positive", option);
    return number;
  };
  const bool pads = !op.options().ints("padding").empty();
  const Ints padding = pads ? for_each_axis(op, "padding", 2) : Ints(2 * x.rank());
  for (const int64_t axis : iota(0, x.rank())) {
    x = spaced(x, axis, entry("base_dilations", axis) - 1, initial);
    x = pad_axis(x, axis, padding[2 * axis], padding[2 * axis + 1], initial);
  }
  for (const int64_t axis : iota(0, x.rank())) {
    const int64_t taps = entry("window_dimensions", axis);
    const Dim dilation = entry("window_dilations", axis);
    refuse_unless(taps <= kLongestWindow, "windows above {} are not supported", kLongestWindow);
    const auto seen_by = [&](int64_t tap) {
      const Dim end = max(x.dim(axis) - dilation * (taps - 1 - tap), 0);
      return slice(x, axis, dilation * tap, end, entry("window_strides", axis));
    };
    Value combined = seen_by(0);
    for (const int64_t tap : iota(1, taps)) combined = binary(*kind, combined, seen_by(tap));
    x = combined;
  }
  return binary(*kind, x, initial);
}

/// The windows of an operand that a gather reads or a scatter writes.
///
/// The operand is seen as rows. Its `moved` axes, along which a window has a start or is short,
/// number the rows, and the others lie within each row.
class Windows {
 public:
  /// `mapped` names the axis of each entry of an index, and `lengths` is the shape of a window.
  Windows(const Operation& op, const Ints& mapped, const Dims& lengths)
      : operand_(op.input(0)), mapped_(mapped), lengths_(lengths) {
    require_axes(mapped, operand_.rank());
    require(std::ssize(lengths) == operand_.rank(), "a window {} does not suit {}", lengths,
            operand_.type());
    Value indices = op.indices(1);
    const int64_t vector_axis = op.options().integer("index_vector_dim");
    indices = vector_axis == indices.rank() ? unsqueeze(indices, {-1})
                                            : move_axis(indices, vector_axis, -1);
    batch_ = sublist(indices.shape(), 0, indices.rank() - 1);
    starts_ = reshape(indices, {product(batch_), std::ssize(mapped)});
    for (const int64_t axis : iota(0, operand_.rank())) {
      if (contains(mapped, axis) || lengths[axis] != operand_.dim(axis)) moved_.push_back(axis);
    }
    order_ = chain(moved_, other_axes(moved_, operand_.rank()));
  }

  const Dims& batch() const { return batch_; }
  Value rows() const { return flatten_2d(transpose(operand_, order_), std::ssize(moved_)); }
  Value from_rows(Value rows) const {
    return transpose(reshape(rows, pick(operand_.shape(), order_)), inverse_permutation(order_));
  }

  /// The rows of all windows, one after the other, with each window moved until it fits.
  Value clamped_positions() const { return positions(/*clamps=*/true); }
  /// The same where they are. A row outside the operand is given as the one after its last.
  Value exact_positions() const { return positions(/*clamps=*/false); }

  /// Between those rows and [windows, lengths...].
  Value to_windows(Value rows) const {
    const Value windows = reshape(rows, chain({product(batch_)}, pick(lengths_, order_)));
    return transpose(windows, after_first(inverse_permutation(order_)));
  }
  Value to_rows(Value windows) const {
    return flatten_2d(transpose(windows, after_first(order_)), 1 + std::ssize(moved_));
  }

 private:
  static Ints after_first(Ints axes) {
    for (int64_t& axis : axes) ++axis;
    return chain({0}, axes);
  }

  Value positions(bool clamps) const {
    Builder& b = operand_.builder();
    Value row = full(b, {starts_.dim(0), 1}, 0, DType::kInt64);
    Value inside = full(b, row.shape(), 1, DType::kBool);
    for (const int64_t axis : moved_) {
      const Value size = size_value(b, operand_.dim(axis));
      const int64_t entry = std::ranges::find(mapped_, axis) - mapped_.begin();
      Value start = contains(mapped_, axis) ? slice(starts_, 1, entry, entry + 1) : b.ints({0});
      if (clamps) start = minimum(maximum(start, 0), size - size_value(b, lengths_[axis]));
      const Value position = unsqueeze(start + arange(b, lengths_[axis]), {-2});
      row = flatten_2d(unsqueeze(row, {2}) * size + position, 1);
      inside =
          flatten_2d(unsqueeze(inside, {2}) & greater_equal(position, 0) & less(position, size), 1);
    }
    return flatten(clamps ? row : select(inside, row, size_value(b, rows().dim(0))));
  }

  Value operand_;
  Ints mapped_;
  Dims lengths_;
  Dims batch_;
  Value starts_;
  Ints moved_;
  Ints order_;
};

Value read_general_gather(const Operation& op) {
  const Options& options = op.options();
  const Dims lengths = to_dims(options.ints("slice_sizes"));
  const Windows windows(op, options.ints("start_index_map"), lengths);
  const Value taken =
      windows.to_windows(gather_in_range(windows.rows(), windows.clamped_positions(), 0));
  const Dims kept =
      pick(lengths, other_axes(options.ints("collapsed_slice_dims"), std::ssize(lengths)));
  const Value result = reshape(taken, chain(windows.batch(), kept));
  const Ints& offsets = options.ints("offset_dims");
  require_axes(offsets, result.rank());
  return transpose(result, inverse_permutation(chain(other_axes(offsets, result.rank()), offsets)));
}

ScatterMode scatter_mode(std::optional<B> kind) {
  if (!kind) return ScatterMode::kReplace;
  if (kind == B::kAdd) return ScatterMode::kAdd;
  if (kind == B::kMul) return ScatterMode::kMul;
  return kind == B::kMin || kind == B::kAnd ? ScatterMode::kMin : ScatterMode::kMax;
}

Value read_scatter(const Operation& op) {
  const Options& options = op.options();
  refuse_unless(op.input_count() == 3, "several operands are not supported");
  const Value x = op.input(0);
  const Value updates = op.input(2);
  const Ints& spans = options.ints("update_window_dims");
  const Ints spanned = other_axes(options.ints("inserted_window_dims"), x.rank());
  require_axes(spans, updates.rank());
  require(spans.size() == spanned.size(), "updates {} do not suit {}", updates.type(), x.type());
  Dims lengths(x.rank(), 1);
  for (size_t i = 0; i < spans.size(); ++i) lengths[spanned[i]] = updates.dim(spans[i]);

  const Windows windows(op, options.ints("scatter_dims_to_operand_dims"), lengths);
  const Value ordered = transpose(updates, chain(other_axes(spans, updates.rank()), spans));
  const Value rows = windows.to_rows(reshape(ordered, chain({product(windows.batch())}, lengths)));
  const ScatterNd scatter{
      scatter_mode(combination(op, "update_computation_subgraph_index", x.dtype())), false};
  const Value with_spare = pad_axis(windows.rows(), 0, 0, 1);
  const Value result =
      op.builder().add(scatter, with_spare, unsqueeze(windows.exact_positions(), {1}), rows);
  return windows.from_rows(slice(result, 0, 0, -1));
}

}  // namespace

Importers stablehlo_importers() {
  using enum Importer::Style;
  return {
      {"STABLEHLO_AND", read_and},
      {"STABLEHLO_GATHER", {read_general_gather, kMoves}},
      {"STABLEHLO_PAD", {read_interior_pad, kKeepsScale}},
      {"STABLEHLO_REDUCE_WINDOW", read_reduce_window},
      {"STABLEHLO_SCATTER", read_scatter},
      {"STABLEHLO_SHIFT_LEFT", read_shift_left},
  };
}

}  // namespace pippin::tflite
