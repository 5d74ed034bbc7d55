#include "wire/utf8.h"

#include <utf8.h>

#include "base/error.h"

namespace pippin::wire {

std::string as_utf8(std::string_view text) {
  std::string valid;
  for (auto next = text.begin(); next != text.end();) {
    const auto stray = utf8::find_invalid(next, text.end());
    valid.append(next, stray);
    if (stray == text.end()) break;
    valid += fmt::format("\\x{:02x}", static_cast<unsigned char>(*stray));
    next = stray + 1;
  }
  return valid;
}

const std::string& exact_utf8(const std::string& text) {
  const std::string valid = as_utf8(text);
  require(valid == text, "the text '{}' is not UTF-8", valid);
  return text;  // NOLINT(bugprone-return-const-ref-from-parameter): a copy could be large.
}

}  // namespace pippin::wire
