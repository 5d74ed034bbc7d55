// What a port and its graph tell of how an output should be judged.
#pragma once

#include <optional>

#include "ir/model.h"

namespace pippin {

struct OutputTraits {
  PortInfo info = {};
  /// It comes from a sigmoid or a softmax, at least in part.
  bool holds_probabilities = false;
  /// The step between the smallest probabilities that it can hold.
  double probability_step = 1e-7;
  bool depends_on_inputs = true;
  bool depends_on_draws = false;
  /// Set for integers that stand for real numbers: the one that stands for zero.
  std::optional<double> zero_level = {};

  struct Ranking {
    int64_t axis;
    bool largest;
  };
  /// Set if it names the best of some scores.
  std::optional<Ranking> ranking = {};
  /// Set if it is computed from such a choice alone, as CTC's tokens are.
  std::optional<Ranking> decoded_ranking = {};
  /// Set if its rows are the few that a top-k or suppression has kept: the least score that counts.
  std::optional<double> selection_floor = {};
  /// The longer side of the model's picture, in which keypoints are measured.
  double picture_side = 256;
};

/// One for each output.
std::vector<OutputTraits> traits_of_outputs(const Model& model);

}  // namespace pippin
