#include "decoders/caches.h"

#include <algorithm>

#include "base/lists.h"
#include "base/option.h"
#include "ir/ports.h"
#include "ops/shape.h"
#include "ops/transformer.h"

namespace pippin {

std::optional<int64_t> extended_axis(const Node& node) {
  if (node.as<ExtendCache>() != nullptr) return ExtendCache::kAxis;
  const auto* op = node.as<Concat>();
  return op != nullptr && node.inputs.size() == 2 ? std::optional(op->axis) : std::nullopt;
}

Dims Cache::shape_in(const Graph& graph) const {
  Dims shape = graph.parameter_data[input]->type.shape();
  const Value addition = graph.results[output].operand(1);
  for (const int64_t other : other_axes({axis}, std::ssize(shape))) {
    if (addition.dim(other).is_static()) shape[other] = addition.dim(other);
  }
  return shape;
}

std::vector<Cache> find_caches(const Graph& graph) {
  const Values parameters = graph.parameters();
  std::vector<Cache> caches;
  for (size_t output = 0; output < graph.results.size(); ++output) {
    const Value present = graph.results[output];
    const std::optional<int64_t> axis =
        present.producer() != nullptr ? extended_axis(*present.producer()) : std::nullopt;
    if (!axis || !is_float(present.dtype())) continue;
    const size_t input = std::ranges::find(parameters, present.operand(0)) - parameters.begin();
    if (input < parameters.size() && !parameters[input].dim(*axis).is_static())
      caches.push_back({input, output, *axis});
  }
  return caches;
}

size_t token_input(const std::vector<Port>& inputs) {
  for (const Meaning meaning : {Meaning::kTokens, Meaning::kEmbedding}) {
    std::vector<Port> candidates = inputs;
    std::erase_if(candidates, [&](const Port& port) { return !port.means(meaning); });
    if (candidates.empty()) continue;
    const Origin surest = std::ranges::max(candidates, {}, [](const Port& port) {
                            return port.info.origin;
                          }).info.origin;
    std::erase_if(candidates, [&](const Port& port) { return port.info.origin < surest; });
    if (candidates.size() > 1 && meaning == Meaning::kTokens)
      fail("both '{}' and '{}' could be the decoder's tokens; say which with {}",
           candidates[0].name, candidates[1].name, Option{"role", "tokens", "NAME"});
    return index_of(inputs, candidates.front().name);
  }
  const auto is_free = [](const Port& port) {
    return port.means(Meaning::kTensor) && !port.is_state();
  };
  const auto first = std::ranges::find_if(inputs, is_free);
  return first != inputs.end() ? first - inputs.begin() : 0;
}

const Port* past_length_input(const std::vector<Port>& inputs) {
  const auto found = std::ranges::find_if(
      inputs, [](const Port& port) { return port.means(Meaning::kPastLength); });
  return found != inputs.end() ? &*found : nullptr;
}

bool fixes_step(const std::vector<Port>& inputs) {
  return inputs[token_input(inputs)].type.is_static();
}

int64_t longest_step(const std::vector<Port>& inputs, int64_t most) {
  const Type& type = inputs[token_input(inputs)].type;
  if (type.is_static()) return type.rank() > 1 ? type.shape()[1].value() : 1;
  for (const Dim& size : type.shape())
    most = size.is_static() ? most : std::min(most, size.highest() / 2);
  return std::max<int64_t>(most, 1);
}

bool keeps_state(const Signature& signature) {
  return std::ranges::count(signature.inputs, Port::Role::kState, &Port::role) > 0;
}

size_t state_output_of(const Signature& signature, size_t input) {
  return signature.outputs.size() - (signature.inputs.size() - input);
}

}  // namespace pippin
