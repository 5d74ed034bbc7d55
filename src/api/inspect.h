#pragma once

#include "api/request.h"
#include "report/results.h"

namespace pippin {

/// With a target system, it also tells whether the model converts for that, and how.
Inspection inspect(const ModelFile& file, const Request& request);

}  // namespace pippin
