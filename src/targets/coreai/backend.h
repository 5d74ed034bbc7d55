#pragma once

#include "targets/backend.h"

namespace pippin {

/// For an .aimodel.
std::unique_ptr<Backend> core_ai_backend(const TargetOptions& options);

/// Whether `system`, such as "ios27", names one that has Core AI.
bool has_core_ai(std::string_view system);

}  // namespace pippin
