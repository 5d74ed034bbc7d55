// Finds out, by running a model, what it can compute in fp16.
#pragma once

#include "base/progress.h"
#include "data/arrays.h"
#include "ir/model.h"
#include "ops/opaque.h"
#include "tuning/precision.h"

namespace pippin {

inline constexpr double kDefaultAutoSnr = 40;

struct PrecisionReport {
  /// The source's nodes that compute in fp32, each with the reason.
  std::vector<Obstacle> kept = {};
  /// Of the multiply-adds.
  double fp16_share = 1;
  /// That of the worst output against fp32, if the model was run.
  std::optional<double> snr = {};
  int runs = 0;
};

/// Makes the model compute in fp16, but for what the static guards keep.
PrecisionReport lower_by_guards(Model& model);

/// Keeps in fp32 as little more as brings every output to `min_snr` on the samples. `spare`
/// replaces samples on which an output is not finite even in fp32, if it is not empty. If the model
/// cannot be run or is too large, it falls back to the guards, with a notice.
PrecisionReport lower_by_search(Model& model, const std::vector<Arrays>& samples,
                                const Arrays& spare, double min_snr, const Progress& progress);

}  // namespace pippin
