// In turn: all in fp16, with large values rescaled; fp32 at the start or the end; and fp32
// wherever a search by halves finds the noise.
#include "tuning/auto_precision.h"

#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "base/lists.h"
#include "base/option.h"
#include "ops/elementwise.h"
#include "ops/sizes.h"
#include "tuning/accumulators.h"
#include "tuning/fp16_trials.h"
#include "tuning/noise_search.h"
#include "tuning/range_guards.h"
#include "tuning/rescale.h"
#include "tuning/stretches.h"

namespace pippin {
namespace {

using Nodes = std::vector<const Node*>;

/// Magnitudes from here on leave other inputs too little headroom below fp16's largest number.
constexpr double kRiskyMagnitude = 0x1p14;
/// Rescaling takes the largest value down to this,
constexpr double kRescaledPeak = 0x1p12;
/// unless that would push the others among the numbers that have few digits.
constexpr double kLargestFactor = 0x1p11;
/// Shares of the multiply-adds to try in fp32 at the ends. Up to the second no search can do
/// better.
constexpr std::array kEndShares{0.0, 0.004, 0.02, 0.08, 0.3};

bool computes_in_fp32(const Node& node) {
  const auto is_single = [](Value v) {
    return v && v.type().is_tensor() && v.dtype() == DType::kFloat32;
  };
  return node.as<Const>() == nullptr && node.as<ShapeOf>() == nullptr && node.regions.empty() &&
         (is_single(node.output()) || is_single(node.input(0)));
}

PrecisionReport lower_all_but(Model& model, const KeptNodes& kept) {
  PrecisionReport report;
  std::set<const Source*> listed;
  double all = 0;
  double in_fp32 = 0;
  bool has_fp32 = false;
  for_each_node(model.graph, [&](const Node& node) {
    all += multiply_adds(node);
    has_fp32 = has_fp32 || computes_in_fp32(node);
    if (!kept.contains(&node) || !computes_in_fp32(node) || node.as<Cast>() != nullptr) return;
    in_fp32 += multiply_adds(node);
    if (listed.insert(node.source.get()).second)
      report.kept.push_back(Obstacle::at(node, kept.at(&node)));
  });
  if (all > 0) report.fp16_share = 1 - in_fp32 / all;
  if (has_fp32) model.graph = in_fp16(model.graph, kept);
  return report;
}

PrecisionPlan::NodeInSource in_source(const Source* source) {
  return source != nullptr ? std::pair(source->op, source->name) : PrecisionPlan::NodeInSource();
}

/// Peaks are known by a source's node, which may have become several. Those from a norm on are
/// small.
bool shares_peak_of_source(Value value) {
  if (!value || value.producer() == nullptr || value.constant() != nullptr) return false;
  const Source* source = value.producer()->source.get();
  for (const Node* node = value.producer(); node != nullptr && node->source.get() == source;
       node = node->input(0) ? node->input(0).producer() : nullptr) {
    if (node->facts().scaling == Scaling::kNorm) return false;
  }
  return true;
}

Graph rescaled_by(const Graph& graph, const PrecisionPlan& plan) {
  const auto is_large = [&](Value value) {
    return shares_peak_of_source(value) &&
           plan.large.contains(in_source(value.producer()->source.get()));
  };
  return rescaled(graph, is_large, plan.factor);
}

PrecisionReport all_in_fp32(const std::string& reason) {
  return {.kept = {{"the whole model", reason}}, .fp16_share = 0, .is_all_fp32 = true};
}

KeptNodes static_guards(const Graph& graph) {
  KeptNodes kept = accumulator_guards(graph);
  kept.merge(fp32_guards(graph));
  return kept;
}

/// With those that the ranges of its values call for.
KeptNodes all_guards(const Model& model) {
  KeptNodes kept = static_guards(model.graph);
  kept.merge(range_guards(model));
  return kept;
}

class PrecisionSearch {
 public:
  PrecisionSearch(Model& model, Fp16Trials& trials, PrecisionPlan& plan)
      : model_(model), graph_(model.graph), trials_(trials), plan_(plan) {}

  /// Empty if nothing passes. It may rescale the graph.
  std::optional<KeptNodes> choose() {
    if (std::optional<KeptNodes> kept = by_rescaling()) return kept;

    KeptNodes guards = all_guards(model_);
    Nodes candidates;
    for_each_node(graph_, [&](const Node& node) {
      if (!computes_in_fp32(node) || guards.contains(&node)) return;
      if (peak_around(node) < kRiskyMagnitude) return candidates.push_back(&node);
      guards[&node] = "its values are too large for fp16";
    });
    if (passes(graph_, guards)) return guards;
    trials_.keep_worst_samples();
    const Stretches stretches(graph_);
    const auto [at_ends, share] = by_ends(stretches, guards, candidates);
    if (at_ends && share <= kEndShares[1]) return at_ends;
    const std::optional<KeptNodes> searched = search_for_noise(graph_, guards, candidates, trials_);
    if (!at_ends || !searched) return searched ? searched : at_ends;
    return stretches.cost_of(*searched) < stretches.cost_of(*at_ends) ? searched : at_ends;
  }

 private:
  bool passes(const Graph& graph, const KeptNodes& kept) {
    return trials_.noise_with(graph, kept) <= trials_.budget();
  }

  double peak_of(Value value) const {
    if (!shares_peak_of_source(value)) return 0;
    const auto found = trials_.peaks().find(value.producer()->source.get());
    return found != trials_.peaks().end() ? found->second : 0;
  }

  double peak_around(const Node& node) const {
    double peak = peak_of(node.output());
    for (const Value input : node.inputs) peak = std::max(peak, peak_of(input));
    return peak;
  }

  std::optional<KeptNodes> by_rescaling() {
    Fp16Trials::Peaks peaks = trials_.peaks();
    if (std::ranges::none_of(peaks,
                             [](const auto& entry) { return entry.second >= kRiskyMagnitude; }))
      return {};
    for (const auto& [node, reason] : range_guards(model_)) peaks.erase(node->source.get());
    double peak = 0;
    for (const auto& [source, own] : peaks) peak = std::max(peak, own);
    const double factor = std::exp2(std::ceil(std::log2(peak / kRescaledPeak)));
    if (peak < kRiskyMagnitude || factor > kLargestFactor) return {};
    PrecisionPlan plan{.factor = factor};
    for (const auto& [source, own] : peaks) {
      if (own > kRescaledPeak) plan.large.insert(in_source(source));
    }
    Graph original = std::exchange(graph_, rescaled_by(graph_, plan));
    const KeptNodes guards = all_guards(model_);
    const auto restores_large_value = [&](const auto& node) {
      return !node->source && node->template as<Binary>() != nullptr &&
             peak_of(node->input(0)) >= kRiskyMagnitude;
    };
    if (std::ranges::any_of(graph_.nodes, restores_large_value) || !passes(graph_, guards)) {
      graph_ = std::move(original);
      return {};
    }
    plan_ = plan;
    return guards;
  }

  /// With the share of the multiply-adds that each end may have.
  std::pair<std::optional<KeptNodes>, double> by_ends(const Stretches& stretches,
                                                      const KeptNodes& guards,
                                                      const Nodes& candidates) {
    const auto with_ends = [&](double start, double end) {
      KeptNodes kept = guards;
      for (const Node* node : candidates) {
        if (stretches.is_at_start(*node, start))
          kept[node] = "fp16 at the model's start is too inaccurate";
        if (stretches.is_at_end(*node, end))
          kept[node] = "fp16 at the model's end is too inaccurate";
      }
      return kept;
    };
    constexpr double kNone = -1;
    KeptNodes tried;
    for (const double share : kEndShares) {
      const KeptNodes both = with_ends(share, share);
      if (both.size() == tried.size()) continue;
      tried = both;
      if (!passes(graph_, both)) continue;
      for (const KeptNodes& one : {with_ends(kNone, share), with_ends(share, kNone)}) {
        if (one.size() < both.size() && passes(graph_, one)) return {one, share};
      }
      return {both, share};
    }
    return {};
  }

  Model& model_;
  Graph& graph_;
  Fp16Trials& trials_;
  PrecisionPlan& plan_;
};

}  // namespace

PrecisionReport lower_by_plan(Model& model, const PrecisionPlan& plan) {
  if (!plan.all_fp32.empty()) return all_in_fp32(plan.all_fp32);
  if (!plan.large.empty()) model.graph = rescaled_by(model.graph, plan);
  KeptNodes kept = static_guards(model.graph);
  for_each_node(model.graph, [&](const Node& node) {
    const auto entry =
        plan.kept.empty() ? plan.kept.end() : plan.kept.find(in_source(node.source.get()));
    if (entry != plan.kept.end()) kept.try_emplace(&node, entry->second);
  });
  return lower_all_but(model, kept);
}

PrecisionReport lower_by_search(Model& model, const SampleInputs& samples, const Numerics& numerics,
                                const Progress& progress, PrecisionPlan& chosen) {
  const Exposure exposure(model);
  std::optional<KeptNodes> kept;
  int runs = 0;
  try {
    Fp16Trials trials(model, exposure, samples, numerics, progress);
    kept = PrecisionSearch(model, trials, chosen).choose();
    runs = trials.runs();
    if (!kept) chosen.all_fp32 = "no part of it is accurate enough in fp16";
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::kBadInput) throw error.at("on the given inputs");
    chosen.all_fp32 = fmt::format(
        "nothing shows that fp16 is harmless, since {}; real inputs, given with {}, could",
        error.what(), Option{"inputs"});
  }
  exposure.withdraw(model);
  if (!kept) return all_in_fp32(chosen.all_fp32);

  const KeptNodes guards = static_guards(model.graph);
  for_each_node(model.graph, [&](const Node& node) {
    if (kept->contains(&node) && !guards.contains(&node))
      chosen.kept[in_source(node.source.get())] = kept->at(&node);
  });
  PrecisionReport report = lower_all_but(model, *kept);
  report.runs = runs;
  return report;
}

}  // namespace pippin
