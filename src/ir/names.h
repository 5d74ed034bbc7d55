#pragma once

#include <string>

#include "base/hash_map.h"

namespace pippin {

/// Hands out names that differ from each other and from those taken.
class Names {
 public:
  /// Returns whether the name was free.
  bool take(const std::string& name);
  /// `wish` itself if it is free, or else with a number added.
  std::string fresh(const std::string& wish);

 private:
  HashSet<std::string> taken_;
  HashMap<std::string, int64_t> last_numbers_;
};

}  // namespace pippin
