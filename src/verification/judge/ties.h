// An index or a label may differ where the scores behind it all but tie.
#pragma once

#include "verification/judge/exposure.h"
#include "verification/judge/output_traits.h"
#include "verification/judge/policy.h"

namespace pippin {

/// The choices that differ from the source's although its scores are clear, out of all the clear
/// ones. `got` has the shape of the source's output.
Reading changed_choices(const OutputValue& want, const Tensor& got, OutputTraits::Ranking ranking,
                        const Policy& policy);

/// The value with the indices of its best scores in place of its tensor.
OutputValue choices_behind(OutputValue value, OutputTraits::Ranking ranking);

}  // namespace pippin
