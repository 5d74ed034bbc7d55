#pragma once

#include "formats/coreml/container/description.h"

namespace pippin::coreml {

/// Adds the nodes of the function that `description` describes. `inputs` and the results follow its
/// ports. `program` lies in `file`.
Values read_program(const wire::Message& program, const FileRef& file,
                    const Description& description, int spec, const Values& inputs,
                    ModelBuilder& model, bool strict);

}  // namespace pippin::coreml
