// What an output may take the place of.
#pragma once

#include <string>

namespace pippin {

/// Fails if replacing `output` would delete a file that is no part of the model there, or `report`,
/// which is yet to be written. `report` may be empty.
void require_nothing_lost(const std::string& output, const std::string& report);

/// The further parts of the model at this path. Empty if there is none that can be read.
std::vector<std::string> parts_named_by(const std::string& output);

}  // namespace pippin
