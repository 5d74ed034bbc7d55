#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"

namespace pippin {

/// An index of a list, which must outlive it unchanged. A model can have thousands of ports.
template <class Item>
class ByName {
 public:
  ByName() = default;
  template <class Name = std::string Item::*>
  explicit ByName(const std::vector<Item>& items, Name name = &Item::name) {
    for (const Item& item : items) items_.try_emplace(std::invoke(name, item), &item);
  }
  template <class... Name>
  explicit ByName(std::vector<Item>&& temporary, Name...) = delete;

  /// The first item of this name, or null.
  const Item* find(std::string_view name) const {
    const auto found = items_.find(name);
    return found != items_.end() ? found->second : nullptr;
  }
  bool contains(std::string_view name) const { return items_.contains(name); }

 private:
  HashMap<std::string_view, const Item*> items_;
};

}  // namespace pippin
