// Compares all the functions of a converted model with their sources.
#pragma once

#include "verification/verifier.h"

namespace pippin {

/// Fails on a sample that none of the functions takes.
void require_samples_fit(const std::vector<Arrays>& samples, const Outline& outline);

/// `source` has its meanings. Only the functions made from `entry` are tried, unless it is empty.
/// What Pippin cannot run or make up inputs for is inconclusive, and no error.
Verification compare_models(const ModelFile& source, const ModelFile& converted,
                            const std::string& entry, const VerifyOptions& options);

}  // namespace pippin
