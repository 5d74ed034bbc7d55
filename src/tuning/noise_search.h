#pragma once

#include "tuning/fp16_trials.h"

namespace pippin {

/// The guards, and those of the candidates that must stay in fp32 too for the trials to pass. Empty
/// if even all of them are not enough.
std::optional<KeptNodes> search_for_noise(const Graph& graph, const KeptNodes& guards,
                                          const std::vector<const Node*>& candidates,
                                          Fp16Trials& trials);

}  // namespace pippin
