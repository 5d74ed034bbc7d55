// Lets fmt print any Pippin type that has a to_string().
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pippin {

using Ints = std::vector<int64_t>;

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

/// Base of the formatters for types with a `to_string`.
struct PrintsAsString {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  /// fmt::format_to would instantiate all of fmt again in each translation unit.
  static auto print(const std::string& text, fmt::format_context& context) {
    return std::copy(text.begin(), text.end(), context.out());
  }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return print(to_string(value), context);
  }
};

/// A size as people read it, such as "1.5 MiB".
std::string format_bytes(int64_t count);

}  // namespace pippin

template <class T>
struct fmt::formatter<std::vector<T>> : pippin::PrintsAsString {
  auto format(const std::vector<T>& items, fmt::format_context& context) const {
    return print(fmt::format("[{}]", pippin::join(items, ",")), context);
  }
};
