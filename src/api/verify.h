#pragma once

#include "api/request.h"
#include "verification/functions.h"

namespace pippin {

/// The part of a settled request that a comparison needs. `source` is without its edits.
VerifyOptions verify_options(const ModelFile& source, const ModelFile& converted,
                             const Request& request, Effort effort);

/// The command: a thorough comparison, and its report if one is asked for.
Verification verify(const ModelFile& source, const ModelFile& converted, const Request& request);

}  // namespace pippin
