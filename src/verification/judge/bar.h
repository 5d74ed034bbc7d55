// How close a converted model must come to its source.
#pragma once

#include <optional>

#include "ir/model.h"

namespace pippin {

struct Bar {
  /// Why two correct models may differ.
  enum class Loss : uint8_t { kNone, kHalf, kQuantised, kCompressed };
  Loss loss;
  double snr;
  bool is_given = false;  ///< By the user, so that no allowance lowers it for a whole output.
};

Bar bar_for(const Model& source, const Model& converted, std::optional<double> given_snr);

/// Whether the graph rounds activations to a few levels.
bool quantises_activations(const Graph& graph);

/// The graph without that rounding. Its distance from the graph itself is the noise of
/// quantisation, which any change in a last digit sets off anew.
Graph without_rounding(const Graph& graph);

}  // namespace pippin
