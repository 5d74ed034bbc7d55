#pragma once

#include "api/options.h"
#include "cli/flags.h"

namespace pippin::cli {

/// Adds a flag for each option that the command takes. They fill `request`.
void add_request_flags(Flags& flags, Command command, Request& request);

}  // namespace pippin::cli
