#pragma once

#include "formats/coreml/container/description.h"

namespace pippin::coreml {

/// Adds the nodes of a NeuralNetwork, or of its classifier or regressor form. `inputs` and the
/// results follow the description's ports. `network` lies in `file`.
Values read_network(const wire::Message& network, const FileRef& file,
                    const Description& description, int spec, const Values& inputs,
                    ModelBuilder& model, bool strict);

/// Under the rank-5 mapping an input declares no sequence or batch axis, and yet may be given both.
/// This adds them to the inputs for which the metadata or a recurrent layer calls for them.
void add_leading_axes(const wire::Message& network, Description& description);

/// Whether the input is a recurrent layer's initial state. If that is optional, it defaults to
/// zeros.
bool is_recurrent_state(const wire::Message& network, const std::string& input);

}  // namespace pippin::coreml
