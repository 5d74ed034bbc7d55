#include "formats/coreml/limits/tensors.h"

#include "base/lists.h"
#include "ops/formulas.h"
#include "ops/remedies.h"
#include "ops/shape.h"

namespace pippin::coreml {

Values no_remedy(const Node& /*node*/) { return {}; }

Legality check_tensors(const Node& node, std::string_view kind) {
  constexpr int64_t kHighestRank = 5;
  Values values = chain(node.inputs, node.outputs());
  std::erase(values, Value());
  for (const Value value : values) {
    if (!value.type().is_tensor()) {
      return Objection{"Core ML has no maps or optionals, and sequences only of a fixed length"};
    }
    if (value.dtype() == DType::kString)
      return Objection{fmt::format("{} cannot compute on text", kind), no_remedy};
    if (is_float(value.dtype()) && bit_width(value.dtype()) < 16) {
      return Objection{fmt::format("Core ML has no {}", value.dtype())};
    }
  }
  for (const Value value : values) {
    const bool is_shape_of_scalar = node.as<Reshape>() != nullptr && value == node.input(1);
    if (!contains(value.shape(), 0) || is_shape_of_scalar) continue;
    return Objection{"Core ML has no empty tensors", without_empty_inputs};
  }
  if (needs_fp64_input(node))
    return Objection{"Core ML has no f64, and f32 makes -1 of an input near it", no_remedy};
  if (gives_empty_tensor(node))
    return Objection{"Core ML has no empty tensors", without_empty_inputs};
  for (const Value value : values) {
    if (value.rank() <= kHighestRank) continue;
    return Objection{"Core ML's tensors have at most 5 axes",
                     [](const Node& high) { return with_lower_rank(high, kHighestRank); }};
  }
  return {};
}

}  // namespace pippin::coreml
