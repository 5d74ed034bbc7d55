// What the user should know of a command that went through.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"

namespace pippin {

struct Notice {
  /// A literal that programs can rely on. docs/json.md lists them.
  std::string_view code;
  std::string text;

  bool operator==(const Notice& other) const = default;
};

/// In the order in which they were added, each once.
class Notices {
 public:
  template <class... Args>
  void add(std::string_view code, fmt::string_view format, const Args&... args) {
    add({code, fmt::vformat(format, fmt::make_format_args(args...))});
  }
  void add(const Notice& notice);
  void add(const Notices& others);

  auto begin() const { return notices_.begin(); }
  auto end() const { return notices_.end(); }
  bool empty() const { return notices_.empty(); }
  std::vector<std::string> texts() const;

 private:
  std::vector<Notice> notices_;
};

}  // namespace pippin
