#pragma once

#include "targets/backend.h"

namespace pippin {

/// For a .mlpackage.
std::unique_ptr<Backend> program_backend(const TargetOptions& options);

}  // namespace pippin
