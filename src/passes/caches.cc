#include "passes/caches.h"

#include <algorithm>

#include "base/words.h"
#include "ops/shape.h"

namespace pippin {

std::vector<Cache> find_caches(const Graph& graph) {
  const Values parameters = graph.parameters();
  std::vector<Cache> caches;
  for (size_t output = 0; output < graph.results.size(); ++output) {
    const Value present = graph.results[output];
    const auto* op = present.produced_by<Concat>();
    if (op == nullptr || present.producer()->inputs.size() != 2 || !is_float(present.dtype()))
      continue;
    const size_t input = std::ranges::find(parameters, present.operand(0)) - parameters.begin();
    if (input < parameters.size() && !parameters[input].dim(op->axis).is_static())
      caches.push_back({input, output, op->axis});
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
