#pragma once

#include "base/mapped_file.h"
#include "ir/model.h"

namespace pippin::tflite {

/// Whether the bytes start as a .tflite file does.
bool is_model(Bytes bytes);

/// Reads the first subgraph under its tensors' names, or the signature `options.entry` under the
/// signature's names.
Model read(FileRef file, const ReadOptions& options);

}  // namespace pippin::tflite
