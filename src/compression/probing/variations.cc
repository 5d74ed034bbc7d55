#include "compression/probing/variations.h"

#include <cmath>

#include "base/by_name.h"
#include "base/lists.h"
#include "decoders/caches.h"
#include "ops/index.h"
#include "runtime/evaluate.h"
#include "verification/inputs/signals.h"

namespace pippin {
namespace {

constexpr double kSmallestCrop = 0.6;
constexpr double kWidestGain = 4;

/// Each number is from 0 to 1. All the inputs of a run get the same, so that they still match.
struct Variation {
  double amount;
  double top;
  double left;
  bool flips;
};

Tensor picked_along(const Tensor& x, int64_t axis, const Ints& indices) {
  return evaluate(Gather{axis}, {x, Tensor::vector(indices)}).front();
}

/// The nearest pixels of a part of the axis.
Ints stretched(int64_t size, double share, double start) {
  Ints indices = iota(0, size);
  const double first = start * (1 - share) * static_cast<double>(size);
  for (int64_t& index : indices)
    index = static_cast<int64_t>(first + share * static_cast<double>(index));
  return indices;
}

Tensor varied_picture(const Tensor& x, const Variation& how) {
  const bool has_channels_last = x.rank() > 2 && x.shape().back() <= 4;
  const int64_t across = x.rank() - (has_channels_last ? 2 : 1);
  const double share = kSmallestCrop + (1 - kSmallestCrop) * how.amount;
  Ints columns = stretched(x.dim(across), share, how.left);
  if (how.flips) std::ranges::reverse(columns);
  const Tensor rows = picked_along(x, across - 1, stretched(x.dim(across - 1), share, how.top));
  return picked_along(rows, across, columns);
}

/// It gets no louder than full scale, unless it was.
Tensor varied_sound(const Tensor& x, const Variation& how) {
  std::vector<float> samples = x.to_vector<float>();
  const auto shift = static_cast<int64_t>(how.left * static_cast<double>(samples.size()));
  std::rotate(samples.begin(), samples.begin() + shift, samples.end());
  const double headroom = std::max(1.0 / Constant(x).largest_magnitude(), 1.0);
  const double gain = std::min(std::pow(kWidestGain, 2 * how.amount - 1), headroom);
  for (float& sample : samples) sample *= static_cast<float>(gain);
  return Tensor::of(x.shape(), samples).cast(x.dtype());
}

}  // namespace

void add_variations(std::vector<Sequence>& samples, int64_t count, const Model& model,
                    const std::vector<Port>& surveyed) {
  if (keeps_state(model.signature)) return;
  const ByName<Port> by_name(surveyed, &Port::name_in_source);
  std::vector<std::pair<Value, Tensor (*)(const Tensor&, const Variation&)>> inputs;
  for (size_t i = 0; i < model.signature.inputs.size(); ++i) {
    const Port* port = by_name.find(model.signature.inputs[i].name_in_source());
    const Value input = model.graph.parameters()[i];
    if (port == nullptr || !input.type().is_ranked()) continue;
    if ((port->is_image() || port->means(Meaning::kImage)) && input.rank() >= 2)
      inputs.emplace_back(input, varied_picture);
    if (port->means(Meaning::kSound)) inputs.emplace_back(input, varied_sound);
  }

  Noise noise(/*seed=*/0);
  const auto share = [&] { return (noise.next() + 1.0) / 2; };
  for (size_t i = 0; !inputs.empty() && std::ssize(samples) < count; ++i) {
    const Variation how{share(), share(), share(), noise.next() < 0};
    Frame frame = samples[i].front();
    for (const auto& [input, vary] : inputs) frame[input] = vary(frame[input].tensor, how);
    samples.push_back({frame});
  }
}

}  // namespace pippin
