#include "ops/index.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/recurrent.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results gather_op(OnnxNode& n) { return gather(n[0], n[1], n.axis(0)); }
Results gather_elements_op(OnnxNode& n) { return gather_elements(n[0], n[1], n.axis(0)); }
Results gather_nd(OnnxNode& n) {
  return n.builder().add(GatherNd{n.integer("batch_dims", 0)}, n[0], n[1]);
}

template <class Scatter>
Value scatter(OnnxNode& n, Scatter op) {
  using enum ScatterMode;
  const bool averages = n.text("reduction", "none") == "mean";
  op.mode = n.choice<ScatterMode>("reduction", "none",
                                  {{"none", kReplace},
                                   {"add", kAdd},
                                   {"mean", kAdd},
                                   {"mul", kMul},
                                   {"min", kMin},
                                   {"max", kMax}});
  Builder& b = n.builder();
  if (!averages) return b.add(op, n[0], n[1], n[2]);
  // The sums of a narrow type need not fit in it.
  const DType dtype = n[0].dtype();
  const DType wider = is_float(dtype) ? DType::kFloat32 : DType::kInt32;
  const DType wide = bit_width(dtype) < 32 ? wider : dtype;
  const auto ones_like = [&](Value x) { return full(b, x.shape(), 1, wide); };
  const Value sums = b.add(op, cast(n[0], wide), n[1], cast(n[2], wide));
  const Value counts = b.add(op, ones_like(n[0]), n[1], ones_like(n[2]));
  return cast(is_float(dtype) ? sums / counts : floor_divide(sums, counts), dtype);
}

Results scatter_elements(OnnxNode& n) { return scatter(n, ScatterElements{n.axis(0)}); }
Results scatter_nd(OnnxNode& n) { return scatter(n, ScatterNd{}); }

Results tensor_scatter(OnnxNode& n) {
  Builder& b = n.builder();
  const Value cache = n[0];
  const Value update = n[1];
  const int64_t axis = n.axis(-2);
  const int64_t rank = cache.rank();
  Value positions =
      add_if_given(along(arange(b, update.dim(axis)), axis, rank), along(n[2], 0, rank));
  if (n.choice<bool>("mode", "linear", {{"linear", false}, {"circular", true}})) {
    positions = mod(positions, size_value(b, cache.dim(axis)));
  }
  return b.add(ScatterElements{.axis = axis, .wraps = false}, cache,
               expand(positions, update.shape()), update);
}

Results top_k_op(OnnxNode& n) {
  n.ignore({"sorted"});  // Unsorted results may come in any order.
  const Value k = n.has("k") ? size_value(n.builder(), n.integer("k")) : n.scalar(1);
  return n.builder().add_node(TopK{n.axis(-1), n.flag("largest", true)}, {n[0], k});
}

Results non_zero(OnnxNode& n) {
  return transpose(n.builder().add(NonZero{}, with_rank(n[0], 1)), {1, 0});
}

Results compress(OnnxNode& n) {
  const Value positions = squeeze(n.builder().add(NonZero{}, n[1]), {1});
  return n.has("axis") ? gather_in_range(n[0], positions, n.axis())
                       : gather_in_range(flatten(n[0]), positions, 0);
}

Results one_hot_op(OnnxNode& n) {
  const Value depth = cast(n.scalar(1), DType::kInt64);
  const Value indices = cast(n[0], DType::kInt64);
  const Value hot = one_hot(n.opset() >= 11 ? wrap_negative(indices, depth) : indices, depth,
                            n.integer("axis", -1));
  return select(hot, take(n[2], 0, 1), take(n[2], 0, 0));
}

Results unique(OnnxNode& n) {
  const Value x = n.has("axis") ? n[0] : flatten(n[0]);
  const int64_t axis = n.has("axis") ? n.axis() : 0;
  const UniqueRows op{n.flag("sorted", true)};
  const Values found = n.builder().add_node(op, {flatten_2d(move_axis(x, axis, 0), 1)});
  return chain({gather_in_range(x, found[0], axis)}, found);
}

Results reverse_sequence(OnnxNode& n) {
  return reverse_sequences(n[0], n[1], n.axis(0, "time_axis"), n.axis(1, "batch_axis"));
}

}  // namespace

Importers index_importers() {
  return {
      {"Compress", 9, compress},
      {"Gather", 1, gather_op},
      {"GatherElements", 11, gather_elements_op},
      {"GatherND", 11, gather_nd},
      {"com.microsoft.GatherND", 1, gather_nd},
      {"NonZero", 9, non_zero},
      {"OneHot", 9, one_hot_op},
      {"ReverseSequence", 10, reverse_sequence},
      {"Scatter", 9, scatter_elements},
      {"ScatterElements", 11, scatter_elements},
      {"ScatterND", 11, scatter_nd},
      {"TensorScatter", 24, tensor_scatter},
      {"TopK", 1, top_k_op},
      {"Unique", 11, unique},
  };
}

}  // namespace pippin::onnx
