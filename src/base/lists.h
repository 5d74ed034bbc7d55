// Small operations on lists of sizes, axes and values.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/error.h"

namespace pippin {

/// first, first + 1, ... up to but not including `last`.
inline Ints iota(int64_t first, int64_t last) {
  Ints numbers;
  for (int64_t i = first; i < last; ++i) numbers.push_back(i);
  return numbers;
}

template <class Range, class T>
bool contains(const Range& items, const T& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

template <class Range, class T>
bool all_equal(const Range& items, const T& item) {
  return std::count(items.begin(), items.end(), item) == std::ssize(items);
}

/// items[first:last]
template <class T>
std::vector<T> sublist(const std::vector<T>& items, int64_t first, int64_t last) {
  require(0 <= first && first <= last && last <= std::ssize(items),
          "expects at least {} entries, got {}", std::max(first, last), items.size());
  return {items.begin() + first, items.begin() + last};
}

/// items[first:]
template <class T>
std::vector<T> sublist(const std::vector<T>& items, int64_t first) {
  return sublist(items, first, std::ssize(items));
}

template <class T>
std::vector<T> chain(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

template <class T>
std::vector<T> chain(std::vector<T> head, const std::vector<T>& middle,
                     const std::vector<T>& tail) {
  return chain(chain(std::move(head), middle), tail);
}

/// items[positions[0]], items[positions[1]], ...
template <class T>
std::vector<T> pick(const std::vector<T>& items, const Ints& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (const int64_t i : positions) {
    require(0 <= i && i < std::ssize(items), "{} is out of range for {} entries", i, items.size());
    picked.push_back(items[i]);
  }
  return picked;
}

/// The axes below `rank` that are not in `axes`.
inline Ints other_axes(const Ints& axes, int64_t rank) {
  Ints others = iota(0, rank);
  std::erase_if(others, [&](int64_t axis) { return contains(axes, axis); });
  return others;
}

inline Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse.at(permutation[i]) = i;
  return inverse;
}

inline Ints without_ones(Ints sizes) {
  std::erase(sizes, 1);
  return sizes;
}

inline Ints sorted(Ints numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

/// An axis in [0, rank), from one that may count from the end.
inline int64_t resolve_axis(int64_t axis, int64_t rank) {
  require(-rank <= axis && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

inline Ints resolve_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  return axes;
}

}  // namespace pippin
