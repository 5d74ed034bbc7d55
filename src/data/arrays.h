// Named arrays, and NumPy's files of them.
#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace pippin {

struct Array {
  std::string name;
  Tensor tensor;
  bool is_picture = false;  ///< From a file, and yet to be fitted to an image input.
  int64_t sample_rate = 0;  ///< Set for a recording that is yet to be fitted to an input.
};

/// A sequence's items are named "name.0", "name.1" and so on. An empty optional has no array.
using Arrays = std::vector<Array>;

/// Null if there is none.
const Tensor* find_array(const Arrays& arrays, const std::string& name);

Tensor parse_npy(Bytes bytes);
Tensor load_npy(const std::string& path);
Arrays load_npz(const std::string& path);
/// A type that NumPy lacks is stored in the next wider one that it has.
void save_npz(const std::string& path, const Arrays& arrays);

}  // namespace pippin
