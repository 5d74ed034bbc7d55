#pragma once

#include "targets/backend.h"

namespace pippin {

/// The options must outlive the backend.
std::unique_ptr<Backend> program_backend(const ConvertOptions& options);

}  // namespace pippin
