#include "compression/loss_probe.h"

#include <algorithm>
#include <cmath>

#include "data/feeds.h"
#include "decoders/chunking.h"
#include "ir/builder.h"
#include "ir/ports.h"
#include "ir/value_map.h"
#include "meanings/uses.h"
#include "runtime/evaluate.h"
#include "verification/judge/compare.h"
#include "verification/judge/task_measures.h"

namespace pippin {
namespace {

/// In multiply-adds, for trying every layer once.
constexpr double kWorkOfProbes = 2e12;
constexpr int64_t kMostJudged = 8;
/// One sample in so many is kept for judging.
constexpr int64_t kSamplesPerJudged = 8;
/// Stands for any loss that is not finite.
constexpr double kTotalLoss = 1e3;

DType widened(DType dtype) { return dtype == DType::kFloat16 ? DType::kFloat32 : dtype; }

/// A graph in fp32, with a further input for each layer's weights.
class FloatCopy {
 public:
  FloatCopy(const Layers& layers, const LossProbe::Roundings& roundings)
      : layers_(layers), roundings_(roundings) {}

  Graph of(const Graph& graph, const std::vector<size_t>& read, const Values& results) {
    Values inputs;
    for (const Value old : graph.parameters())
      inputs.push_back(b_.parameter(
          old.type().is_tensor() ? old.type().with_dtype(widened(old.dtype())) : old.type()));
    for (const size_t layer : read)
      weights_[layer] = b_.parameter({DType::kFloat32, to_dims(layers_[layer].weights.shape())});
    add_nodes(graph, inputs);
    Graph copy = b_.finish(counterparts(results));
    tidy(copy);
    return copy;
  }

 private:
  Values add_nodes(const Graph& graph, const Values& inputs) {
    bind(graph.parameters(), inputs);
    for (const auto& node : graph.nodes) {
      b_.set_source(node->source);
      bind(node->outputs(), add_node(*node, counterparts(node->inputs)));
    }
    return counterparts(graph.results);
  }

  Values add_node(const Node& old, Values inputs) {
    if (const auto* op = old.as<Const>())
      return {b_.constant(op->value.cast(widened(op->value.dtype())))};
    if (!old.regions.empty())
      return old.op.rebuild(
          inputs, [&](size_t i, const Values& given) { return add_nodes(old.regions[i], given); });
    if (const std::optional<size_t> layer = layers_.of(old))
      inputs[old.facts().weights.value()] = weights_.at(*layer);
    const Op op = old.op.edited([](const FieldRef& field) {
      if (DType* const* dtype = std::get_if<DType*>(&field.target)) **dtype = widened(**dtype);
    });
    return b_.add_node(op, inputs);
  }

  void bind(const Values& old, const Values& values) {
    for (size_t i = 0; i < old.size(); ++i)
      counterpart_[old[i]] =
          roundings_.contains(old[i]) ? roundings_.at(old[i])(values[i]) : values[i];
  }

  Values counterparts(Values values) const {
    for (Value& value : values) value = value ? counterpart_.at(value) : value;
    return values;
  }

  const Layers& layers_;
  const LossProbe::Roundings& roundings_;
  Builder b_{folder()};
  std::map<size_t, Value> weights_;
  ValueMap<Value> counterpart_;
};

double noise_share(const Tensor& want, const Tensor& got) {
  if (want.shape() != got.shape()) return kTotalLoss;
  const double snr = compare(want.cast(DType::kFloat32), got.cast(DType::kFloat32)).snr();
  return std::isnan(snr) ? kTotalLoss : std::min(std::pow(10, -snr / 10), kTotalLoss);
}

double task_loss(const OutputTraits& traits, const Tensor& want, const Tensor& got) {
  const bool are_alike = want.shape() == got.shape() && want.dtype() == DType::kFloat32;
  const std::optional<double> divergence =
      are_alike ? divergence_of({want, got, traits}) : std::nullopt;
  return divergence && is_finite(got) ? *divergence : noise_share(want, got);
}

}  // namespace

LossProbe::LossProbe(const Model& model, const SampleInputs& samples, const Layers& layers,
                     Metric metric, std::function<void()> tick)
    : model_(model),
      layers_(layers),
      metric_(metric),
      tick_(std::move(tick)),
      state_count_(std::ranges::count_if(model.signature.inputs, &Port::is_state)) {
  for_each_node(model.graph, [&](const Node& node) {
    const std::optional<size_t> layer = layers.of(node);
    if (!layer || reads(*layer)) return;
    read_.push_back(*layer);
    weights_.push_back(layers[*layer].weights.load().cast(DType::kFloat32));
  });
  traits_ = traits_of_outputs(model);
  for (size_t i = 0; i + state_count_ < traits_.size(); ++i) {
    const std::optional<Decision> decision = decision_behind(model.graph.results[i]);
    outputs_.push_back(decision ? decision->scores : model.graph.results[i]);
    if (decision) traits_[i].info = {Meaning::kScores, Origin::kAssumed};
  }
  split_samples(samples);
  executor_.emplace(in_floats(outputs_, {}));
  run(*executor_, judged_, {},
      [&](size_t /*sample*/, const Data& results) { expected_.push_back(results); });
}

void LossProbe::split_samples(const SampleInputs& samples) {
  double work = 0;
  for_each_node(model_.graph, [&](const Node& node) { work += multiply_adds(node); });
  const auto wanted = static_cast<int64_t>(std::clamp<double>(
      kWorkOfProbes / (work * static_cast<double>(read_.size()) + 1), 1, kMostJudged));
  const std::vector<Arrays> given = samples.for_calibration();
  for (int64_t number = 0; given.empty() && number < wanted; ++number)
    judged_.push_back(inputs_from(samples.draw(typical_shapes(samples.ports()), number)));
  if (given.empty()) return;

  // The judged steps of a decoder begin with a text.
  const int64_t count = std::ssize(given);
  int64_t first_judged = count - std::clamp<int64_t>(count / kSamplesPerJudged, 1, wanted);
  while (first_judged > 0 && past_length_in(given[first_judged], samples.ports()) > 0)
    --first_judged;
  for (int64_t i = 0; i < count; ++i) {
    if (i < first_judged || first_judged == 0) watched_.push_back(inputs_from(given[i]));
    if (first_judged <= i && i < first_judged + wanted) judged_.push_back(inputs_from(given[i]));
  }
}

Data LossProbe::inputs_from(const Arrays& sample) const {
  const Feeds feeds(sample, /*loose_rank=*/true);
  Data inputs;
  for (const Port& port : without_state(model_.signature.inputs)) {
    Datum& input = inputs.emplace_back(feeds.of(port));
    if (input.tensor) input = input.tensor.cast(widened(input.tensor.dtype()));
  }
  return inputs;
}

Graph LossProbe::in_floats(const Values& shown, const Roundings& roundings) const {
  const Values& results = model_.graph.results;
  const Values next_state = sublist(results, std::ssize(results) - state_count_);
  return FloatCopy(layers_, roundings).of(model_.graph, read_, chain(next_state, shown));
}

void LossProbe::run(const Executor& executor, const std::vector<Data>& samples,
                    const Weights& weights, const Visit& visit) const {
  Data state;
  for (const Port& port :
       sublist(model_.signature.inputs, std::ssize(model_.signature.inputs) - state_count_))
    state.emplace_back(Tensor::zeros(widened(port.type.dtype()), to_ints(port.type.shape())));
  Data all_weights;
  for (size_t i = 0; i < read_.size(); ++i)
    all_weights.emplace_back(weights.contains(read_[i]) ? weights.at(read_[i]) : weights_[i]);

  const RunHooks hooks{.progress = [&](std::string_view /*stage*/, double /*done*/) { tick_(); },
                       .fixes_draws = true};
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    const Data results = executor.run(chain(samples[sample], state, all_weights), hooks);
    state = sublist(results, 0, state_count_);
    visit(sample, sublist(results, state_count_));
  }
}

void LossProbe::watch(const Values& values,
                      const std::function<void(size_t, const Tensor&)>& see) const {
  run(Executor(in_floats(values, {})), watched_, {}, [&](size_t /*sample*/, const Data& results) {
    for (size_t i = 0; i < results.size(); ++i) see(i, results[i].tensor);
  });
}

double LossProbe::loss_of(const Executor& executor, const Weights& weights) const {
  double loss = 0;
  run(executor, judged_, weights, [&](size_t sample, const Data& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& want = expected_[sample][i].tensor;
      if (!want || !is_number(want.dtype())) continue;
      if (metric_ == Metric::kNoise) loss = std::max(loss, noise_share(want, results[i].tensor));
      if (metric_ == Metric::kTask)
        loss +=
            task_loss(traits_[i], want, results[i].tensor) / static_cast<double>(judged_.size());
    }
  });
  return loss;
}

double LossProbe::loss_with(const Weights& weights) const {
  return loss_of(executor_.value(), weights);
}

double LossProbe::loss_with(const Roundings& roundings) const {
  return loss_of(Executor(in_floats(outputs_, roundings)), {});
}

}  // namespace pippin
