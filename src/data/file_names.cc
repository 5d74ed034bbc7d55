#include "data/file_names.h"

#include <algorithm>

#include "base/lists.h"

namespace pippin {
namespace {

/// The name with every number widened to the length that no file name exceeds.
std::string with_wide_numbers(std::string_view name) {
  constexpr size_t kWidth = 255;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0) key.append(kWidth - std::min(digits, kWidth), '0');
    key += name.substr(0, digits + 1);
    name.remove_prefix(std::min(digits + 1, name.size()));
  }
  return key;
}

}  // namespace

bool in_natural_order(const std::string& first, const std::string& second) {
  return std::pair(with_wide_numbers(first), first) < std::pair(with_wide_numbers(second), second);
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr int64_t kShown = 10;
  if (std::ssize(names) <= kShown) return join(names);
  return fmt::format("{} and {} more", join(sublist(names, 0, kShown)), names.size() - kShown);
}

}  // namespace pippin
