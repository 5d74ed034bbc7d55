#pragma once

#include <list>

#include "compression/probing/probe.h"

namespace pippin {

/// Tells what each of many changes costs, in one pass over the stages and in time linear in their
/// number.
///
/// A trial runs the judged samples with its change, beside a run without any. In a large model it
/// stops after a few stages. A few scouts go on to the end, and show how much of a loss such noise
/// at that stage becomes.
class Trials {
 public:
  enum class Reach : uint8_t { kAffordable, kToTheEnd };

  /// The probe must outlive it.
  Trials(const Probe& probe, Reach reach);

  /// Makes a change in the present stage. The losses of changes with one key count together.
  void add(size_t key, Change change);
  /// Goes on to the next stage.
  void advance();

  /// These hold once the last stage is passed.
  const std::map<size_t, double>& losses() const { return losses_; }
  /// Whether the samples gave the task's measures something to see.
  bool are_telling() const { return are_telling_; }

 private:
  struct Trial {
    size_t key;
    size_t start;
    bool is_scout;
    bool has_one_change = true;
    std::vector<Sequence> samples;
    Change change = {};
    std::map<size_t, double> noise = {};  ///< By stage.
    double loss = 0;
  };

  void finish();
  double loss_of(const std::vector<std::vector<Data>>& want, const StageRunner& runner,
                 const Trial& trial) const;
  double estimate_for(const Trial& stopped) const;

  const Probe& probe_;
  size_t stage_ = 0;
  size_t horizon_;
  std::vector<Sequence> unchanged_;
  std::list<Trial> running_;
  std::list<Trial> stopped_;
  std::optional<size_t> last_scout_;
  std::map<size_t, double> losses_;
  bool are_telling_ = false;
};

}  // namespace pippin
