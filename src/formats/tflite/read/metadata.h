#pragma once

#include "ir/model.h"

namespace pippin::tflite {

/// Adds to `model` what the buffer TFLITE_METADATA says of it. The labels are in a zip archive at
/// the end of `file`.
void read_metadata(Bytes buffer, Bytes file, Model& model);

}  // namespace pippin::tflite
