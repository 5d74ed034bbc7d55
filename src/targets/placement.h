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
  int64_t bytes = 0;  ///< Of the whole file.
  /// What may keep the whole model off, though no single op is to blame.
  std::vector<std::string> risks = {};
  /// The weightiest first.
  std::vector<Cause> causes = {};
  /// Each op that a rule keeps off.
  Obstacles off = {};

  /// Apple advises splitting a larger model for the Neural Engine of an iPhone.
  bool is_too_large() const { return bytes > 1'000'000'000; }
  /// A stretch on the CPU at each end, and a few between, take no more.
  bool is_fragmented() const { return changes_of_unit > 8; }
};

}  // namespace pippin
