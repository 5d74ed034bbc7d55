// The tensors of weights that can be compressed, and the nodes that read them.
#pragma once

#include "base/hash_map.h"
#include "compression/rounding/packing.h"
#include "ir/module.h"

namespace pippin {

/// One tensor, however many nodes and functions read it.
struct Layer {
  Constant weights;
  std::vector<Source> readers = {};
  bool is_looked_up = false;
  bool is_convolved = false;
  /// Whether each row makes one channel of the results, so that its scale can follow the layer.
  bool has_rows_for_results = true;
  /// The Neural Engine's palettes suit strides up to 2.
  bool suits_palette = true;
  /// Whether its inputs can be rotated with no size computed at run time, and at a small share of
  /// its own work.
  bool suits_rotation = true;

  std::string name() const;
  int64_t columns() const { return weights.size() / weights.shape()[0]; }
  /// Whether the pattern is a reader's kind of op, in any letter case, or matches its name as in a
  /// shell.
  bool matches(const std::string& pattern) const;
};

class Layers {
 public:
  /// Of those nodes that are `taken`.
  Layers(const Module& module, std::function<bool(const Node&)> is_taken);

  size_t size() const { return layers_.size(); }
  const Layer& operator[](size_t index) const { return layers_[index]; }
  /// The layer whose weights the node reads, if any.
  std::optional<size_t> of(const Node& node) const;

  /// The nodes that read weights, of this one and those in its regions, by layer.
  std::map<size_t, std::vector<const Node*>> within(const Node& node) const;

  /// Gives the nodes of each layer its packed weights, if it has any.
  void replace(Module& module, const std::vector<std::optional<Packed>>& packed) const;

 private:
  std::function<bool(const Node&)> is_taken_;
  std::vector<Layer> layers_;
  HashMap<Constant, size_t> indices_;
};

}  // namespace pippin
