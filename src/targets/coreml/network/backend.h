#pragma once

#include "formats/coreml/network/write/write.h"
#include "targets/backend.h"

namespace pippin {

/// For a .mlmodel file. The options must outlive the backend.
std::unique_ptr<Backend> network_backend(const ConvertOptions& options);

/// Runs the passes that a NeuralNetwork needs, short of its writer.
std::vector<Obstacle> legalise_network(Model& model, const coreml::Version& version);

}  // namespace pippin
