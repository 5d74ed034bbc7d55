// What a graph tells of how each of its outputs should be judged.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace pippin {

/// An output that names the best of some scores, by their positions or by labels.
struct Decision {
  Value scores;  ///< It lasts as long as the graph.
  int64_t axis;
  bool largest;
};

struct OutputTraits {
  /// It comes from a sigmoid or a softmax, at least in part.
  bool holds_probabilities = false;
  bool depends_on_draws = false;
  /// Set for integers that stand for real numbers: the one that stands for zero.
  std::optional<double> zero_level = {};
  std::optional<Decision> decision = {};
};

/// One for each result.
std::vector<OutputTraits> traits_of_outputs(const Graph& graph);

}  // namespace pippin
