#include "base/format.h"

namespace pippin {

std::string format_bytes(int64_t count) {
  if (count < 1024) return fmt::format("{} B", count);
  auto size = static_cast<double>(count);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    size /= 1024;
    if (size < 1024) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} TiB", size / 1024);
}

}  // namespace pippin
