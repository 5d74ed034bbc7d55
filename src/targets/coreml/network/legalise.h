#pragma once

#include "formats/coreml/network/write/write.h"
#include "passes/pass.h"

namespace pippin {

/// The passes that take an optimised model to one that a NeuralNetwork can hold. They ask for the
/// version when they run.
Passes network_passes(const std::function<const coreml::Version&()>& version);

/// Runs them on one model.
Obstacles legalise_network(Model& model, const coreml::Version& version);

}  // namespace pippin
