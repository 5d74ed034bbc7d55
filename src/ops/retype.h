// For a target that has an op, but not for the element type at hand.
#pragma once

#include <initializer_list>

#include "ir/target.h"

namespace pippin {

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= bit(dtype);
  }
  constexpr bool has(DType dtype) const { return (bits_ & bit(dtype)) != 0; }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  static constexpr uint32_t bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
  uint32_t bits_ = 0;
};

/// Objects unless `taken` has `dtype`. The remedy computes the node in the first type of `taken`
/// that holds every value of `dtype`, if there is one, and casts the results back.
Legality check_dtype(std::string_view op, DType dtype, DTypeSet taken);

}  // namespace pippin
