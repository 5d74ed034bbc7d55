#pragma once

#include "base/tensor.h"
#include "verification/judge/verdict.h"

namespace pippin {

/// The log-spectral distance of two waveforms in fp32, over the frames of `want` that are not
/// silent. What lies 60 dB below the loudest part of the spectrum is not heard, and does not count.
Reading spectral_distance(const Tensor& want, const Tensor& got);

}  // namespace pippin
