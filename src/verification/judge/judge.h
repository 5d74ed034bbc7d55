// The verdict on one output. docs/verification.md has the rules and their reasons.
#pragma once

#include "verification/judge/bar.h"
#include "verification/judge/compare.h"
#include "verification/judge/output_traits.h"

namespace pippin {

/// What the two models gave for one set of inputs.
struct Outcome {
  Tensor want;
  Tensor got;          ///< In the shape of `want`, if the format has only changed axes of size 1.
  Tensor scores = {};  ///< The source's, behind an output that is a decision.
};

/// Judges the outcomes together, so that a small result counts by the output's usual scale.
OutputCheck judge(const std::string& name, const std::vector<Outcome>& outcomes, const Bar& bar,
                  const OutputTraits& traits);

}  // namespace pippin
