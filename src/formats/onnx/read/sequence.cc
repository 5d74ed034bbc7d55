#include "ops/sequence.h"

#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results construct(OnnxNode& n) { return make_sequence(n.builder(), n[0].dtype(), n.inputs()); }
Results empty(OnnxNode& n) {
  return make_sequence(n.builder(), n.dtype("dtype", DType::kFloat32), {});
}
Results length(OnnxNode& n) { return sequence_length(n[0]); }
Results at(OnnxNode& n) { return sequence_at(n[0], n.scalar(1)); }
Results insert(OnnxNode& n) { return sequence_insert(n[0], n.scalar(2), n[1]); }

Results erase(OnnxNode& n) {
  return sequence_erase(n[0], n[1] ? n.scalar(1) : n.builder().scalar(-1, DType::kInt64));
}

Results concat_items(OnnxNode& n) {
  return sequence_join(n[0], n.integer("axis"), n.flag("new_axis"));
}

Results split_to_sequence(OnnxNode& n) {
  Builder& b = n.builder();
  const int64_t axis = n.axis(0);
  const bool keep_dims = n.flag("keepdims", true);
  if (!n[1] && !keep_dims) return sequence_unstack(n[0], axis);
  if (n[1] && n[1].rank() > 0) return sequence_split(n[0], n[1], axis);
  const Value chunk = n[1] ? cast(n[1], DType::kInt64) : b.scalar(1, DType::kInt64);
  if (chunk.scalar() == 1.0) return sequence_split(n[0], expand(chunk, {n[0].dim(axis)}), axis);
  const Value size = size_value(b, n[0].dim(axis));
  const Value starts = b.add(Range{}, b.scalar(0, DType::kInt64), size, chunk);
  return sequence_split(n[0], minimum(size - starts, chunk), axis);
}

Results optional(OnnxNode& n) {
  const Types held = n.has("type") ? Types{n.type("type")} : Types{};
  if (n[0]) return n.builder().add(OptionalOp{OptionalOp::Kind::kSome}, n[0]);
  return n.builder().add(OptionalOp{OptionalOp::Kind::kNone, held});
}

Results has_element(OnnxNode& n) {
  return n[0] ? optional_has(n[0]) : n.builder().scalar(0, DType::kBool);
}
Results get_element(OnnxNode& n) { return optional_get(n[0]); }

}  // namespace

Importers sequence_importers() {
  return {
      {"ConcatFromSequence", 11, concat_items},
      {"Optional", 15, optional},
      {"OptionalGetElement", 15, get_element},
      {"OptionalHasElement", 15, has_element},
      {"SequenceAt", 11, at},
      {"SequenceConstruct", 11, construct},
      {"SequenceEmpty", 11, empty},
      {"SequenceErase", 11, erase},
      {"SequenceInsert", 11, insert},
      {"SequenceLength", 11, length},
      {"SplitToSequence", 11, split_to_sequence},
  };
}

}  // namespace pippin::onnx
