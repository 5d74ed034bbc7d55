#pragma once

#include <string_view>

namespace pippin::fuzz {

/// Gives `data` to the named reader, and converts what it reads. Pippin's own errors are the right
/// answer to bad input, and are not thrown on.
void run(std::string_view target, std::string_view data);

}  // namespace pippin::fuzz
