#pragma once

#include "targets/backend.h"

namespace pippin {

/// Writes the pipeline that Vision takes for an object detector, with `stage` for its model.
std::unique_ptr<Backend> detector_backend(std::unique_ptr<Backend> stage,
                                          const ConvertOptions& options);

}  // namespace pippin
