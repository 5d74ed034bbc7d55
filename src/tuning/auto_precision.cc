// Rounding errors of different nodes are nearly independent, so their powers add. The search
// measures the noise of groups of nodes, halves those that may hide a better choice,
// and at the end checks its choice with real runs.
#include "tuning/auto_precision.h"

#include <cmath>
#include <map>
#include <set>

#include "base/lists.h"
#include "data/feeds.h"
#include "measure/compare.h"
#include "ops/elementwise.h"
#include "ops/random.h"
#include "ops/sizes.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

constexpr int64_t kLargestWeights = int64_t{1} << 30;
constexpr int64_t kMostNodes = 10'000;
constexpr double kLargestRun = 3e11;
/// The whole search may cost this many multiply-adds, within these numbers of runs.
constexpr double kWorkBudget = 1e12;
constexpr double kFewestRuns = 16;
constexpr double kMostRuns = 128;
constexpr int kFinalRuns = 7;
/// Roughly how many multiply-adds take as long as making one element.
constexpr double kWorkOfElement = 100;
/// Magnitudes from here on leave other inputs too little room below fp16's largest number.
constexpr double kRiskyMagnitude = 0x1p15;
constexpr double kMaskMagnitude = 1e9;

bool computes_in_fp32(const Node& node) {
  const auto is_single = [](Value v) {
    return v && v.type().is_tensor() && v.dtype() == DType::kFloat32;
  };
  return node.as<Const>() == nullptr && node.as<ShapeOf>() == nullptr && node.regions.empty() &&
         (is_single(node.output()) || is_single(node.input(0)));
}

double to_snr(double noise) { return -10 * std::log10(noise); }

PrecisionReport lower_all_but(Model& model, const KeptNodes& kept) {
  PrecisionReport report;
  std::set<std::string> listed;
  double all = 0;
  double in_fp32 = 0;
  bool has_fp32 = false;
  for_each_node(model.graph, [&](const Node& node) {
    all += multiply_adds(node);
    has_fp32 = has_fp32 || computes_in_fp32(node);
    if (!kept.contains(&node) || !computes_in_fp32(node) || node.as<Cast>() != nullptr) return;
    in_fp32 += multiply_adds(node);
    if (listed.insert(node.label()).second) report.kept.push_back({node.label(), kept.at(&node)});
  });
  if (all > 0) report.fp16_share = 1 - in_fp32 / all;
  if (has_fp32) model.graph = in_fp16(model.graph, kept);
  return report;
}

class Search {
 public:
  Search(const Model& model, const std::vector<Arrays>& samples, double min_snr,
         const Progress& progress)
      : graph_(model.graph),
        budget_(std::pow(10, -min_snr / 10)),
        guards_(fp32_guards(graph_)),
        progress_(progress) {
    for (const Arrays& sample : samples) {
      Data& inputs = inputs_.emplace_back();
      for (const Port& port : model.signature.inputs)
        inputs.push_back(feed_for(port, sample, /*loose_rank=*/true));
    }
    for_each_node(graph_, [&](const Node& node) {
      refuse_unless(node.as<Random>() == nullptr, "it draws random numbers");
      if (computes_in_fp32(node) && !guards_.contains(&node)) candidates_.push_back(&node);
      total_multiply_adds_ += multiply_adds(node);
    });
    refuse_unless(total_multiply_adds_ <= kLargestRun, "one run takes more than {:g} multiply-adds",
                  kLargestRun);
    const Executor exact(graph_);
    for (const Data& inputs : inputs_) expected_.push_back(exact.run(inputs, {during_runs()}));
  }

  KeptNodes run() {
    noise_ = noise_with(guards_);
    if (noise_ <= budget_) return guards_;
    keep_what_overflows();
    if (!candidates_.empty()) groups_ = {measured(candidates_)};
    while (!groups_.empty() && runs_ + 2 + kFinalRuns < most_runs_ && split_one()) {
    }
    return kept_beyond(most_that_pass(within_budget()));
  }

  bool expects_finite() const {
    for (const Data& outputs : expected_) {
      if (!std::all_of(outputs.begin(), outputs.end(),
                       [](const Datum& output) { return is_finite(output.tensor); }))
        return false;
    }
    return true;
  }

  bool succeeded() const { return noise_ <= budget_; }
  double snr() const { return to_snr(noise_); }
  int runs() const { return runs_; }

 private:
  using Nodes = std::vector<const Node*>;

  struct Group {
    Nodes nodes;
    double cost;   ///< Of leaving it in fp32.
    double noise;  ///< With it alone in fp16, as a share of the signal's power.
  };

  Progress during_runs() const {
    if (!progress_) return {};
    return [this](std::string_view /*stage*/, double done) {
      progress_("choosing precision", (runs_ + done) / most_runs_);
    };
  }

  /// The worst over the outputs and the samples.
  double noise_with(const KeptNodes& kept) {
    const Executor executor(in_fp16(graph_, kept));
    double worst = 0;
    for (size_t sample = 0; sample < inputs_.size() && worst < INFINITY; ++sample) {
      try {
        const Data results = executor.run(inputs_[sample], {during_runs()});
        for (size_t i = 0; i < results.size(); ++i) {
          const OutputCheck check =
              compare("", expected_[sample][i].tensor, results[i].tensor, -INFINITY);
          worst = std::max<double>(
              worst, check.problem.empty() ? std::pow(10, -check.snr / 10) : INFINITY);
        }
      } catch (const Error&) {
        worst = INFINITY;  // As when rounding moves an index out of range.
      }
    }
    ++runs_;
    return worst;
  }

  void keep_what_overflows() {
    std::map<const Source*, double> peaks;
    double elements = 0;
    const auto observe = [&](Value value, const Tensor& tensor) {
      if (value.constant() != nullptr) return;
      elements += static_cast<double>(tensor.size());
      if (tensor.dtype() != DType::kFloat32) return;
      double& peak = peaks[value.producer()->source.get()];
      for (const float element : std::span(tensor.data<float>(), tensor.size())) {
        if (element > -kMaskMagnitude && element < INFINITY)
          peak = std::max<double>(peak, std::abs(element));
      }
    };
    const Executor exact(graph_);
    for (const Data& inputs : inputs_) exact.run(inputs, {during_runs(), observe});
    const double work =
        total_multiply_adds_ * static_cast<double>(inputs_.size()) + kWorkOfElement * elements;
    most_runs_ = static_cast<int>(std::clamp(kWorkBudget / work, kFewestRuns, kMostRuns));

    std::erase_if(candidates_, [&](const Node* node) {
      double peak = peaks[node->source.get()];
      for (const Value input : node->inputs) {
        if (input && input.producer() != nullptr && input.constant() == nullptr)
          peak = std::max(peak, peaks[input.producer()->source.get()]);
      }
      if (peak >= kRiskyMagnitude) guards_[node] = "its values are too large for fp16";
      return peak >= kRiskyMagnitude;
    });
  }

  Group measured(Nodes nodes) {
    KeptNodes others = all_kept();
    double cost = 0;
    for (const Node* node : nodes) {
      others.erase(node);
      cost += multiply_adds(*node) / std::max(total_multiply_adds_, 1.0) +
              0.1 / static_cast<double>(candidates_.size());
    }
    return {std::move(nodes), cost, noise_with(others)};
  }

  /// Orders the groups by what they save for their noise, and counts those that should fit.
  size_t within_budget() {
    std::stable_sort(groups_.begin(), groups_.end(), [](const Group& a, const Group& b) {
      return a.noise / a.cost < b.noise / b.cost;
    });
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
      const double noise = noise_with(kept_beyond(guess));
      if (noise <= budget_) noise_ = noise;
      (noise <= budget_ ? passing : failing) = guess;
      guess = (passing + failing) / 2;
    }
    if (passing == 0) noise_ = noise_with(kept_beyond(0));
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
      const char* reason = !std::isfinite(group.noise) ? "fp16 here ruins an output"
                           : group.noise > budget_
                               ? "fp16 here alone takes an output below the SNR asked for"
                               : "fp16 here too would take an output below the SNR asked for";
      for (const Node* node : group.nodes) kept[node] = reason;
    }
    return kept;
  }

  KeptNodes all_kept() const {
    KeptNodes kept = guards_;
    for (const Node* node : candidates_) kept[node] = {};
    return kept;
  }

  const Graph& graph_;
  double budget_;
  KeptNodes guards_;
  const Progress& progress_;
  std::vector<Data> inputs_;
  std::vector<Data> expected_;
  Nodes candidates_;
  std::vector<Group> groups_;
  double total_multiply_adds_ = 0;
  double noise_ = 0;
  int runs_ = 0;
  int most_runs_ = 2;
};

void require_small_enough(const Graph& graph) {
  int64_t bytes = 0;
  int64_t nodes = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) bytes += op->value.byte_count();
    if (node.as<Const>() == nullptr) ++nodes;
  });
  refuse_unless(bytes <= kLargestWeights, "it has more than {} of weights",
                format_bytes(kLargestWeights));
  refuse_unless(nodes <= kMostNodes, "it has more than {} ops", kMostNodes);
}

}  // namespace

PrecisionReport lower_by_guards(Model& model) {
  return lower_all_but(model, fp32_guards(model.graph));
}

PrecisionReport lower_by_search(Model& model, const std::vector<Arrays>& samples,
                                const Arrays& spare, double min_snr, const Progress& progress) {
  try {
    require_small_enough(model.graph);
    std::optional<Search> search(std::in_place, model, samples, min_snr, progress);
    if (!spare.empty() && !search->expects_finite())
      search.emplace(model, std::vector<Arrays>{spare}, min_snr, progress);
    const KeptNodes kept = search->run();
    if (!search->succeeded()) {
      return {.kept = {{"the whole model", "even its masks cannot be clamped for fp16"}},
              .fp16_share = 0,
              .runs = search->runs()};
    }
    PrecisionReport report = lower_all_but(model, kept);
    report.snr = search->snr();
    report.runs = search->runs();
    return report;
  } catch (const Error& error) {
    model.notices.push_back(fmt::format(
        "the model was not run, so fp16 has only static guards and may be inaccurate: {}",
        error.what()));
    return lower_by_guards(model);
  }
}

}  // namespace pippin
