// What a difference between two results means for their task.
#pragma once

#include "verification/judge/exposure.h"
#include "verification/judge/output_traits.h"
#include "verification/judge/verdict.h"

namespace pippin {

/// One run's results for one output, in fp32 and of one shape.
struct Comparison {
  Tensor want;
  Tensor got;
  const OutputTraits& traits;
  /// For a decoder on a real text, the tokens that it was given.
  Tensor tokens = {};
};

struct TaskReadings {
  Readings readings = {};
  /// False if the source's result was so empty, or so sure, that an error would not show in it.
  bool is_telling = true;
  /// Whether it is mostly background, so that only real inputs hold much to find.
  bool is_sparse = false;
  /// Whether the readings miss a scale or a shift that may matter.
  bool needs_guard = false;
  /// Whether they are a mask's logits, and so large that they bear out a guess of that.
  bool is_saturated = false;
  /// Set if the result is logits.
  std::optional<Dense> as_dense = {};
};

/// Empty for a meaning whose measure is the SNR.
std::optional<TaskReadings> read_task(const Comparison& comparison);

/// The same for the probabilities that two sets of dense logits give.
TaskReadings read_logits(const Dense& want, const Tensor& got);

}  // namespace pippin
