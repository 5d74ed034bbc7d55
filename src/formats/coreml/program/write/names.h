#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace pippin::coreml {

/// Hands out distinct names that MIL allows.
class Names {
 public:
  /// Whether the name was legal and free. If so, it is now taken.
  bool claim(const std::string& name);
  /// The nearest legal name to `hint` that is free.
  std::string fresh(std::string_view hint);

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> last_suffix_;
};

}  // namespace pippin::coreml
