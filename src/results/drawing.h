#pragma once

#include "results/findings.h"

namespace pippin::results {

bool can_be_drawn(const Findings& findings);

/// Saves the picture, at its own size, with the findings on it.
void save_drawing(const std::string& path, const Tensor& picture, const Findings& findings);

}  // namespace pippin::results
