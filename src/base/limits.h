// Limits on what a user can ask for. Each lies above real use, and docs/commands.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace pippin {

struct Limit {
  int64_t most;
  std::string_view things;

  /// Refuses a larger count.
  void enforce(int64_t count) const {
    refuse_unless(count <= most, "{} {} are more than the limit of {}", count, things, most);
  }
};

inline constexpr Limit kFunctionLimit{256, "functions"};
inline constexpr Limit kChunkLimit{32, "chunk lengths"};
inline constexpr Limit kCapacityLimit{1 << 20, "positions"};
inline constexpr Limit kSampleLimit{100'000, "samples"};
inline constexpr Limit kLabelLimit{1 << 20, "labels"};
inline constexpr Limit kPixelLimit{1 << 28, "pixels"};

}  // namespace pippin
