#pragma once

#include "passes/pass.h"
#include "targets/options.h"

namespace pippin {

/// Makes each port something that Core AI can pass, with a notice for each that an app will see
/// differently from a package's. Ports keep their roles, which the metadata records.
Obstacles fit_core_ai_interface(Model& model, const std::string& predicted_name,
                                const CoreAiOptions& options);

}  // namespace pippin
