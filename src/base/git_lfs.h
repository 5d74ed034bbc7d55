#pragma once

#include <string_view>

namespace pippin {

/// Whether a file is the few lines that Git leaves in place of a large file that was not fetched.
inline bool is_lfs_pointer(std::string_view content) {
  constexpr size_t kLongestPointer = 1024;
  return content.size() <= kLongestPointer && content.starts_with("version https://git-lfs");
}

}  // namespace pippin
