// Detections come as rows in an order that a last digit can change.
#pragma once

#include "verification/judge/exposure.h"
#include "verification/judge/output_traits.h"
#include "verification/judge/policy.h"

namespace pippin {

/// Matches the boxes of output `boxes` by their overlap and their labels, and puts the rows of all
/// the selected outputs of `got` in the order of `want`. A row without a close match becomes the
/// source's own, so that it counts only here. Gives those that are missed or spurious, out of the
/// source's.
Reading match_detections(size_t boxes, const std::vector<OutputTraits>& traits,
                         const Policy& policy, const OutputValues& want, OutputValues& got);

}  // namespace pippin
