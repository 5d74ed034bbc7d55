#include "decoders/chunking.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

Tensor part_along(const Tensor& whole, int64_t axis, int64_t first, int64_t last) {
  return evaluate(Slice{{axis}, {1}},
                  {whole, Tensor::vector(Ints{first}), Tensor::vector(Ints{last})})
      .front();
}

void erase_array_of(const Port& port, Arrays& arrays) {
  std::erase_if(arrays, [&](const Array& array) {
    return array.name == port.name || array.name == port.name_in_source();
  });
}

}  // namespace

const Tensor* array_for(const Port& port, const Arrays& arrays) {
  const Tensor* given = find_array(arrays, port.name);
  return given != nullptr ? given : find_array(arrays, port.name_in_source());
}

std::optional<Chunking> Chunking::of(const std::vector<Port>& inputs, const Manifest& manifest) {
  if (!manifest.decoding || !manifest.decoding->chunk_axis) return {};
  const Chunking found{*manifest.decoding->chunk_axis, manifest.decoding->capacity,
                       manifest.decoding->is_causal};
  const bool holds = past_length_input(inputs) != nullptr && found.capacity > 0 &&
                     inputs.front().type.is_static() && 0 <= found.axis &&
                     found.axis < inputs.front().type.rank();
  return holds ? std::optional(found) : std::nullopt;
}

int64_t past_length_in(const Arrays& arrays, const std::vector<Port>& inputs) {
  const Port* port = past_length_input(inputs);
  if (port == nullptr) return 0;
  const Tensor* past = array_for(*port, arrays);
  require(
      past == nullptr || (past->size() == 1 && past->item() >= 0 && past->item() < Dim::kUnbounded),
      "'{}' is one number, from 0 on", port->name);
  return past != nullptr ? static_cast<int64_t>(past->item()) : 0;
}

int64_t Chunking::length_of(const Arrays& text, const std::vector<Port>& inputs) const {
  const Port& first = inputs.front();
  const Tensor* given = array_for(first, text);
  require(given != nullptr && given->rank() == first.type.rank() && given->dim(axis) > 0,
          "expects the input '{}' as {}, with any number of positions on axis {}", first.name,
          first.type, axis);
  require(past_length_in(text, inputs) + given->dim(axis) <= capacity,
          "{} positions after {} do not fit in a state of {}", given->dim(axis),
          past_length_in(text, inputs), capacity);
  return given->dim(axis);
}

Arrays Chunking::step(const Arrays& text, const std::vector<Port>& inputs, int64_t first,
                      int64_t count, int64_t length) const {
  const int64_t total = length_of(text, inputs);
  Arrays arrays = text;
  for (const Port& port : inputs) {
    const Tensor* given = array_for(port, text);
    const bool has_positions = given != nullptr && !port.means(Meaning::kPastLength) &&
                               given->rank() > axis && given->dim(axis) == total &&
                               port.type.rank() > axis &&
                               port.type.shape()[axis] == chunk_of(inputs);
    if (!has_positions) continue;
    const Shape padding = chain(sublist(given->shape(), 0, axis), {length - count},
                                sublist(given->shape(), axis + 1));
    const Tensors parts{part_along(*given, axis, first, first + count),
                        Tensor::zeros(given->dtype(), padding)};
    const auto is_given = [&](const Array& array) { return &array.tensor == given; };
    arrays[std::ranges::find_if(text, is_given) - text.begin()].tensor =
        evaluate(Concat{axis}, parts).front();
  }
  const auto counter = std::ranges::find_if(
      inputs, [](const Port& port) { return port.means(Meaning::kNewLength); });
  if (counter != inputs.end()) {
    const Tensor* given = array_for(*counter, text);
    require(given == nullptr || (given->size() == 1 && given->item() >= 0),
            "'{}' is one number, from 0 on", counter->name);
    const double real = given != nullptr ? given->item() : static_cast<double>(total);
    const auto own = static_cast<int64_t>(
        std::clamp(real - static_cast<double>(first), 0.0, static_cast<double>(count)));
    erase_array_of(*counter, arrays);
    arrays.push_back({counter->name_in_source(), Tensor::vector(Ints{own})});
  }
  const Port& past = *past_length_input(inputs);
  erase_array_of(past, arrays);
  return chain(arrays, {{past.name_in_source(),
                         Tensor::vector(Ints{past_length_in(text, inputs) + first})}});
}

bool Chunking::takes_padding(const std::vector<Port>& inputs,
                             const std::vector<Port>& outputs) const {
  return is_causal && std::ranges::all_of(outputs, [&](const Port& port) {
           return port.is_state() || !port.type.is_ranked() ||
                  (port.type.rank() > axis && port.type.shape()[axis] == chunk_of(inputs));
         });
}

Tensor Chunking::trimmed(const Tensor& output, int64_t count) const {
  return part_along(output, axis, 0, count);
}

Tensor Chunking::last_of(const Tensor& output, int64_t count) const {
  return output.dim(axis) == 1 ? output : part_along(output, axis, count - 1, count);
}

}  // namespace pippin
