// Core ML itself turns pixels into floats and back, and picks a classifier's label.
#pragma once

#include "edits/app.h"

namespace pippin {

/// Takes that work out of the graph: images become fp32, and the results for a classifier's two
/// ports are both the scores of one example.
void leave_roles_to_core_ml(Model& model);

/// The first step of a Core ML backend: recognises a classifier, and then does the above.
void hand_roles_to_core_ml(Model& model, const std::string& predicted_name);

/// Gives the output ports the types of the graph's results.
void update_output_types(Model& model);

/// Gives a classifier that has only scores a port for its label. Its result is those scores.
void add_missing_label(Model& model);

/// Sets the inputs' batch size, which is that of the first result, to 1. Refuses a model that has
/// its batch size built in.
void take_one_example(Model& model);

}  // namespace pippin
