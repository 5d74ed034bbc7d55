#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/constant.h"
#include "ir/type.h"

namespace pippin {

class Builder;
struct Node;

/// The elements of a small integer or bool tensor, as far as they are known without running.
using Contents = std::vector<std::optional<Dim>>;

/// A node's result or a graph's parameter.
struct ValueData {
  Type type;
  Builder* builder = nullptr;  ///< Set while the graph is being built.
  const Node* producer = nullptr;
  Contents contents = {};
  std::string name = {};  ///< What the source model calls it, if it has it.
  int64_t uses = 0;
  size_t number = 0;  ///< Tells it from its builder's other values.
};

/// A handle on a value of a graph. A null one stands for an optional input that is left out.
class Value {
 public:
  Value() = default;
  explicit Value(ValueData* data) : data_(data) {}

  explicit operator bool() const { return data_ != nullptr; }
  bool operator==(const Value& other) const = default;
  /// Fails on a null handle.
  ValueData& data() const;

  const Type& type() const { return data().type; }
  DType dtype() const { return type().dtype(); }
  const Dims& shape() const { return type().shape(); }
  int64_t rank() const { return type().rank(); }
  /// A negative axis counts from the end.
  const Dim& dim(int64_t axis) const;
  Dim size() const { return product(shape()); }

  /// Only while its graph is being built.
  Builder& builder() const;
  /// Null for a parameter.
  const Node* producer() const { return data().producer; }
  /// The op that produces the value, if it is a T.
  template <class T>
  const T* produced_by() const;
  /// An input of the producer.
  Value operand(size_t index) const;
  /// Whether at most one node or result reads the value.
  bool has_one_use() const { return data().uses <= 1; }

  /// Null unless the value is a constant.
  const Constant* constant() const;
  /// The number that a constant of one element holds.
  std::optional<double> scalar() const;
  /// One entry an element. Refuses if even the number of elements is not known.
  Contents contents() const;
  /// The elements of a constant. Otherwise refuses, calling the value `what`.
  Tensor tensor(std::string_view what) const;
  Ints ints(std::string_view what) const { return tensor(what).to_ints(); }

 private:
  ValueData* data_ = nullptr;
  friend struct std::hash<Value>;
};

using Values = std::vector<Value>;

}  // namespace pippin

template <>
struct std::hash<pippin::Value> {
  size_t operator()(pippin::Value value) const { return std::hash<void*>()(value.data_); }
};
