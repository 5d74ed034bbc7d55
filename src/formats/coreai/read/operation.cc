#include "formats/coreai/read/operation.h"

#include "base/lists.h"
#include "ops/elementwise.h"

namespace pippin::coreai {

Value OpView::input(size_t index) const {
  require(index < inputs_.size() && inputs_[index], "expects a tensor as operand {}", index);
  return inputs_[index];
}

Value OpView::whole(size_t index) const {
  const Value x = input(index);
  require(is_integer(x.dtype()) && bit_width(x.dtype()) <= 32,
          "expects integers of 32 bits as operand {}, got {}", index, x.type());
  // No importer makes a cast to u32 that wraps, so sizes need not pass through that type.
  const bool is_detour = x.dtype() == DType::kUInt32 && x.produced_by<Cast>() != nullptr &&
                         is_integer(x.operand(0).dtype());
  return cast(is_detour ? x.operand(0) : x, DType::kInt64);
}

Ints OpView::ints(size_t index, std::string_view what) const {
  constexpr int64_t kLongest = 1 << 16;
  require(input(index).size().highest() <= kLongest, "expects a short list as its {}, got {}", what,
          input(index).type());
  return input(index).ints(what);
}

int64_t OpView::number(size_t index, std::string_view what) const {
  const Ints numbers = ints(index, what);
  require(numbers.size() == 1, "expects one number as its {}, got {}", what, numbers);
  return numbers.front();
}

int64_t OpView::axis(size_t index, int64_t rank) const {
  return resolve_axis(number(index, "axis"), rank);
}

StoredType OpView::result_type() const {
  require(!op_.results.empty(), "has no result");
  return code_.type_of(op_.results.front());
}

Import giving(std::function<Value(const OpView& op)> import) {
  return [import = std::move(import)](const OpView& op) { return Values{import(op)}; };
}

}  // namespace pippin::coreai
