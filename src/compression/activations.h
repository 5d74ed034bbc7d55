#pragma once

#include "base/progress.h"
#include "ir/module.h"
#include "verification/inputs/sample_inputs.h"

namespace pippin {

/// Rounds to 8 bits what convolutions and products read and give, in ranges found on real samples,
/// but not where that does most harm. Gives the share of those layers' multiply-adds that read
/// bytes.
double quantise_activations(Module& module, const std::map<std::string, SampleInputs>& samples,
                            const Progress& progress);

}  // namespace pippin
