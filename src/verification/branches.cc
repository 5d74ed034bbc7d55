#include "verification/branches.h"

#include "meanings/uses.h"
#include "ops/control.h"

namespace pippin {
namespace {

bool holds_layers(const Graph& region) {
  return std::ranges::any_of(region.nodes, [](const auto& node) { return is_layer(*node); });
}

}  // namespace

bool Branches::are_in(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    found = found || (node.as<If>() != nullptr && std::ranges::any_of(node.regions, holds_layers));
  });
  return found;
}

void Branches::note(const Graph& graph) {
  for_each_node(graph, [&](const Node& node) {
    for (size_t i = 0; node.as<If>() != nullptr && i < node.regions.size(); ++i) {
      const std::string branch =
          fmt::format("the {} branch of {}", i == 0 ? "first" : "second", node.label());
      for (const auto& inner : node.regions[i].nodes) {
        // A node that both branches share with the If is the reader's own, and tells nothing.
        if (!is_layer(*inner) || inner->source == node.source) continue;
        if (branch_of_node_.try_emplace(inner->label(), branch).second)
          is_taken_.try_emplace(branch, false);
      }
    }
  });
}

void Branches::see(const Node& node) {
  const auto branch = branch_of_node_.find(node.label());
  if (branch != branch_of_node_.end()) is_taken_[branch->second] = true;
}

std::vector<std::string> Branches::untaken() const {
  std::vector<std::string> names;
  for (const auto& [name, is_taken] : is_taken_) {
    if (!is_taken) names.push_back(name);
  }
  return names;
}

}  // namespace pippin
