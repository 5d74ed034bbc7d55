#include "compression/calibration.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "ops/conv.h"
#include "ops/linear.h"

namespace pippin {
namespace {

constexpr int64_t kBytesOfBatch = int64_t{512} << 20;
/// Neighbouring windows of a picture tell much the same.
constexpr int64_t kMostWindows = 1024;
/// An embedding shows each error as it is, whatever a product with the same weights would hide.
constexpr float kCautionForEmbedding = 0.5;

/// Some of the windows that a convolution sees of x, each as a row of its weights is laid out.
std::vector<float> windows_of(const Conv& op, const Shape& kernel, const Tensor& x) {
  const auto rank = std::ssize(kernel);
  const Shape sizes = sublist(x.shape(), 2);
  Shape indices;
  for (int64_t i = 0; i < rank; ++i)
    indices.push_back(
        (sizes[i] + op.pads[i] + op.pads[rank + i] - (kernel[i] - 1) * op.dilations[i] - 1) /
            op.strides[i] +
        1);
  const Ints position_strides = strides_of(indices);
  const Ints tap_strides = strides_of(kernel);
  const int64_t taps = element_count(kernel);
  const int64_t area = element_count(sizes);
  const int64_t each = element_count(indices);
  const int64_t count = std::min(x.dim(0) * each, kMostWindows);

  std::vector<float> windows(count * x.dim(1) * taps);
  for (int64_t window = 0; window < count; ++window) {
    const int64_t index = window * x.dim(0) * each / count;
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t offset = 0;
      bool is_inside = true;
      for (int64_t i = 0; i < rank; ++i) {
        const int64_t at = index / position_strides[i] % indices[i] * op.strides[i] +
                           tap / tap_strides[i] % kernel[i] * op.dilations[i] - op.pads[i];
        is_inside = is_inside && 0 <= at && at < sizes[i];
        offset = offset * sizes[i] + at;
      }
      for (int64_t channel = 0; is_inside && channel < x.dim(1); ++channel)
        windows[(window * x.dim(1) + channel) * taps + tap] =
            x.data<float>()[(index / each * x.dim(1) + channel) * area + offset];
    }
  }
  return windows;
}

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
    return std::pair(!samples.at(model->function).are_seeded(), work);
  };
  std::ranges::stable_sort(models, std::greater(), worth);
  return models;
}

}  // namespace

Calibration::Calibration(const Module& module, const Layers& layers, const Samples& samples,
                         LossProbe::Metric metric, Progress progress)
    : layers_(layers), progress_(std::move(progress)) {
  const auto tick = [this] {
    if (progress_) progress_(stage_, done_);
  };
  std::set<size_t> covered;
  for (const Model* model : by_samples(module, samples)) {
    const size_t before = covered.size();
    for_each_node(model->graph, [&](const Node& node) {
      if (const std::optional<size_t> layer = layers.of(node)) covered.insert(*layer);
    });
    if (covered.size() == before) continue;
    const LossProbe& probe =
        probes_.emplace_back(*model, samples.at(model->function), layers, metric, tick);
    for (const auto& node : model->graph.nodes) {
      const std::optional<size_t> layer = layers.of(*node);
      if (layer && probe.has_real_samples() && multiplies_whole_rows(*node))
        readers_.try_emplace(*layer, Reader{&probe, node.get()});
    }
  }
}

/// Products that read one value share its moments.
void Calibration::collect(size_t first, size_t last) {
  hessians_.clear();
  for (const LossProbe& probe : probes_) {
    Values inputs;
    std::vector<std::vector<size_t>> sharers;
    std::vector<Moments> moments;
    for (size_t layer = first; layer < last; ++layer) {
      if (!watches(layer) || readers_.at(layer).probe != &probe) continue;
      const Value input = readers_.at(layer).node->input(0);
      const size_t index = std::ranges::find(inputs, input) - inputs.begin();
      const auto is_plain = [&](size_t one) {
        return !layers_[one].is_convolved && !layers_[one].is_looked_up;
      };
      if (index < inputs.size() && is_plain(layer) && is_plain(sharers[index].front())) {
        sharers[index].push_back(layer);
        continue;
      }
      inputs.push_back(input);
      sharers.push_back({layer});
      moments.emplace_back(layers_[layer].columns());
    }
    if (inputs.empty()) continue;

    probe.watch(inputs, [&](size_t i, const Tensor& x) {
      const size_t layer = sharers[i].front();
      const auto* op = readers_.at(layer).node->as<Conv>();
      if (op == nullptr) return moments[i].add(std::span(x.data<float>(), x.size()));
      moments[i].add(windows_of(*op, sublist(layers_[layer].weights.shape(), 2), x));
    });
    for (size_t i = 0; i < moments.size(); ++i) {
      if (moments[i].empty()) continue;
      if (progress_) progress_(stage_, done_);
      const Layer& layer = layers_[sharers[i].front()];
      const auto hessian = std::make_shared<const HessianFactor>(in_context(layer.name(), [&] {
        return std::move(moments[i]).finish(layer.is_looked_up ? kCautionForEmbedding : 0);
      }));
      for (const size_t sharer : sharers[i]) hessians_[sharer] = hessian;
    }
  }
  batch_ = first;
}

void Calibration::for_each_layer(std::string_view stage,
                                 const std::function<void(size_t, const HessianFactor*)>& visit) {
  stage_ = stage;
  for (size_t first = 0; first < layers_.size();) {
    size_t last = first;
    for (int64_t bytes = 0; last < layers_.size() && bytes < kBytesOfBatch; ++last)
      bytes += watches(last) ? Moments::bytes_for(layers_[last].columns()) : 0;
    done_ = static_cast<double>(first) / static_cast<double>(layers_.size());
    if (batch_ != first) collect(first, last);
    for (; first < last; ++first) {
      done_ = static_cast<double>(first) / static_cast<double>(layers_.size());
      if (progress_) progress_(stage_, done_);
      visit(first, hessians_.contains(first) ? hessians_.at(first).get() : nullptr);
    }
  }
}

double Calibration::loss_with(const LossProbe::Weights& weights) const {
  double loss = 0;
  for (const LossProbe& probe : probes_) {
    if (std::ranges::any_of(weights, [&](const auto& entry) { return probe.reads(entry.first); }))
      loss += probe.loss_with(weights);
  }
  return loss;
}

}  // namespace pippin
