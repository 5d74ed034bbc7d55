#pragma once

#include <unordered_map>

#include "runtime/own_ops.h"

namespace pippin {

/// Turns the layers that have constant weights into PackedLayers.
class LayerPacker {
 public:
  /// Without `packs_matrices`, a matrix is left to be read as it is stored, which needs no memory.
  explicit LayerPacker(bool packs_matrices) : packs_matrices_(packs_matrices) {}

  /// Whether the node is a Conv, a ConvTranspose or a Pool that `channels_last_layer` takes.
  bool suits_channels_last(const Node& node) const;
  /// Its result on x, both with their channels last. `node` may be of another graph.
  Value channels_last_layer(const Node& node, Value x);
  /// The result on x of a Linear or a MatMul. Null for any other node, and one not to be packed.
  Value packed_product(const Node& node, Value x);

 private:
  struct Packed {
    PackedLayer layer;
    std::optional<Constant> bias;
    Constant weights;
  };

  Value add_layer(const PackedLayer& layer, Value x, const Constant& weights, const Constant* bias);
  Value add_conv(Conv conv, Value x, const Constant& weights, const Constant* bias);
  Value add_conv_transpose(const Node& node, Value x);

  bool packs_matrices_;
  /// By their weights, so that layers which share them share the packed ones too.
  std::unordered_multimap<Constant, Packed> packed_;
};

}  // namespace pippin
