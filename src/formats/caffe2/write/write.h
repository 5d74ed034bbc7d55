#pragma once

#include "formats/caffe2/write/target.h"
#include "ir/model.h"
#include "wire/writer.h"

namespace pippin::caffe2 {

/// A model as OperatorDefs.
struct Operators {
  std::vector<wire::Writer> init;
  std::vector<wire::Writer> predict;
  /// The blobs that `init` makes and `predict` reads.
  std::vector<std::string> weights;
};

/// The graph is legal, and the ports' names are distinct. Other blobs get names fresh from `names`.
Operators translate(const Model& model, Names& names);

/// Writes the two nets in a new folder.
void write(const Model& model, const std::string& folder);

}  // namespace pippin::caffe2
