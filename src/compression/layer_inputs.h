#pragma once

#include "compression/layers.h"
#include "compression/probing/probe.h"

namespace pippin {

/// Finds the Hessians of the layers that a flow of samples passes. Layers that read one value, as
/// the queries, keys and values of attention do, share theirs.
class LayerInputs {
 public:
  /// The flow's first `unseen` runs only tell how strongly the moments are to be regularised.
  /// Without any, the end of each run tells.
  LayerInputs(const Flow& flow, int64_t unseen) : flow_(flow), unseen_runs_(unseen) {}

  /// `reader` is in the flow's present stage. The result lasts until the next call, and is null if
  /// the node had no inputs.
  const HessianFactor* hessian_for(const Node& reader, const Layer& layer, bool is_rotated);

 private:
  struct Strength {
    double value = 1;
    int64_t uses = 0;
  };

  void gather(const Node& reader, const Layer& layer);

  const Flow& flow_;
  int64_t unseen_runs_;
  Value input_;  ///< Whose moments are at hand. Null if no other layer can share them.
  Moments moments_;
  std::vector<float> unseen_;
  std::optional<HessianFactor> hessian_;
  std::map<int64_t, Strength> strengths_;  ///< By the number of columns.
};

}  // namespace pippin
