#include "compression/activations.h"

#include <algorithm>
#include <cmath>

#include "compression/loss_probe.h"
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
std::vector<Site> sites_in(const Graph& graph, const Layers& layers) {
  std::vector<Site> sites;
  const auto add = [&](Value value, double work) {
    if (value.constant() != nullptr || value.produced_by<Dequantize>() != nullptr) return;
    const auto known = std::ranges::find(sites, value, &Site::value);
    (known != sites.end() ? *known : sites.emplace_back(Site{value})).work += work;
  };
  const auto is_layer = [&](const Node* node) {
    return node != nullptr && layers.of(*node) && multiply_adds(*node) > 0;
  };
  for (const auto& node : graph.nodes) {
    if (is_layer(node.get())) add(node->input(0), multiply_adds(*node));
    for (const Value input : is(node->output(), Binary::Kind::kAdd) ? node->inputs : Values()) {
      if (is_layer(input.producer())) add(input, 0);
    }
  }
  return sites;
}

/// Takes the sites that do least harm for the work that they speed up.
LossProbe::Roundings harmless_roundings(const std::vector<Site>& sites, const LossProbe& probe,
                                        double& done) {
  struct Trial {
    const Site* site;
    LossProbe::Roundings rounding;
    double loss;
  };
  double total = 0;
  std::vector<Trial> trials;
  for (const Site& site : sites) {
    done = static_cast<double>(trials.size()) / static_cast<double>(sites.size());
    const LossProbe::Roundings alone{{site.value, site.rounding()}};
    trials.push_back({&site, alone, probe.loss_with(alone)});
    total += site.work;
  }
  const double least_work = total / static_cast<double>(10 * sites.size());
  std::ranges::stable_sort(
      trials, {}, [&](const Trial& trial) { return trial.loss / (trial.site->work + least_work); });
  LossProbe::Roundings taken;
  double loss = 0;
  for (Trial& trial : trials) {
    if (loss + trial.loss > kLargestLoss) continue;
    loss += trial.loss;
    taken.merge(trial.rounding);
  }
  return taken;
}

/// The model's own outputs stay as they are.
class Rounder : public Rewriter {
 public:
  explicit Rounder(const LossProbe::Roundings& roundings)
      : Rewriter(folder()), roundings_(roundings) {}

 private:
  Values visit(const Node& old, const Values& given) override {
    Values inputs = given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (roundings_.contains(old.inputs[i])) inputs[i] = roundings_.at(old.inputs[i])(inputs[i]);
    }
    return copy(old, inputs);
  }

  const LossProbe::Roundings& roundings_;
};

}  // namespace

double quantise_activations(Module& module, const std::map<std::string, SampleInputs>& samples,
                            const Progress& progress) {
  const Layers layers(module, [](const Node& /*node*/) { return true; });
  double all_work = 0;
  double work_in_bytes = 0;
  double done = 0;
  const auto tick = [&] {
    if (progress) progress("calibrating activations", done);
  };
  for (Model& model : module.functions) {
    std::vector<Site> sites = sites_in(model.graph, layers);
    Values values;
    for (const Site& site : sites) {
      values.push_back(site.value);
      all_work += site.work;
    }
    if (sites.empty() || samples.at(model.function).are_seeded()) continue;

    const LossProbe probe(model, samples.at(model.function), layers, LossProbe::Metric::kTask,
                          tick);
    probe.watch(values, [&](size_t i, const Tensor& tensor) { sites[i].see(tensor); });
    std::erase_if(sites, [](const Site& site) { return !std::isfinite(site.peak); });
    const LossProbe::Roundings roundings = harmless_roundings(sites, probe, done);
    for (const Site& site : sites) work_in_bytes += roundings.contains(site.value) ? site.work : 0;
    model.graph = Rounder(roundings).run(model.graph);
  }
  return work_in_bytes / std::max(all_work, 1.0);
}

}  // namespace pippin
