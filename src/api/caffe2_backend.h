#pragma once

#include "api/backend.h"

namespace pippin {

std::unique_ptr<Backend> caffe2_backend(const ConvertOptions& options);

}  // namespace pippin
