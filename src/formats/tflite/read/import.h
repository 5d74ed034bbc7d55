// From the view of a TFLite model to the IR.
#pragma once

#include "formats/tflite/read/view.h"
#include "ir/model.h"

namespace pippin::tflite {

struct NamedTensor {
  std::string name;
  int64_t index;
};

/// Which subgraph is the model, and which of its tensors are the ports.
struct Entry {
  int64_t subgraph = 0;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

/// The first subgraph's own inputs and outputs, under their tensors' names made distinct.
Entry main_entry(const SubgraphView& subgraph);

/// Ports keep their stored types, so a quantised model takes and gives integers.
/// Variables that the entry or one of the signatures changes for a later run become state.
Model import_model(const std::vector<SubgraphView>& subgraphs, const Entry& entry,
                   const std::vector<Entry>& signatures, const ReadOptions& options);

}  // namespace pippin::tflite
