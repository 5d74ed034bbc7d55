#pragma once

#include <string>

#include "base/words.h"

namespace pippin {

/// Sorts as people count: "step_2" comes before "step_10".
bool in_natural_order(const std::string& first, const std::string& second);

}  // namespace pippin
