#pragma once

#include "verification/inputs/samples.h"
#include "verification/inputs/seeder.h"

namespace pippin {

/// The inputs on which a model is tuned: the user's samples, or else seeded ones. Make it before
/// the passes, while the graph still shows what its inputs are. The inputs suit any later form of
/// it.
class SampleInputs {
 public:
  /// Samples that do not fit are for other functions.
  SampleInputs(const Model& model, const Probes& probes);

  bool are_seeded() const { return given_.empty(); }
  /// For a decoder they are steps, each of which goes on from the state that the last has left.
  const std::vector<Arrays>& given() const { return given_; }
  /// Those that need no earlier step. Of a decoder's, only a few.
  std::vector<Arrays> standing_alone() const;
  /// How many sets of shapes there are to fall back on, if the model rejects the first.
  size_t shape_count() const { return shapes_.size(); }
  Arrays draw(size_t shapes, int64_t number) const;

 private:
  std::vector<Arrays> given_;
  Seeder seeder_;
  std::vector<InputShapes> shapes_;
  /// For a decoder with state, how many positions a step has. Otherwise 0.
  int64_t step_length_ = 0;
};

}  // namespace pippin
