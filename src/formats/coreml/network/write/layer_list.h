// A network's layers and the blobs between them. Names are given only at the end.
#pragma once

#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/names.h"
#include "wire/writer.h"

namespace pippin::coreml::nn {

struct Blob {
  size_t id;
  Dims shape;
};

using Blobs = std::vector<Blob>;

struct PlacedLayer;

struct Layer {
  /// A network within a branch or a loop.
  struct Nested {
    int field;
    std::vector<PlacedLayer> layers;
  };

  std::string_view type;
  wire::Writer parameters = {};
  std::vector<Nested> networks = {};
  Blobs condition = {};  ///< The one blob that a loop tests.
};

struct PlacedLayer {
  Layer layer;
  Blobs inputs;
  Blobs outputs;
};

class LayerList {
 public:
  Blob new_blob(Dims shape, std::string_view hint);
  /// The name that the blob should have, or one like it.
  void suggest_name(const Blob& blob, const std::string& name);
  /// Gives the blob exactly this name, and keeps the layers that lead to it. False if it has one.
  bool publish(const Blob& blob, const std::string& name);
  bool is_read(const Blob& blob) const;

  std::vector<PlacedLayer>& current() { return layers_; }
  /// Writes `source` over a blob that may have been written before.
  void copy(const Blob& source, const Blob& target);
  /// Drops the layers that no published blob depends on.
  void drop_unused();
  /// The fields of a NeuralNetwork message that hold the layers. With `declares_shapes`, a custom
  /// layer tells those of its results.
  wire::Writer encode(bool declares_shapes);

 private:
  struct Name {
    std::string text;
    bool is_final = false;
  };

  const std::string& name_of(const Blob& blob);
  wire::Writer encode(const std::vector<PlacedLayer>& layers, bool declares_shapes);

  std::vector<PlacedLayer> layers_;
  std::vector<Name> names_;
  pippin::Names taken_;
};

}  // namespace pippin::coreml::nn
