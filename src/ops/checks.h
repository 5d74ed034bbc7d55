// Conditions that many type rules share.
#pragma once

#include "base/lists.h"
#include "ir/builder.h"

namespace pippin {

inline void require_float(Value x) {
  require(is_float(x.dtype()), "expects floating-point input, got {}", x.type());
}

inline void require_number(Value x) {
  require(is_number(x.dtype()), "expects numbers, got {}", x.type());
}

inline void require_integer(Value x, std::string_view what) {
  require(is_integer(x.dtype()), "expects {} as integers, got {}", what, x.type());
}

inline void require_rank(Value x, int64_t rank, std::string_view what) {
  require(x.rank() == rank, "expects {} of rank {}, got {}", what, rank, x.type());
}

/// An input that is left out passes.
inline void require_same_dtype(Value x, Value other) {
  require(!other || other.dtype() == x.dtype(), "expects inputs of one element type, got {} and {}",
          x.type(), other ? other.type() : Type());
}

/// An input that is left out passes.
inline void require_shape(Value x, const Dims& shape, std::string_view what) {
  if (!x) return;
  require(std::equal(shape.begin(), shape.end(), x.shape().begin(), x.shape().end(), may_equal),
          "expects {} of shape {}, got {}", what, shape, x.type());
}

inline void require_axis(int64_t axis, int64_t rank) {
  require(0 <= axis && axis < rank, "axis {} is out of range for rank {}", axis, rank);
}

/// In range and without repeats.
inline void require_axes(const Ints& axes, int64_t rank) {
  for (const int64_t axis : axes) require_axis(axis, rank);
  require(std::ssize(other_axes(axes, rank)) + std::ssize(axes) == rank, "axes {} repeat", axes);
}

}  // namespace pippin
