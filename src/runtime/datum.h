#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace pippin {

/// What a value holds while a graph runs: a tensor, or else items. An optional has one or none, and
/// a map has its keys and its values.
struct Datum {
  Datum() = default;
  Datum(Tensor tensor) : tensor(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  explicit Datum(std::vector<Datum> items) : items(std::move(items)) {}

  Tensor tensor;
  std::vector<Datum> items;
};

using Data = std::vector<Datum>;

/// A Datum that an op reads, and may take away if it is the last to.
struct Argument {
  Datum& datum;
  bool is_spent;

  Datum take() const { return is_spent ? std::move(datum) : datum; }
};

/// Whether the op makes or takes a sequence or an optional.
bool is_container_op(const Op& op);
Datum run_container_op(const Op& op, const std::vector<Argument>& inputs);

}  // namespace pippin
