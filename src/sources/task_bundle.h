// MediaPipe's .task files, which are zip archives of TFLite models.
#pragma once

#include "base/mapped_file.h"
#include "ir/model.h"

namespace pippin {

bool is_task_bundle(Bytes bytes);

/// Each model is a function, under its file's name without the extension.
Model read_task_bundle(Bytes bytes, const ReadOptions& options);

}  // namespace pippin
