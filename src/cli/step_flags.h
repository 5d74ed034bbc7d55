#pragma once

#include "api/convert.h"
#include "cli/flags.h"

namespace pippin::cli {

/// --pre, --post, --pipeline and --opset.
void add_step_flags(Flags& flags, ConvertOptions& options);

}  // namespace pippin::cli
