#pragma once

#include "measure/verification.h"
#include "sources/model_file.h"

namespace pippin {

/// Runs the unoptimised source and the converted model, which is read strictly, and compares them.
Verification verify(const ModelFile& source, const ModelFile& converted,
                    const VerifyOptions& options);

}  // namespace pippin
