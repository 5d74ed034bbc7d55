// Compresses the large float weights of convolutions, products and embeddings.
#pragma once

#include "base/progress.h"
#include "compression/settings.h"
#include "ir/module.h"
#include "verification/inputs/sample_inputs.h"

namespace pippin {

/// What compression needs to know of an output format.
struct WeightStorage {
  /// Whether a node can read compressed weights.
  std::function<bool(const Node&)> takes = [](const Node& /*node*/) { return true; };
  bool has_3_bits = false;
  /// The size of the file that would be written for such a module. It reads no large weights.
  std::function<int64_t(Module)> weigh = {};
};

/// `samples` are by function. Without real ones, and with forms that are given, nothing is run and
/// no large weight is read until it is written. Fails on a size that cannot be reached.
CompressionReport compress(Module& module, const Compression& how, const WeightStorage& storage,
                           const std::map<std::string, SampleInputs>& samples = {},
                           std::optional<double> min_snr = {}, const Progress& progress = {});

}  // namespace pippin
