#pragma once

#include <cstdint>
#include <vector>

namespace pippin {

/// The signal at another rate, through a windowed sinc that keeps nine tenths of the band that both
/// rates hold. The first samples coincide.
std::vector<float> resampled(const std::vector<float>& signal, int64_t from, int64_t to);

}  // namespace pippin
