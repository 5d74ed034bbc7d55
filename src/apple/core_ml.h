// Runs a file on Core ML itself. It exists only where PIPPIN_HAS_COREML is defined.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace pippin::apple {

class CoreMlModel {
 public:
  enum class Units : uint8_t { kCpuOnly, kAll };

  /// Compiles and loads a .mlmodel or a .mlpackage.
  CoreMlModel(const std::string& path, Units units);
  ~CoreMlModel();

  /// Inputs are multi-arrays or doubles, and are cast to the types that the model declares. An
  /// output may also be a number or a string, which comes back as a vector of one element.
  Tensors predict(const std::vector<std::string>& input_names, const Tensors& inputs,
                  const std::vector<std::string>& output_names) const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace pippin::apple
