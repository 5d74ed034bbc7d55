// Between the public types and the internal ones.
#pragma once

#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "data/arrays.h"
#include "pippin/pippin.h"

namespace pippin {

DType dtype_named(const std::string& name);
Tensor to_tensor(const v1::Array& array);
Arrays from_public(const v1::Arrays& arrays);
/// An element type that C++ and NumPy lack becomes the next wider one.
v1::Arrays to_public(const Arrays& arrays);

Progress from_public(const v1::Progress& progress);

/// Calls `work`, and throws its errors as the public ones.
template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kUnsupported) throw v1::Unsupported(error.what());
    throw v1::BadInput(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    throw v1::BadInput(error.what());
  }
}

}  // namespace pippin
