#pragma once

#include "ir/model.h"

namespace pippin {

/// What a port's name suggests, as far as its type allows, or else a tensor. This is the last
/// resort of inference, and the only code that reads a meaning into a name.
Meaning meaning_by_name(const Port& port, bool is_input);

/// Whether a mask's name says that it is for an encoder's positions.
bool is_named_for_encoder(const Port& port);

}  // namespace pippin
