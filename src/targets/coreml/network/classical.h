#pragma once

#include "formats/coreml/classical/write/write.h"

namespace pippin {

/// Writes a model for which `is_classical` holds. What has no classical form becomes a network
/// within the pipeline. Refuses what cannot be written.
coreml::ClassicalModel as_classical_model(Model& model, const coreml::Version& version,
                                          const std::string& predicted_name);

}  // namespace pippin
