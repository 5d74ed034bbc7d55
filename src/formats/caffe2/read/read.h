#pragma once

#include "ir/model.h"

namespace pippin::caffe2 {

/// Whether the folder has a predict net.
bool is_model(const std::string& folder);

/// The inputs are the blobs that the predict net reads and the init net does not fill. Unless the
/// net lists their types, they are f32 of unknown rank.
Model read(const std::string& folder, const ReadOptions& options);

}  // namespace pippin::caffe2
