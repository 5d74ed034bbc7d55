// State for models that pass their memory in and out, and for formats that have no state.
#pragma once

#include "sources/model_file.h"

namespace pippin {

/// By input, the output that is its next value.
using Carried = std::map<std::string, std::string>;

/// The source with each pair as state.
ModelFile with_carried_state(const ModelFile& source, const Carried& pairs);

/// Makes plain inputs and outputs of the model's state, with a notice, unless the output can keep
/// it.
void pass_state_unless_kept(Model& model, bool output_keeps_state);

}  // namespace pippin
