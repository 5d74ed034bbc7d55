#include "ops/bits.h"

#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"

namespace pippin {
namespace {

int stored_bits(DType dtype) { return dtype == DType::kBool ? 8 : bit_width(dtype); }

}  // namespace

Type BitCast::infer(Value x) const {
  require(is_number(x.dtype()) && is_number(to) && bit_width(x.dtype()) == bit_width(to),
          "cannot take the bits of {} as {}", x.type(), to);
  refuse_unless(bit_width(to) >= 8, "taking the bits of {} is not supported", x.dtype());
  return x.type().with_dtype(to);
}

Value BitCast::decompose(Value x) const {
  refuse_unless(is_unsigned(x.dtype()) && bit_width(to) <= 16, "cannot take the bits of {} as {}",
                x.dtype(), to);
  const Tensor patterns = Tensor::vector(iota(0, int64_t{1} << bit_width(to))).cast(x.dtype());
  const Value table =
      x.builder().constant(Tensor::from_bytes(to, patterns.shape(), patterns.bytes()));
  return gather_in_range(table, cast(x, DType::kInt32), 0);
}

Value bit_cast(Value x, DType to) {
  require(stored_bits(x.dtype()) == stored_bits(to), "cannot take the bits of {} as {}", x.type(),
          to);
  if (x.dtype() == to || (!is_float(x.dtype()) && !is_float(to))) return cast(x, to);
  return x.builder().add(BitCast{to}, x.dtype() == DType::kBool ? cast(x, DType::kUInt8) : x);
}

Value bit_fields(Value words, int64_t width, int64_t axis) {
  const int64_t bits = bit_width(words.dtype());
  Values fields;
  for (int64_t low = 0; low < bits; low += width) {
    const Value high = low == 0 ? words : floor_divide(words, int64_t{1} << low);
    fields.push_back(low + width < bits ? mod(high, int64_t{1} << width) : high);
  }
  return stack(fields, axis);
}

}  // namespace pippin
