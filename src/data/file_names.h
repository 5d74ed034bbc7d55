#pragma once

#include <string>

#include "base/words.h"

namespace pippin {

/// Sorts as people count: "step_2" comes before "step_10".
bool in_natural_order(const std::string& first, const std::string& second);

/// A list for a message, which ends with "and 5 more" if it is long.
std::string first_few(const std::vector<std::string>& names);

}  // namespace pippin
