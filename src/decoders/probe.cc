#include "decoders/probe.h"

#include <cmath>
#include <random>

#include "base/lists.h"
#include "base/option.h"
#include "decoders/chunking.h"
#include "ops/opaque.h"
#include "ops/quantize.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

/// By how much of its size a result may move with the later positions. A scale that is computed
/// from all of them lets a little through.
constexpr double kRoundingLeak = 1e-3;
constexpr double kQuantisedLeak = 0.25;

/// The two variants are equal at the first position along `axis`, and nowhere else.
Tensor varied_input(const Port& port, int64_t axis, int64_t variant) {
  constexpr uint32_t kLevels = 1000;
  const Shape shape = to_ints(port.type.shape());
  const int64_t stride = strides_of(shape)[axis];
  const bool is_real = is_float(port.type.dtype());
  const double words = port.info.range.is_finite() ? port.info.range.highest + 1 : 2;
  std::minstd_rand draw;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a conversion must be repeatable.
  std::vector<double> elements(element_count(shape));
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    const double shift = i / stride % shape[axis] > 0 ? 0.5 * static_cast<double>(variant) : 0;
    const double share = std::fmod(static_cast<double>(draw() % kLevels) / kLevels + shift, 1);
    elements[i] = is_real ? 2 * share - 1 : std::floor(share * words);
  }
  return Tensor::of(shape, elements).cast(port.type.dtype());
}

Data probe_inputs(const std::vector<Port>& ports, int64_t axis, int64_t past, int64_t variant) {
  Data data{varied_input(ports.front(), axis, variant)};
  for (const Port& port : sublist(ports, 1)) {
    const Shape shape = to_ints(port.type.shape());
    const int64_t level = port.means(Meaning::kPastLength) ? past
                          : port.means(Meaning::kMask)     ? 1
                                                           : 0;
    data.emplace_back(
        level == 0 ? Tensor::zeros(port.type.dtype(), shape)
                   : Tensor::of(shape, Ints(element_count(shape), level)).cast(port.type.dtype()));
  }
  return data;
}

bool differ(const Tensor& first, const Tensor& second, double leak) {
  const std::vector<double> a = first.to_doubles();
  const std::vector<double> b = second.to_doubles();
  double size = 0;
  double change = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    size += a[i] * a[i];
    change += (a[i] - b[i]) * (a[i] - b[i]);
  }
  return change > leak * leak * size;
}

}  // namespace

bool probe_causality(const Model& model, int64_t axis, int64_t capacity) {
  const std::vector<Port>& inputs = model.signature.inputs;
  const auto is_fixed = [](const Port& port) { return port.type.is_static(); };
  // Such a model is refused later, with all that stops it.
  if (!opaque_nodes(model.graph).empty() || !std::ranges::all_of(inputs, is_fixed)) return true;
  const Chunking chunking{axis, capacity};
  const int64_t chunk = chunking.chunk_of(inputs);
  const Executor executor(model.graph);
  const auto run = [&](int64_t variant) {
    try {
      return executor.run(probe_inputs(inputs, axis, capacity - chunk, variant));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBadInput) throw;
      fail("{}: the model does not run up to position {}: {}", Option{"state"}, capacity,
           error.what());
    }
  };
  const Data first = run(0);
  if (chunk == 1) return true;
  const Data second = run(1);

  double leak = kRoundingLeak;
  for_each_node(model.graph, [&](const Node& node) {
    if (node.as<Quantize>() != nullptr) leak = kQuantisedLeak;
  });
  for (size_t i = 0; i < first.size(); ++i) {
    const Tensor& output = first[i].tensor;
    if (model.signature.outputs[i].is_state() || !output || output.rank() <= axis ||
        output.dim(axis) != chunk)
      continue;
    if (differ(chunking.trimmed(output, 1), chunking.trimmed(second[i].tensor, 1), leak))
      return false;
  }
  return true;
}

}  // namespace pippin
