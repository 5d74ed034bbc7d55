#include "formats/coreml/program/write/table.h"

#include "base/lists.h"
#include "formats/coreml/limits/tensors.h"
#include "formats/coreml/program/write/write.h"
#include "ops/quantize.h"
#include "ops/shape.h"

namespace pippin::coreml {
namespace {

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
  if (Legality verdict = check_tensors(node, "an ML Program")) return verdict;
  const Lowering* row = lowering_of(node.op);
  if (row == nullptr)
    return Objection{fmt::format("Core ML has nothing like '{}'", node.op.name())};
  if (Legality verdict = check_element_type(row->takes, node.input(0).dtype())) return verdict;
  return row->check != nullptr ? row->check(node, version_.spec) : Legality();
}

}  // namespace pippin::coreml
