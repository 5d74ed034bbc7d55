#include "ops/palette.h"

#include <bit>

#include "ir/builder.h"
#include "ops/checks.h"
#include "ops/index.h"
#include "ops/shape.h"

namespace pippin {

Type Palette::infer(Value indices, Value table) const {
  require(indices.dtype() == DType::kUInt8, "expects bytes as indices, got {}", indices.type());
  require_float(table);
  const bool has_groups = table.rank() == 2 && indices.rank() > 0 && table.dim(0) != 0 &&
                          floor_div(indices.dim(0), table.dim(0)) * table.dim(0) == indices.dim(0);
  require((table.rank() == 1 || has_groups) && contains(Dims{2, 4, 8, 16, 64, 256}, table.dim(-1)),
          "{} is not a palette", table.type());
  return indices.type().with_dtype(table.dtype());
}

Value Palette::decompose(Value indices, Value table) const {
  if (table.rank() == 1) return gather_in_range(table, indices, 0);
  const Value groups = reshape(indices, {table.dim(0), -1});
  return reshape(table.builder().add(Gather{1, 1, false}, table, groups), indices.shape());
}

int Palette::bits(Value table) {
  return std::countr_zero(static_cast<uint64_t>(table.dim(-1).value()));
}

}  // namespace pippin
