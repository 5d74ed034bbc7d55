// Changes to a model's inputs and outputs that leave its nodes as they are.
#pragma once

#include "ir/model.h"

namespace pippin {

/// The index of the port with this name, or else the number of ports.
size_t index_of(const std::vector<Port>& ports, std::string_view name);

/// Makes the output the next value of the input. Both become the last of their kind.
void make_state(Model& model, size_t input, size_t output);

void put_input_first(Model& model, size_t input);

/// An input for state, which no caller configures. It comes after those that are no state.
Value add_state_input(ModelBuilder& model, const std::string& name, const Type& type);
/// The nth of these goes with the nth of those.
void add_state_output(ModelBuilder& model, const std::string& input_name, Value next);

void remove_outputs(Model& model, const std::function<bool(const Port&)>& is_unwanted);

/// Whether it is a classifier's label or its scores.
bool is_of_classifier(const Port& port);

/// It comes before the outputs for state.
void add_output(Model& model, const Port& port, Value value);

std::vector<Port> without_state(std::vector<Port> ports);

}  // namespace pippin
