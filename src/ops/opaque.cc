#include "ops/opaque.h"

#include "base/lists.h"

namespace pippin {
namespace {

bool is_left_unknown(Value input) {
  const Type& type = input.type();
  if (type.kind() != Type::Kind::kUnknown && (!type.is_tensor() || type.is_ranked())) return false;
  if (input.produced_by<Opaque>() != nullptr) return true;
  // Elementwise ops pass an unknown rank on.
  const Node* producer = input.producer();
  return producer != nullptr && producer->op.has(kElementwise) &&
         std::any_of(producer->inputs.begin(), producer->inputs.end(), [](Value earlier) {
           return earlier && earlier.produced_by<Opaque>() != nullptr;
         });
}

}  // namespace

Values import_or_opaque(Builder& b, const Values& inputs, const std::function<Values()>& import,
                        const std::function<Opaque()>& stand_in) {
  const std::shared_ptr<const Source> source = b.source();
  try {
    return import();
  } catch (const Error& error) {
    b.set_source(source);
    if (error.kind() == Error::Kind::kBadInput) {
      throw error.at(Node{.op = Opaque{}, .inputs = {}, .source = source}.label());
    }
    Opaque op = stand_in();
    const auto follows = [](Value input) { return input && is_left_unknown(input); };
    if (op.reason.empty() && std::none_of(inputs.begin(), inputs.end(), follows)) {
      op.reason = error.what();
    }
    return op.results.empty() ? Values() : b.add_node(op, inputs);
  }
}

std::vector<Obstacle> opaque_nodes(const Graph& graph) {
  std::vector<Obstacle> obstacles;
  for_each_node(graph, [&](const Node& node) {
    const auto* op = node.as<Opaque>();
    if (op != nullptr && !op->reason.empty()) obstacles.push_back(Obstacle::at(node, op->reason));
  });
  return obstacles;
}

std::string describe(const std::vector<Obstacle>& obstacles) {
  std::vector<std::string> reasons;
  for (const Obstacle& obstacle : obstacles) {
    if (!contains(reasons, obstacle.reason)) reasons.push_back(obstacle.reason);
  }
  std::vector<std::string> lines;
  for (const std::string& reason : reasons) {
    std::vector<std::string> nodes;
    for (const Obstacle& obstacle : obstacles) {
      if (obstacle.reason == reason && (nodes.empty() || nodes.back() != obstacle.node)) {
        nodes.push_back(obstacle.node);
      }
    }
    lines.push_back(fmt::format("  {}: {}", join(nodes), reason));
  }
  return join(lines, "\n");
}

}  // namespace pippin
