// Writes Core ML's NeuralNetwork format.
#pragma once

#include <map>

#include "formats/coreml/container/versions.h"
#include "ir/model.h"
#include "ir/target.h"
#include "ops/opaque.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// From iOS 13 on a blob has its tensor's own axes. Before, it is [sequence, batch, C, H, W].
/// In both, every element is a float.
std::unique_ptr<Target> network_target(const Version& version);

struct NetworkOptions {
  bool half_weights = false;
  bool is_regressor = false;
  /// Before iOS 13: by a port's name, which of the five axes each of its own becomes.
  std::map<std::string, Ints> axes = {};
};

struct Network {
  wire::Writer model;   ///< The Model message, if there are no obstacles.
  Signature signature;  ///< As it declares it.
  /// A node may be legal, and yet need a blob in a shape that its producer cannot reach.
  std::vector<Obstacle> obstacles;
};

/// The graph is legal for the version. The results for a classifier's two ports are both its
/// scores, and that for an image is floats.
Network write_network(const Model& model, const Version& version, const NetworkOptions& options);

}  // namespace pippin::coreml
