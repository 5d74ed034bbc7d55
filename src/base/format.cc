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

// clang and GCC mangle this function's name differently, so a libfmt 9 from GCC lacks clang's.
#if defined(__clang__) && FMT_VERSION / 10000 == 9
#include <fmt/format.h>
template void fmt::detail::vformat_to(buffer<char>&, string_view,
                                      basic_format_args<FMT_BUFFER_CONTEXT(char)>, locale_ref);
#endif
