#pragma once

#include "targets/backend.h"

namespace pippin {

/// For a .mlmodel file.
std::unique_ptr<Backend> network_backend(const TargetOptions& options);

}  // namespace pippin
