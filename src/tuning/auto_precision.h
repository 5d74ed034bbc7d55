// Finds out, by running a model, what it can compute in fp16.
#pragma once

#include <set>

#include "tuning/numerics.h"
#include "verification/inputs/sample_inputs.h"

namespace pippin {

/// What a search chose, in terms of the source's nodes, so that it holds at any shape.
struct PrecisionPlan {
  using NodeInSource = std::pair<std::string, std::string>;  ///< Its op and its name.

  std::string all_fp32 = {};                      ///< If not empty, why nothing is in fp16.
  std::map<NodeInSource, std::string> kept = {};  ///< Beyond the guards, each with the reason.
  std::set<NodeInSource> large = {};              ///< Their results are held divided by
  double factor = 1;                              ///< this.
};

/// Makes the model compute in fp16, but for what the static guards and the plan keep.
PrecisionReport lower_by_plan(Model& model, const PrecisionPlan& plan = {});

/// Keeps in fp32 what nothing bounds, and as little more as lets every output pass its measure with
/// headroom. A model that cannot be run, or that the inputs do not exercise, stays in fp32.
PrecisionReport lower_by_search(Model& model, const SampleInputs& samples, const Numerics& numerics,
                                const Progress& progress, PrecisionPlan& chosen);

}  // namespace pippin
