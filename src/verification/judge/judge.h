// Turns two models' results into verdicts. docs/verification.md has the rules and their reasons.
#pragma once

#include "verification/judge/dense.h"
#include "verification/judge/snr.h"

namespace pippin {

/// What some runs showed of one output.
struct OutputCheck {
  std::string name;
  double max_error = 0;
  double snr = INFINITY;  ///< Of the whole, in dB, whichever measure decides.
  std::vector<Verdict> verdicts = {};
  /// Those from which the verdicts on the task were made.
  Readings readings = {};
  /// False if the source's results were such that no error could have shown.
  bool is_exercised = true;

  /// The verdict that is nearest to its bar or furthest beyond it. One that decides comes first.
  Verdict deciding() const;
  bool differs() const;
  double strain() const;
  /// Orders outputs: those that fail, then those with a task, each by its strain.
  std::tuple<bool, bool, bool, double> importance() const;
};

/// Compares the results of runs that belong together.
class Judge {
 public:
  /// `traits` are in the order of the values that will be added. On seeded inputs a detector finds
  /// little and a classifier may be saturated, so the dense values always count.
  Judge(std::vector<OutputTraits> traits, const Policy& policy, bool is_seeded);

  /// `tokens` are a decoder's, where they are a real text.
  void add(const OutputValues& want, OutputValues got, const Tensor& tokens = {});

  size_t output_count() const { return traits_.size(); }
  std::vector<OutputCheck> checks() const;
  /// A model cannot be held closer to its source than the source's own rounding allows. `own_noise`
  /// has compared the source with itself without that rounding.
  std::vector<OutputCheck> checks_above(const Judge& own_noise) const;

 private:
  struct Tally {
    std::string name;
    SnrTally by_parts;
    Power whole = {};
    double max_error = 0;
    std::optional<Verdict> inequality = {};
    Readings readings = {};
    std::map<size_t, std::pair<Dense::Kind, Power>> dense = {};
    std::optional<double> first_value = {};
    bool goes_by_snr = false;
    bool needs_guard = false;
    bool is_saturated = false;
    bool is_telling = false;
    bool is_sparse = false;
  };

  void add_output(const OutputTraits& traits, const OutputValue& want, const OutputValue& got,
                  const Tensor& tokens, Tally& tally) const;
  void add_decoded(OutputTraits traits, const OutputValue& want, const OutputValue& got,
                   Tally& tally) const;
  void add_numbers(const OutputTraits& traits, const Tensor& want, const Tensor& got,
                   const Tensor& tokens, Tally& tally) const;
  void add_dense(const std::vector<Dense>& want, const std::vector<Dense>& got, bool reads_task,
                 Tally& tally) const;
  bool varies(const Tensor& want, Tally& tally) const;
  OutputCheck check(const OutputTraits& traits, const Tally& tally, const Policy& policy) const;

  std::vector<OutputTraits> traits_;
  Policy policy_;
  bool is_seeded_;
  std::vector<Tally> tallies_;
};

}  // namespace pippin
