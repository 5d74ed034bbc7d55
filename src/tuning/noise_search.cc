// Rounding errors of different nodes are nearly independent, so their powers add. The search
// measures the noise of groups of nodes, halves those that may hide a better choice, and at the end
// checks its choice with real runs.
#include "tuning/noise_search.h"

#include <cmath>

#include "base/lists.h"

namespace pippin {
namespace {

using Nodes = std::vector<const Node*>;

constexpr int kFinalRuns = 7;

class Search {
 public:
  Search(const Graph& graph, const KeptNodes& guards, const Nodes& candidates, Fp16Trials& trials)
      : graph_(graph),
        guards_(guards),
        candidates_(candidates),
        trials_(trials),
        budget_(trials.budget()) {
    for_each_node(graph, [&](const Node& node) { total_multiply_adds_ += multiply_adds(node); });
  }

  std::optional<KeptNodes> run() {
    if (!candidates_.empty()) groups_ = {measured(candidates_)};
    while (!groups_.empty() && trials_.runs_left() > 2 + kFinalRuns && split_one()) {
    }
    const size_t released = most_that_pass(within_budget());
    if (released == 0 && !passes(0)) return {};
    return kept_beyond(released);
  }

 private:
  struct Group {
    Nodes nodes;
    double cost;   ///< Of leaving it in fp32.
    double noise;  ///< With it alone in fp16, as a strain.
  };

  bool passes(size_t released) {
    return trials_.noise_with(graph_, kept_beyond(released)) <= budget_;
  }

  Group measured(Nodes nodes) {
    KeptNodes others = guards_;
    for (const Node* node : candidates_) others[node] = {};
    double cost = 0;
    for (const Node* node : nodes) {
      others.erase(node);
      cost += multiply_adds(*node) / std::max(total_multiply_adds_, 1.0) +
              0.1 / static_cast<double>(candidates_.size());
    }
    return {std::move(nodes), cost, trials_.noise_with(graph_, others)};
  }

  /// Orders the groups by what they save for their noise, and counts those that should fit.
  size_t within_budget() {
    std::ranges::stable_sort(groups_, {},
                             [](const Group& group) { return group.noise / group.cost; });
    size_t count = 0;
    double noise = 0;
    while (count < groups_.size() && (noise += groups_[count].noise) <= budget_) ++count;
    return count;
  }

  /// How many of the first groups can be in fp16 together, by real runs, starting with `guess`.
  size_t most_that_pass(size_t guess) {
    size_t passing = 0;
    size_t failing = groups_.size() + 1;
    guess = std::min(std::max<size_t>(guess, 1), groups_.size());
    for (int attempt = 0; attempt < kFinalRuns && guess > passing; ++attempt) {
      (passes(guess) ? passing : failing) = guess;
      guess = (passing + failing) / 2;
    }
    return passing;
  }

  /// A group that is kept may hold harmless nodes, and one that is not may hold the few that use up
  /// the budget. Halves the one where most is to be gained.
  bool split_one() {
    const size_t released = within_budget();
    double kept_cost = 0;
    for (size_t i = released; i < groups_.size(); ++i) kept_cost += groups_[i].cost;
    std::vector<double> gains;
    for (const Group& group : groups_) {
      const double gain = gains.size() < released ? kept_cost * group.noise / budget_ : group.cost;
      gains.push_back(group.nodes.size() > 1 ? gain : 0);
    }
    const auto best = std::max_element(gains.begin(), gains.end());
    if (*best < kept_cost / 100 || *best == 0) return false;
    Group& chosen = groups_[best - gains.begin()];
    const Nodes nodes = chosen.nodes;
    chosen = measured(sublist(nodes, 0, std::ssize(nodes) / 2));
    groups_.push_back(measured(sublist(nodes, std::ssize(nodes) / 2)));
    return true;
  }

  KeptNodes kept_beyond(size_t released) const {
    KeptNodes kept = guards_;
    for (const Group& group : sublist(groups_, static_cast<int64_t>(released))) {
      const char* reason = !std::isfinite(group.noise) ? "fp16 here overflows, or changes a label"
                           : group.noise > budget_     ? "fp16 here alone is too inaccurate"
                                                       : "fp16 here too would be too inaccurate";
      for (const Node* node : group.nodes) kept[node] = reason;
    }
    return kept;
  }

  const Graph& graph_;
  const KeptNodes& guards_;
  const Nodes& candidates_;
  Fp16Trials& trials_;
  double budget_;
  std::vector<Group> groups_;
  double total_multiply_adds_ = 0;
};

}  // namespace

std::optional<KeptNodes> search_for_noise(const Graph& graph, const KeptNodes& guards,
                                          const Nodes& candidates, Fp16Trials& trials) {
  return Search(graph, guards, candidates, trials).run();
}

}  // namespace pippin
