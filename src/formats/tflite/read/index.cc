// Operators that read, write or find elements by their positions.
#include "ops/index.h"

#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/reduce.h"

namespace pippin::tflite {
namespace {

Value read_gather(const Operation& op) {
  const Value x = op.input(0);
  const Value indices = op.stored(1);
  const int64_t batch_dims = op.options().integer("batch_dims");
  const Gather lookup{.axis = resolve_axis(op.options().integer("axis"), x.rank()),
                      .batch_dims = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims,
                      .wraps = false};
  return op.builder().add(lookup, x, indices);
}

Value read_gather_nd(const Operation& op) {
  return op.builder().add(GatherNd{.wraps = false}, op.input(0), op.stored(1));
}

Value read_embedding_lookup(const Operation& op) {
  return gather_in_range(op.input(1), op.stored(0), 0);
}

/// A key that is not in the table gives zeros. The second result says which keys were found.
Values read_hashtable_lookup(const Operation& op) {
  require_rank(op.stored(0), 1, "the keys to look up");
  const Value matches = cast(equal(unsqueeze(op.stored(0), {1}), op.stored(1)), DType::kInt32);
  const Value found = reduce_max(matches, {1});
  const Value rows = gather_in_range(op.input(2), arg_max(matches, 1), 0);
  const Value nothing = op.builder().constant(Tensor::zeros(rows.dtype(), {}));
  return {select(along(greater(found, 0), 0, rows.rank()), rows, nothing),
          cast(found, DType::kUInt8)};
}

Value scatter(ScatterMode mode, Value x, Value indices, Value updates) {
  return x.builder().add(ScatterNd{mode, false}, x, indices, updates);
}

Value read_scatter_nd(const Operation& op) {
  Builder& b = op.builder();
  const Value updates = op.input(1);
  const Value zeros = b.add(Expand{}, b.scalar(0, updates.dtype()), op.indices(2));
  const ScatterMode mode = updates.dtype() == DType::kBool ? ScatterMode::kMax : ScatterMode::kAdd;
  return scatter(mode, zeros, op.stored(0), updates);
}

Value read_sparse_to_dense(const Operation& op) {
  Value indices = op.stored(0);
  if (indices.rank() < 2) indices = unsqueeze(flatten(indices), {1});
  const Value background = op.builder().add(Expand{}, reshape(op.input(3), {}), op.indices(1));
  return scatter(ScatterMode::kReplace, background, indices, expand(op.input(2), {indices.dim(0)}));
}

/// The start is clamped so that the update fits.
Value read_dynamic_update_slice(const Operation& op) {
  Builder& b = op.builder();
  const Value x = op.input(0);
  Value update = op.input(1);
  require_rank(update, x.rank(), "the update");
  require_shape(op.indices(2), {x.rank()}, "starts");
  Value covered;
  for (const int64_t axis : iota(0, x.rank())) {
    const Dim length = update.dim(axis);
    require(length.lowest() <= x.dim(axis).highest(), "the update is larger than {}", x.type());
    if (length == x.dim(axis)) continue;
    const Value latest = size_value(b, x.dim(axis) - length);
    const Value start = minimum(maximum(take(op.indices(2), 0, axis), 0), latest);
    const Value offset = arange(b, x.dim(axis)) - start;
    const Value source = padded_source(offset, size_value(b, length), Pad::Mode::kEdge);
    if (length != 1) update = gather_in_range(update, source, axis);
    const Value inside = along(equal(offset, source), axis, x.rank());
    covered = covered ? covered & inside : inside;
  }
  return covered ? select(covered, update, x) : update;
}

/// Rows with a negative segment go to one more segment, which is then dropped.
Value combine_segments(ScatterMode mode, Value x, Value segments, Value count) {
  Builder& b = x.builder();
  double identity = mode == ScatterMode::kMul ? 1 : 0;
  if (mode == ScatterMode::kMax) identity = lowest_value(x.dtype());
  if (mode == ScatterMode::kMin) identity = highest_value(x.dtype());
  const Value rows = reshape(count, {1});
  const Value shape = concat({rows + 1, sizes(b, sublist(x.shape(), segments.rank()))}, 0);
  const Value empty = b.add(Expand{}, b.scalar(identity, x.dtype()), shape);
  const Value positions = unsqueeze(select(less(segments, 0), reshape(count, {}), segments), {-1});
  return slice(scatter(mode, empty, positions, x), 0, 0, -1);
}

template <ScatterMode kMode>
Value read_unsorted_segments(const Operation& op) {
  return combine_segments(kMode, op.input(0), op.indices(1), op.indices(2));
}

Value read_segment_sum(const Operation& op) {
  const Value segments = op.indices(1);
  return combine_segments(ScatterMode::kAdd, op.input(0), segments, reduce_max(segments, {0}) + 1);
}

Value read_one_hot(const Operation& op) {
  const Value hot = one_hot(op.stored(0), reshape(op.indices(1), {}), op.options().integer("axis"));
  return select(hot, reshape(op.input(2), {}), reshape(op.input(3), {}));
}

Values read_top_k(const Operation& op) {
  const Value x = op.input(0);
  const TopK search{.axis = x.rank() - 1, .dtype = op.output_dtype(1)};
  return op.builder().add_node(search, {x, reshape(op.indices(1), {})});
}

Value read_where(const Operation& op) {
  return op.builder().add(NonZero{op.output_dtype()}, op.stored(0));
}

Values read_unique(const Operation& op) {
  const Value x = op.input(0);
  require_rank(x, 1, "its input");
  const Values found = op.builder().add_node(UniqueRows{.sorted = false}, {unsqueeze(x, {1})});
  return {gather_in_range(x, found[0], 0), cast(found[1], op.output_dtype(1))};
}

Value diagonal_mask(Builder& b, const Dim& rows, const Dim& columns) {
  return equal(unsqueeze(arange(b, rows), {1}), arange(b, columns));
}

Value read_matrix_diag(const Operation& op) {
  const Value x = op.input(0);
  return select(diagonal_mask(op.builder(), x.dim(-1), x.dim(-1)), unsqueeze(x, {-1}), 0);
}

Value read_matrix_set_diag(const Operation& op) {
  const Value x = op.input(0);
  const Value diagonal = op.input(1);
  const Value by_row = unsqueeze(pad_axis(diagonal, -1, 0, x.dim(-2) - diagonal.dim(-1)), {-1});
  return select(diagonal_mask(op.builder(), x.dim(-2), x.dim(-1)), by_row, x);
}

}  // namespace

Importers index_importers() {
  using enum Importer::Style;
  return {
      {"DYNAMIC_UPDATE_SLICE", {read_dynamic_update_slice, kMoves}},
      {"EMBEDDING_LOOKUP", {read_embedding_lookup, kMoves}},
      {"GATHER", {read_gather, kMoves}},
      {"GATHER_ND", {read_gather_nd, kMoves}},
      {"HASHTABLE_LOOKUP", read_hashtable_lookup},
      {"MATRIX_DIAG", read_matrix_diag},
      {"MATRIX_SET_DIAG", {read_matrix_set_diag, kMoves}},
      {"ONE_HOT", read_one_hot},
      {"SCATTER_ND", read_scatter_nd},
      {"SEGMENT_SUM", read_segment_sum},
      {"SPARSE_TO_DENSE", {read_sparse_to_dense, kKeepsScale}},
      {"TOPK_V2", {read_top_k, kKeepsScale}},
      {"UNIQUE", {read_unique, kKeepsScale}},
      {"UNSORTED_SEGMENT_MAX", read_unsorted_segments<ScatterMode::kMax>},
      {"UNSORTED_SEGMENT_MIN", read_unsorted_segments<ScatterMode::kMin>},
      {"UNSORTED_SEGMENT_PROD", read_unsorted_segments<ScatterMode::kMul>},
      {"UNSORTED_SEGMENT_SUM", read_unsorted_segments<ScatterMode::kAdd>},
      {"WHERE", read_where},
  };
}

}  // namespace pippin::tflite
