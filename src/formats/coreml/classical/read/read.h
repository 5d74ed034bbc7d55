// Reads Core ML's trees, linear models, support vector machines and feature encoders.
#pragma once

#include "formats/coreml/container/description.h"

namespace pippin::coreml {

/// `type` is the field of the Model message that holds `body`.
bool is_classical_type(int type);

/// `inputs` and the results follow the description's ports. A sparse vector is a dense one here.
Values read_classical(int type, const wire::Message& body, const Description& description,
                      const Values& inputs, ModelBuilder& model);

}  // namespace pippin::coreml
