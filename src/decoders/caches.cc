#include "decoders/caches.h"

#include <algorithm>

#include "base/words.h"
#include "ops/shape.h"
#include "ops/transformer.h"

namespace pippin {

std::optional<int64_t> extended_axis(const Node& node) {
  if (node.as<ExtendCache>() != nullptr) return ExtendCache::kAxis;
  const auto* op = node.as<Concat>();
  return op != nullptr && node.inputs.size() == 2 ? std::optional(op->axis) : std::nullopt;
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

bool is_decoder_mask(const Port& port) {
  return port.type.is_ranked() && port.type.rank() == 2 && mentions(port.name, {"mask"}) &&
         !mentions(port.name, {"encoder"});
}

bool holds_positions(const Port& port) {
  return port.type.is_ranked() && is_integer(port.type.dtype()) &&
         mentions(port.name, {"position"}) && (port.type.rank() == 1 || port.type.rank() == 2);
}

size_t token_input(const std::vector<Port>& inputs) {
  const auto goes_with_tokens = [](const Port& port) {
    return is_decoder_mask(port) || holds_positions(port) ||
           mentions(port.name, {"encoder", "past", "cache"});
  };
  const auto found = std::ranges::find_if_not(inputs, goes_with_tokens);
  return found != inputs.end() ? found - inputs.begin() : 0;
}

bool keeps_state(const Signature& signature) {
  return std::ranges::count(signature.inputs, Port::Role::kState, &Port::role) > 0;
}

}  // namespace pippin
