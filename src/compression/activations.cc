#include "compression/activations.h"

#include <algorithm>
#include <cmath>

#include "compression/layers.h"
#include "compression/probing/trials.h"
#include "ir/rewriter.h"
#include "ops/quantize.h"
#include "passes/patterns.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// The loss that all the roundings may have together.
constexpr double kLargestLoss = 0.01;
constexpr int64_t kKeptPerSample = 8192;
constexpr double kSmallestScale = 0x1p-14;

/// A value to round, and what the samples show of it.
struct Site {
  Value value;
  double work = 0;  ///< Of the layers that read it.
  bool is_signed = false;
  size_t stage = 0;  ///< The one that computes it, or else the first that reads it.
  float peak = 0;
  std::vector<float> some = {};

  void see(const Tensor& tensor) {
    const std::span elements(tensor.data<float>(), tensor.size());
    for (const float element : elements) {
      is_signed = is_signed || element < 0;
      peak = std::max(peak, std::abs(element));
    }
    const int64_t stride = (tensor.size() / kKeptPerSample) | 1;
    for (int64_t i = 0; i < tensor.size(); i += stride) some.push_back(std::abs(elements[i]));
  }

  DType dtype() const { return is_signed ? DType::kInt8 : DType::kUInt8; }

  /// For the least squared error, by rounding or by clipping.
  double scale() const {
    const double top = highest_value(dtype());
    std::pair<double, double> best{INFINITY, kSmallestScale};
    for (int eighths = 0; eighths < 16; ++eighths) {
      const double step = std::max(peak * std::exp2(-eighths / 8.0) / top, kSmallestScale);
      double error = 0;
      for (const float magnitude : some) {
        const double off = magnitude - step * std::min(std::rint(magnitude / step), top);
        error += off * off;
      }
      best = std::min(best, {error, step});
    }
    return best.second;
  }

  std::function<Value(Value)> rounding() const {
    return [step = scale(), dtype = dtype()](Value x) {
      const Value scale = x.builder().scalar(step, x.dtype());
      return dequantize(quantize(x, scale, {}, dtype), scale, {});
    };
  }
};

/// A layer computes in integers if its results are rounded again, so a sum's operands are too.
std::vector<Site> sites_in(const Graph& graph, const Stages& stages, const Layers& layers) {
  std::vector<Site> sites;
  const auto add = [&](const Node& reader, Value value, double work) {
    if (value.constant() != nullptr || value.produced_by<Dequantize>() != nullptr) return;
    const size_t stage = stages.stage_of(stages.stage_of(value) ? value : reader.output()).value();
    const auto known = std::ranges::find(sites, value, &Site::value);
    (known != sites.end() ? *known : sites.emplace_back(Site{.value = value, .stage = stage}))
        .work += work;
  };
  const auto is_layer = [&](const Node* node) {
    return node != nullptr && layers.of(*node) && multiply_adds(*node) > 0;
  };
  for (const auto& node : graph.nodes) {
    if (is_layer(node.get())) add(*node, node->input(0), multiply_adds(*node));
    for (const Value input : is(node->output(), Binary::Kind::kAdd) ? node->inputs : Values()) {
      if (is_layer(input.producer())) add(*node, input, 0);
    }
  }
  return sites;
}

/// Finds the range of each site, and what it costs to round that alone. One that is not finite has
/// no loss.
std::map<size_t, double> try_each(std::vector<Site>& sites, const Probe& probe,
                                  const Progress& progress) {
  Flow flow(probe.stages, probe.watched);
  Trials trials(probe, Trials::Reach::kAffordable);
  for (size_t stage = 0; stage < probe.stages.size(); ++stage) {
    if (progress) progress("calibrating activations", probe.stages[stage].work_before);
    for (size_t i = 0; i < sites.size(); ++i) {
      if (sites[i].stage != stage) continue;
      for (const Tensor& tensor : flow.tensors_of(sites[i].value)) sites[i].see(tensor);
      if (std::isfinite(sites[i].peak)) trials.add(i, {{sites[i].value, sites[i].rounding()}});
    }
    flow.advance();
    trials.advance();
  }
  return trials.losses();
}

/// Takes the sites that do least harm for the work that they speed up.
Change harmless_roundings(const std::vector<Site>& sites, const std::map<size_t, double>& losses) {
  double total = 0;
  for (const Site& site : sites) total += site.work;
  const double least_work = total / static_cast<double>(10 * sites.size());
  std::vector<std::pair<size_t, double>> by_harm(losses.begin(), losses.end());
  std::ranges::stable_sort(by_harm, {}, [&](const auto& entry) {
    return entry.second / (sites[entry.first].work + least_work);
  });
  Change taken;
  double sum = 0;
  for (const auto& [index, loss] : by_harm) {
    if (sum + loss > kLargestLoss) continue;
    sum += loss;
    taken[sites[index].value] = sites[index].rounding();
  }
  return taken;
}

/// The model's own outputs stay as they are.
class Rounder : public Rewriter {
 public:
  explicit Rounder(const Change& roundings) : Rewriter(folder()), roundings_(roundings) {}

 private:
  Values visit(const Node& old, const Values& given) override {
    Values inputs = given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (roundings_.contains(old.inputs[i])) inputs[i] = roundings_.at(old.inputs[i])(inputs[i]);
    }
    return copy(old, inputs);
  }

  const Change& roundings_;
};

}  // namespace

double quantise_activations(Module& module, const std::map<std::string, SampleInputs>& samples,
                            const Progress& progress) {
  const Layers layers(module, [](const Node& /*node*/) { return true; });
  double all_work = 0;
  double work_in_bytes = 0;
  const auto is_layer = [&](const Node& node) { return layers.of(node).has_value(); };
  for (Model& model : module.functions) {
    const Probe probe(model, samples.at(model.function), is_layer, OutputLoss::Metric::kTask);
    std::vector<Site> sites = sites_in(model.graph, probe.stages, layers);
    for (const Site& site : sites) all_work += site.work;
    if (sites.empty() || probe.watched.empty()) continue;

    const Change roundings = harmless_roundings(sites, try_each(sites, probe, progress));
    for (const Site& site : sites) work_in_bytes += roundings.contains(site.value) ? site.work : 0;
    model.graph = Rounder(roundings).run(model.graph);
  }
  return work_in_bytes / std::max(all_work, 1.0);
}

}  // namespace pippin
