// What the importers of the ai.onnx.ml domain share.
#pragma once

#include "formats/onnx/read/table.h"

namespace pippin::onnx {

/// The first input as [examples, features] of floats. Doubles stay doubles.
Value feature_rows(OnnxNode& n);

/// The one of two attributes that is given, as a vector of strings or int64.
Value strings_or_ints(OnnxNode& n, std::string_view strings, std::string_view ints);

/// By its name in `post_transform`.
Value transformed(Value scores, const std::string& transform);

Importers tree_importers();

}  // namespace pippin::onnx
