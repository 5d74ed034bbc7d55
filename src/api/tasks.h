#pragma once

#include "api/request.h"

namespace pippin {

/// The request, with the options that its task stands for, and with the size that the source
/// declares for a picture whose size is free. It comes before `settled`, and needs the output's
/// path.
Request with_task(const ModelFile& source, Request request);

}  // namespace pippin
