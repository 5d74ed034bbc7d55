#include "data/unicode.h"

#include <utf8.h>

#include <algorithm>

#include "base/error.h"

namespace pippin {
namespace {

std::string from_utf16(std::string_view raw) {
  require(raw.size() % 2 == 0, "it starts as UTF-16, but ends in half a character");
  const size_t high = raw[0] == '\xfe' ? 0 : 1;
  std::u16string units;
  for (size_t i = 0; i < raw.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(raw[i + high]) << 8 |
                                   static_cast<uint8_t>(raw[i + 1 - high]));
  }
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    fail("it starts as UTF-16, but is not; save the file as UTF-8");
  }
}

}  // namespace

std::string decode_text(std::string_view raw) {
  const bool is_wide = raw.starts_with("\xff\xfe") || raw.starts_with("\xfe\xff");
  const std::string text = is_wide ? from_utf16(raw) : std::string(raw);
  const auto fault = std::min(utf8::find_invalid(text.begin(), text.end()),
                              std::find(text.begin(), text.end(), '\0'));
  require(fault == text.end(), "line {} is not UTF-8; save the file as UTF-8",
          std::count(text.begin(), fault, '\n') + 1);
  return utf8::starts_with_bom(text.begin(), text.end()) ? text.substr(3) : text;
}

}  // namespace pippin
