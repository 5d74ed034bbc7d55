// What the files beside a model say of it.
#pragma once

#include "sources/model_file.h"

namespace pippin {

class Declarations {
 public:
  /// From Hugging Face's config.json and generation_config.json, in the model's folder or the one
  /// above an onnx/ folder.
  explicit Declarations(const ModelFile& source);

  /// It comes after the meanings of the inputs are known.
  void apply(Model& model) const;

 private:
  Ints special_tokens_;
};

}  // namespace pippin
