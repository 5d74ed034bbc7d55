// Works out what each port means, from what the graph does with it before what it is called.
#pragma once

#include "ir/model.h"

namespace pippin {

/// These leave alone what the user or the source has said. Inputs come first.
void infer_input_meanings(Model& model);
void infer_output_meanings(Model& model);

/// Whether a tensor of this type holds pictures with their channels first, or last. Empty if it
/// does not look like a picture.
std::optional<bool> picture_has_channels_last(const Type& type);

/// Whether it has one long axis, and others of size 1 or for a batch.
bool has_shape_of_sound(const Type& type, int64_t shortest);

}  // namespace pippin
