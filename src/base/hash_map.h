// Tables for what a large graph has once a node. They hold their entries in one block, so an
// insertion moves the others: keep no reference to an entry.
#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <cstdint>

namespace pippin {

/// The tables index by a hash's low bits, in which addresses and small sums hardly differ.
inline size_t mixed(uint64_t hash) {
  hash *= 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 32);
}

template <class Key>
struct MixedHash {
  size_t operator()(const Key& key) const { return mixed(std::hash<Key>()(key)); }
};

/// By default a table doubles when it is half full.
template <class Table>
struct Compact : Table {
  static constexpr float kMostLoad = 0.8F;
  Compact() { this->max_load_factor(kMostLoad); }
};

template <class Key, class T>
using HashMap = Compact<tsl::robin_map<Key, T, MixedHash<Key>, std::equal_to<>,
                                       std::allocator<std::pair<Key, T>>, /*StoreHash=*/true>>;

template <class Key, class Hash = MixedHash<Key>, class Equal = std::equal_to<>>
using HashSet = Compact<tsl::robin_set<Key, Hash, Equal, std::allocator<Key>, /*StoreHash=*/true>>;

}  // namespace pippin
