#pragma once

#include "ir/builder.h"

namespace pippin {

/// A source node that could not be imported. It keeps its place, so that the rest of the model can
/// be read and every such node reported at once. It cannot run.
struct Opaque {
  static constexpr std::string_view kName = "opaque";
  static constexpr unsigned kTraits = kImpure;
  std::string domain;
  std::string name;
  std::string attributes;  ///< The node as its own format encodes it.
  Types results;           ///< As far as the file declares them.
  /// Empty if the only trouble is an input whose type an earlier Opaque left unknown.
  std::string reason = {};
  static auto fields() {
    return std::tuple{Field{"domain", &Opaque::domain}, Field{"name", &Opaque::name},
                      Field{"attributes", &Opaque::attributes}, Field{"results", &Opaque::results},
                      Field{"reason", &Opaque::reason}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Values& /*inputs*/) const { return results; }
};

/// The results of `import`. If that refuses, they are those of the Opaque that `stand_in` gives.
/// Bad input stays an error, said to be at the builder's current source node.
Values import_or_opaque(Builder& b, const Values& inputs, const std::function<Values()>& import,
                        const std::function<Opaque()>& stand_in);

/// A node that stops a conversion or a run.
struct Obstacle {
  std::string node;  ///< As messages name it.
  std::string reason;
  /// The source's node. It tells apart nodes that share a label, and is null for the whole model.
  std::shared_ptr<const Source> source = {};

  static Obstacle at(const Node& node, std::string reason) {
    return {node.label(), std::move(reason), node.source};
  }
  bool operator==(const Obstacle& other) const = default;
};

/// The graph's Opaque nodes, with their reasons.
std::vector<Obstacle> opaque_nodes(const Graph& graph);

/// One line for each obstacle, with those that share a reason put together.
std::string describe(const std::vector<Obstacle>& obstacles);

}  // namespace pippin
