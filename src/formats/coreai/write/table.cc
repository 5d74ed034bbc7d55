#include "formats/coreai/write/table.h"

#include "base/lists.h"
#include "formats/coreai/write/write.h"
#include "ops/elementwise.h"

namespace pippin::coreai {

const Lowering* lowering_of(const Op& op) {
  static const auto table = [] {
    std::unordered_map<const OpInfo*, const Lowering*> rows;
    for (const auto family :
         {control_lowerings(), elementwise_lowerings(), index_lowerings(), layer_lowerings(),
          norm_lowerings(), quantize_lowerings(), shape_lowerings(), transformer_lowerings()}) {
      for (const Lowering& row : family) rows[row.op] = &row;
    }
    return rows;
  }();
  const auto found = table.find(&op.info());
  return found == table.end() ? nullptr : found->second;
}

Legality check_type(const Type& type) {
  if (!type.is_tensor()) return Objection{"Core AI has no sequences, maps or optionals"};
  if (!kStored.has(type.dtype())) return Objection{fmt::format("Core AI has no {}", type.dtype())};
  return {};
}

Legality CoreAiTarget::check(const Node& node) const {
  for (const Value value : chain(node.inputs, node.outputs())) {
    if (Legality verdict = value ? check_type(value.type()) : Legality()) return verdict;
  }
  if (node.as<Const>() != nullptr) return {};
  const Lowering* row = lowering_of(node.op);
  if (row == nullptr) return Objection{fmt::format("Core AI has no {}", node.op.name())};
  if (const Value data = node.input(node.as<Select>() != nullptr ? 1 : 0)) {
    if (Legality verdict = check_dtype(node.op.name(), data.dtype(), row->dtypes)) return verdict;
  }
  return row->check(node);
}

}  // namespace pippin::coreai
