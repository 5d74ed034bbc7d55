#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pippin::delegate {

/// The delegate's options, which docs/tflite.md describes.
struct Settings {
  int64_t coreml_version = 0;            ///< 2 or 3 for a neural network, 0 for an ML Program.
  int64_t max_delegated_partitions = 0;  ///< 0 for no limit.
  int64_t min_nodes_per_partition = 2;
  std::string precision = "fp32";
  std::string model_folder;  ///< Empty if the partitions' models are not kept.
  bool verbose = false;

  /// Fails on an unknown key or a bad value.
  void set(std::string_view key, std::string_view value);
};

}  // namespace pippin::delegate
