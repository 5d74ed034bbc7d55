#include "ops/palette.h"

#include <bit>

#include "ops/checks.h"
#include "ops/index.h"

namespace pippin {

Type Palette::infer(Value indices, Value table) const {
  require(indices.dtype() == DType::kUInt8, "expects bytes as indices, got {}", indices.type());
  require_float(table);
  require(table.rank() == 1 && contains(Dims{4, 16, 64, 256}, table.dim(0)), "{} is not a palette",
          table.type());
  return indices.type().with_dtype(table.dtype());
}

Value Palette::decompose(Value indices, Value table) const {
  return gather_in_range(table, indices, 0);
}

int Palette::bits(Value table) {
  return std::countr_zero(static_cast<uint64_t>(table.dim(0).value()));
}

}  // namespace pippin
