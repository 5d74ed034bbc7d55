#pragma once

#include <stdexcept>
#include <utility>

#include "ir/value.h"

namespace pippin {

/// A T for some of the values of one graph and its regions. Values are numbered as they are built,
/// so a walk through the graph is a walk through memory.
template <class T>
class ValueMap {
 public:
  /// A later call may move the entry.
  T& operator[](Value value) {
    const size_t number = value.data().number;
    if (number >= entries_.size()) entries_.resize(number + 1);
    auto& [key, held] = entries_[number];
    if (key && key != value) throw std::logic_error("values of two graphs meet in one map");
    key = value;
    return held;
  }

  bool contains(Value value) const {
    const size_t number = value.data().number;
    return number < entries_.size() && entries_[number].first == value;
  }

  const T& at(Value value) const {
    if (!contains(value)) throw std::out_of_range("a value is used before it is defined");
    return entries_[value.data().number].second;
  }

 private:
  std::vector<std::pair<Value, T>> entries_;
};

}  // namespace pippin
