// Libraries that are loaded only when a file needs them.
#pragma once

#include <span>

namespace pippin {

/// The first of the system's copies that loads, or else the one that pip has put beside Pippin's
/// package, under this pattern. Null if there is none.
void* open_shared_library(std::span<const char* const> system_copies, const char* pip_pattern);

}  // namespace pippin
