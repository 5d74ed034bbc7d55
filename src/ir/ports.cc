#include "ir/ports.h"

#include <algorithm>

namespace pippin {
namespace {

template <class T>
void move_to_end(std::vector<T>& items, size_t index) {
  const auto item = items.begin() + static_cast<int64_t>(index);
  std::rotate(item, item + 1, items.end());
}

}  // namespace

size_t index_of(const std::vector<Port>& ports, std::string_view name) {
  return std::ranges::find(ports, name, &Port::name) - ports.begin();
}

void make_state(Model& model, size_t input, size_t output) {
  Signature& signature = model.signature;
  signature.inputs.at(input).role = signature.outputs.at(output).role = Port::Role::kState;
  move_to_end(signature.inputs, input);
  move_to_end(model.graph.parameter_data, input);
  move_to_end(signature.outputs, output);
  move_to_end(model.graph.results, output);
}

void put_input_first(Model& model, size_t input) {
  const auto rotate = [input](auto& items) {
    const auto item = items.begin() + static_cast<int64_t>(input);
    std::rotate(items.begin(), item, item + 1);
  };
  rotate(model.signature.inputs);
  rotate(model.graph.parameter_data);
}

Value add_state_input(ModelBuilder& model, const std::string& name, const Type& type) {
  model.model().signature.inputs.push_back(
      {.name = name, .type = type, .role = Port::Role::kState});
  return model.builder().parameter(type);
}

void add_state_output(ModelBuilder& model, const std::string& input_name, Value next) {
  model.add_output({.name = input_name + "_next", .role = Port::Role::kState}, next);
}

void remove_outputs(Model& model, const std::function<bool(const Port&)>& is_unwanted) {
  std::vector<Port>& outputs = model.signature.outputs;
  for (int64_t i = std::ssize(outputs) - 1; i >= 0; --i) {
    if (!is_unwanted(outputs[i])) continue;
    outputs.erase(outputs.begin() + i);
    model.graph.results.erase(model.graph.results.begin() + i);
  }
}

bool is_of_classifier(const Port& port) {
  return port.role == Port::Role::kLabel || port.role == Port::Role::kScores;
}

void add_output(Model& model, const Port& port, Value value) {
  std::vector<Port>& ports = model.signature.outputs;
  const auto index = std::ranges::find_if(ports, &Port::is_state) - ports.begin();
  ports.insert(ports.begin() + index, port);
  model.graph.results.insert(model.graph.results.begin() + index, value);
}

std::vector<Port> without_state(std::vector<Port> ports) {
  std::erase_if(ports, std::mem_fn(&Port::is_state));
  return ports;
}

}  // namespace pippin
