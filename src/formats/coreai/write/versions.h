#pragma once

#include "formats/coreai/write/program.h"

namespace pippin::coreai {

/// The latest of the dates on which these ops, and those in their regions, joined the dialect.
uint64_t version_needed(const std::vector<Operation>& ops);

}  // namespace pippin::coreai
