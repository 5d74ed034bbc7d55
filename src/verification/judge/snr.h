// The measure of a plain tensor.
#pragma once

#include <map>

#include "verification/judge/output_traits.h"
#include "verification/judge/parts.h"
#include "verification/judge/policy.h"

namespace pippin {

/// The signal-to-noise ratio of an output over several runs, so that a small result counts by the
/// output's usual scale.
class SnrTally {
 public:
  SnrTally(const OutputTraits& traits, Policy::Loss loss);

  /// Both have one shape, and hold numbers.
  void add(const Tensor& want, const Tensor& got);
  /// That of the whole, or that of the part that fares worst against its own bar.
  Verdict verdict(const Policy& policy) const;

 private:
  /// Few levels, or few bits in the weights, hit single channels and single inputs unevenly.
  bool is_fine_grained() const { return loss_ <= Policy::Loss::kHalf; }
  Verdict verdict_on(const Part& part, double allowance, const Policy& policy) const;

  Policy::Loss loss_;
  double zero_level_;
  bool holds_probabilities_;
  double ignored_error_ = 0;
  Power exact_;  ///< With no error ignored.
  std::map<Shape, PartTally> tallies_;
  std::vector<Part> runs_;
};

}  // namespace pippin
