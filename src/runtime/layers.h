#pragma once

#include <unordered_map>

#include "runtime/own_ops.h"

namespace pippin {

/// Whether the graph's weights are few enough to be held as fp32 without a thought for memory.
bool has_small_weights(const Graph& graph);

/// Turns the layers that have constant weights into PackedLayers.
class LayerPacker {
 public:
  /// For the layers of `graph`. If it `takes_in_pads`, a convolution does the padding before it.
  LayerPacker(const Graph& graph, bool takes_in_pads);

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

  /// If not, it is read as it is stored, which takes no memory and no preparation.
  bool packs_matrix_for(const Dim& rows) const;
  Value add_layer(const PackedLayer& layer, Value x, const Constant& weights, const Constant* bias);
  Value add_conv(Conv conv, Value x, const Dim& pixels, const Constant& weights,
                 const Constant* bias);
  Value add_conv_transpose(const Node& node, Value x);

  int64_t weight_count_;
  bool takes_in_pads_;
  /// By their weights, so that layers which share them share the packed ones too.
  std::unordered_multimap<Constant, Packed> packed_;
};

}  // namespace pippin
