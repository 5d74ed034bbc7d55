#pragma once

#include <string>

namespace pippin {

/// In lower case, with its dot.
std::string extension_of(const std::string& path);

/// Sorts as people count: "step_2" comes before "step_10".
bool in_natural_order(const std::string& first, const std::string& second);

}  // namespace pippin
