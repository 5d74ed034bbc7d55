#pragma once

#include "engines/engine.h"

namespace pippin {

/// Whether this build can run models on Core ML itself.
bool has_core_ml();

/// For a Core ML file. Refuses in a build without Core ML.
std::unique_ptr<Engine> core_ml_engine(const ModelFile& file, const EngineOptions& options);

}  // namespace pippin
