#pragma once

#include "verification/inputs/samples.h"
#include "verification/inputs/seeder.h"

namespace pippin {

/// The inputs on which a model is tuned: the user's samples, or else seeded ones. Make it before
/// the passes, while the graph still shows what its inputs are. The inputs suit any later form of
/// it.
class SampleInputs {
 public:
  /// Samples that do not fit are for other functions. `own_texts` serve only for calibration.
  SampleInputs(const Model& model, const std::vector<Arrays>& samples,
               const std::vector<Arrays>& own_texts = {});

  bool are_seeded() const { return given_.empty(); }
  bool can_calibrate() const { return !given_.empty() || !own_texts_.empty(); }
  /// Those to which weights may be fitted: all but those that are kept back for the figures. For a
  /// decoder they are steps, each of which goes on from the state that the last has left.
  std::vector<Arrays> for_calibration() const;
  /// Those that need no earlier step. Of a decoder's, only a few.
  std::vector<Arrays> standing_alone() const;

  const Seeder& seeder() const { return seeder_; }
  const std::vector<Port>& ports() const { return ports_; }
  bool takes_steps() const { return step_length_ > 0; }
  /// A decoder's is a first step, whatever the shapes.
  Arrays draw(const InputShapes& shapes, int64_t number) const;
  /// For a model that takes steps: a few tokens, and then zeros.
  Arrays padded_prompt() const;

 private:
  std::vector<Port> ports_;
  std::vector<Example> given_;
  std::vector<Example> own_texts_;
  Seeder seeder_;
  /// For a decoder with state, how many positions a step has. Otherwise 0.
  int64_t step_length_ = 0;
};

}  // namespace pippin
