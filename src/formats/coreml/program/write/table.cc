#include "formats/coreml/program/write/table.h"

#include "base/lists.h"
#include "formats/coreml/program/write/write.h"
#include "ops/formulas.h"
#include "ops/quantize.h"
#include "ops/remedies.h"
#include "ops/shape.h"

namespace pippin::coreml {
namespace {

constexpr int64_t kHighestRank = 5;

Values no_remedy(const Node& /*node*/) { return {}; }

Legality check_tensors(const Node& node) {
  Values values = chain(node.inputs, node.outputs());
  std::erase(values, Value());
  for (const Value value : values) {
    if (!value.type().is_tensor()) {
      return Objection{"Core ML has no maps or optionals, and sequences only of a fixed length"};
    }
    if (value.dtype() == DType::kString)
      return Objection{"an ML Program cannot compute on text", no_remedy};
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

Legality check_element_type(Takes takes, DType dtype) {
  if (takes == Takes::kAnything || is_float(dtype)) return {};
  if (takes == Takes::kNumbers) {
    return needs(dtype != DType::kBool, "Core ML's op takes no bools",
                 [](const Node& node) { return computed_in(DType::kInt32, node); });
  }
  return Objection{"Core ML's op takes only floats"};
}

}  // namespace

const Lowering* lowering_of(const Op& op) {
  static const auto rows = [] {
    std::unordered_map<const OpInfo*, Lowering> all;
    for (const auto family : {elementwise_lowerings, shape_lowerings, index_lowerings,
                              layer_lowerings, image_lowerings, quantize_lowerings}) {
      for (const Lowering& row : family()) all.emplace(row.op, row);
    }
    return all;
  }();
  const auto found = rows.find(&op.info());
  return found != rows.end() ? &found->second : nullptr;
}

bool has_fixed_inputs(const Node& node, size_t first) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && !is_weight(node.inputs[i])) return false;
  }
  return true;
}

Legality ProgramTarget::check(const Node& node) const {
  if (node.as<Const>() != nullptr) return {};  // Its users decide what it may be.
  if (Legality verdict = check_tensors(node)) return verdict;
  const Lowering* row = lowering_of(node.op);
  if (row == nullptr)
    return Objection{fmt::format("Core ML has nothing like '{}'", node.op.name())};
  if (Legality verdict = check_element_type(row->takes, node.input(0).dtype())) return verdict;
  return row->check != nullptr ? row->check(node, version_.spec) : Legality();
}

}  // namespace pippin::coreml
