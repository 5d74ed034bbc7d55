#pragma once

#include "report/results.h"

namespace pippin {

/// Reads each function of a file that has just been written, strictly and without its weights, and
/// refuses one that breaks a rule of its format. Where the file holds another range than was asked
/// for, `done` gets that range and a notice.
void read_back(const std::string& path, bool may_hold_foreign_nodes, Conversion& done);

}  // namespace pippin
