#pragma once

#include "targets/backend.h"

namespace pippin {

/// If the options ask for a detector, writes the pipeline that Vision takes for one, with `stage`
/// for its model. Otherwise it is `stage` itself.
std::unique_ptr<Backend> with_detector(std::unique_ptr<Backend> stage,
                                       const TargetOptions& options);

}  // namespace pippin
