// Protobuf's strings are UTF-8, and its parsers reject a whole message for one that is not.
#pragma once

#include <string>
#include <string_view>

namespace pippin::wire {

/// The text with each byte that is not part of a character spelled out, as "\xe9".
std::string as_utf8(std::string_view text);

/// The text itself, which is data and so must not change. Refuses it if it is not UTF-8.
const std::string& exact_utf8(const std::string& text);

}  // namespace pippin::wire
