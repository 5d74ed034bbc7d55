#include "ops/retype.h"

#include "ops/remedies.h"

namespace pippin {

Legality check_dtype(std::string_view op, DType dtype, DTypeSet taken) {
  if (taken.has(dtype)) return {};
  Objection objection{fmt::format("{} does not take {}", op, dtype)};
  for (const DType wide : {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    if (!taken.has(wide) || !(dtype == DType::kBool || holds_all_of(wide, dtype))) continue;
    objection.remedy = [wide](const Node& node) { return computed_in(wide, node); };
    break;
  }
  return objection;
}

}  // namespace pippin
