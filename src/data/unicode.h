#pragma once

#include <string>
#include <string_view>

namespace pippin {

/// The text of a file in UTF-8 or, after a byte order mark, UTF-16. It comes as UTF-8 with no mark.
std::string decode_text(std::string_view raw);

}  // namespace pippin
