#pragma once

#include "edits/app.h"

namespace pippin {

/// Adds the metadata from which Xcode makes its preview. The model's image inputs are set.
void add_preview(Model& model, AppOptions::Preview preview, const Tensor& labels);

}  // namespace pippin
