// Finds out, by running a model, what it can compute in fp16.
#pragma once

#include "measure/sample_inputs.h"
#include "tuning/numerics.h"

namespace pippin {

/// Makes the model compute in fp16, but for what the static guards keep.
PrecisionReport lower_by_guards(Model& model);

/// Keeps in fp32 as little more as brings every output to `min_snr`, by default 40 dB. If the model
/// cannot be run or is too large, it falls back to the guards, with a notice.
PrecisionReport lower_by_search(Model& model, const SampleInputs& samples,
                                std::optional<double> min_snr, const Progress& progress);

}  // namespace pippin
