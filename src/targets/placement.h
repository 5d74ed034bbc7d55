#pragma once

#include "passes/pass.h"

namespace pippin {

/// What the Neural Engine could take of a written model. It is an estimate from public sources:
/// only a device decides.
struct Placement {
  struct Cause {
    std::string reason;  ///< With what the user can do about it.
    int64_t ops = 0;
    double share = 0;  ///< Of the multiply-adds.
    std::string first_op = {};
  };

  /// The one that fares worst, of a model with several.
  std::string function = {};
  /// The share of the multiply-adds that no rule keeps off. Empty for a model that has none.
  std::optional<double> able_share = {};
  /// The most on any path from an input to an output.
  int64_t changes_of_unit = 0;
  /// The weightiest first.
  std::vector<Cause> causes = {};
  /// Each op that a rule keeps off.
  Obstacles off = {};
};

}  // namespace pippin
