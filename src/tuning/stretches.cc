#include "tuning/stretches.h"

#include "ops/elementwise.h"
#include "ops/quantize.h"

namespace pippin {
namespace {

/// A change of unit counts as much as this share of the multiply-adds.
constexpr double kCostOfChange = 0.02;

std::vector<const Node*> producers_of(const Node& node) {
  std::vector<const Node*> producers;
  for (const Value input : dependencies(node)) {
    if (input && input.producer() != nullptr && !is_weight(input))
      producers.push_back(input.producer());
  }
  return producers;
}

}  // namespace

Stretches::Stretches(const Graph& graph) : graph_(graph) {
  for (const auto& node : graph.nodes) {
    double before = 0;
    for (const Node* producer : producers_of(*node))
      before = std::max(before, depths_[producer].from_start);
    depths_[node.get()].from_start = before + multiply_adds(*node);
    total_ += multiply_adds(*node);
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const double after = depths_[node->get()].from_end += multiply_adds(**node);
    for (const Node* producer : producers_of(**node))
      depths_[producer].from_end = std::max(depths_[producer].from_end, after);
  }
}

bool Stretches::is_at_start(const Node& node, double share) const {
  return total_ > 0 && depths_.contains(&node) && depths_.at(&node).from_start <= share * total_;
}

bool Stretches::is_at_end(const Node& node, double share) const {
  return total_ > 0 && depths_.contains(&node) && depths_.at(&node).from_end <= share * total_;
}

double Stretches::cost_of(const KeptNodes& kept) const {
  std::unordered_map<const Node*, int> changes;
  int most_changes = 0;
  double in_fp32 = 0;
  for (const auto& node : graph_.nodes) {
    const bool is_kept = kept.contains(node.get());
    int& own = changes[node.get()];
    for (const Node* producer : producers_of(*node))
      own = std::max(own, changes[producer] + (kept.contains(producer) != is_kept ? 1 : 0));
    most_changes = std::max(most_changes, own);
    if (is_kept) in_fp32 += multiply_adds(*node);
  }
  return in_fp32 / std::max(total_, 1.0) + kCostOfChange * most_changes;
}

}  // namespace pippin
