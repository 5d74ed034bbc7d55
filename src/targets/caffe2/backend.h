#pragma once

#include "targets/backend.h"

namespace pippin {

std::unique_ptr<Backend> caffe2_backend(const TargetOptions& options);

}  // namespace pippin
