#pragma once

#include "ir/graph.h"

namespace pippin {

struct Compression {
  enum class Kind : uint8_t {
    kNone,
    kInt8,     ///< One scale an output channel.
    kInt4,     ///< One scale for each block of 32 input channels, where they divide so.
    kPalette,  ///< One table a tensor, found by k-means.
  };
  Kind kind = Kind::kNone;
  int bits = 0;
  /// For a NeuralNetwork: only plain convolutions over planes and products, and no blocks.
  bool for_network = false;
};

/// From "int8", "int4", or "palette" and 2, 4, 6 or 8.
Compression compression_named(std::string_view name);
/// The reverse. Empty for none.
std::string to_string(const Compression& how);

/// Compresses the large float weights of convolutions, products and embeddings. No weight is read
/// until it is written, but for finding a small palette.
void compress_weights(Graph& graph, Compression how);

}  // namespace pippin
