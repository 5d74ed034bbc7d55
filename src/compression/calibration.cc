#include "compression/calibration.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/lists.h"
#include "compression/layer_inputs.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace pippin {
namespace {

/// In multiply-adds. A layer's cost needs only rough moments,
constexpr double kWorkForRoughMoments = 5e11;
/// but no fewer runs than this.
constexpr double kFewestRuns = 20;

bool multiplies_whole_rows(const Node& node) {
  return node.as<Linear>() != nullptr ||
         (node.as<Conv>() != nullptr && node.as<Conv>()->groups == 1);
}

/// Those with the most samples first.
std::vector<const Model*> by_samples(const Module& module, const Samples& samples) {
  std::vector<const Model*> models;
  for (const Model& model : module.functions) models.push_back(&model);
  const auto worth = [&](const Model* model) {
    double work = 0;
    for_each_node(model->graph, [&](const Node& node) { work += multiply_adds(node); });
    return std::pair(samples.at(model->function).can_calibrate(), work);
  };
  std::ranges::stable_sort(models, std::greater(), worth);
  return models;
}

Change with_weights_of(const std::vector<const Node*>& readers, const Tensor& weights) {
  Change change;
  const auto replace = [constant = Constant(weights)](Value old) {
    return old.builder().constant(constant);
  };
  for (const Node* node : readers) change[node->input(node->facts().weights.value())] = replace;
  return change;
}

}  // namespace

Calibration::Calibration(const Module& module, const Layers& layers, const Samples& samples,
                         OutputLoss::Metric metric, Progress progress)
    : layers_(layers), progress_(std::move(progress)) {
  const auto is_layer = [&](const Node& node) { return layers.of(node).has_value(); };
  std::set<size_t> covered;
  for (const Model* model : by_samples(module, samples)) {
    const size_t before = covered.size();
    for_each_node(model->graph, [&](const Node& node) {
      if (const std::optional<size_t> layer = layers.of(node)) covered.insert(*layer);
    });
    if (covered.size() == before) continue;
    const Probe& probe =
        probes_.emplace_back(*model, samples.at(model->function), is_layer, metric);
    for (const auto& node : model->graph.nodes) {
      const std::optional<size_t> layer = layers.of(*node);
      if (layer && !probe.watched.empty() && multiplies_whole_rows(*node))
        readers_.try_emplace(*layer, node.get());
    }
  }
}

void Calibration::sweep(const Probe& probe, double most_work, std::string_view stage,
                        const Visit& visit, Trials* trials) {
  const std::vector<Sequence> unseen = probe.judges_apart ? probe.judged : std::vector<Sequence>();
  Flow flow(probe.stages, chain(unseen, probe.watched_within(most_work)));
  LayerInputs inputs(flow, run_count(unseen));
  for (size_t index = 0; index < probe.stages.size(); ++index) {
    if (progress_) progress_(stage, probe.stages[index].work_before);
    for (const Node* node : probe.stages[index].layers) {
      for (const auto& entry : layers_.within(*node)) {
        const size_t layer = entry.first;
        const bool is_watched = watches(layer) && readers_.at(layer) == node;
        visit(layer, entry.second, [&](bool is_rotated) {
          return is_watched ? inputs.hessian_for(*node, layers_[layer], is_rotated) : nullptr;
        });
      }
    }
    if (index + 1 < probe.stages.size()) flow.advance();
    if (trials != nullptr) trials->advance();
  }
}

void Calibration::for_each_watched(std::string_view stage,
                                   const std::function<void(size_t, const Hessians&)>& visit) {
  const auto visit_watched = [&](size_t layer, const std::vector<const Node*>& readers,
                                 const Hessians& hessians) {
    if (watches(layer) && contains(readers, readers_.at(layer))) visit(layer, hessians);
  };
  for (const Probe& probe : probes_) {
    if (!probe.watched.empty()) sweep(probe, INFINITY, stage, visit_watched, nullptr);
  }
}

/// To the end, all the roundings are one trial.
Trials Calibration::try_roundings(const Probe& probe, Trials::Reach reach,
                                  const Rounding& rounding) {
  const bool are_one = reach == Trials::Reach::kToTheEnd;
  Trials trials(probe, reach);
  const auto try_layer = [&](size_t layer, const std::vector<const Node*>& readers,
                             const Hessians& hessians) {
    if (const Tensor weights = rounding(layer, hessians))
      trials.add(are_one ? 0 : layer, with_weights_of(readers, weights));
  };
  sweep(probe, are_one ? INFINITY : std::max(kWorkForRoughMoments, kFewestRuns * probe.work),
        are_one ? "checking the choice" : "trying each layer", try_layer, &trials);
  return trials;
}

std::vector<Calibration::Cost> Calibration::cost_of_each(const Rounding& rounding) {
  std::vector<Cost> costs(layers_.size());
  for (const Probe& probe : probes_) {
    const Trials trials = try_roundings(probe, Trials::Reach::kAffordable, rounding);
    for (const auto& [layer, loss] : trials.losses()) {
      costs[layer].loss += loss;
      costs[layer].is_evident |= !probe.watched.empty() && trials.are_telling() && loss > 0;
    }
  }
  return costs;
}

double Calibration::loss_of_all(const Rounding& rounding) {
  double sum = 0;
  for (const Probe& probe : probes_) {
    const Trials trials = try_roundings(probe, Trials::Reach::kToTheEnd, rounding);
    for (const auto& [key, loss] : trials.losses()) sum += loss;
  }
  return sum;
}

}  // namespace pippin
