// Makes the functions of one model agree on their state.
#pragma once

#include "ir/module.h"

namespace pippin {

/// One state object then serves all the functions that have any.
void declare_state_alike(Module& module);

/// For an encoder, which writes its state and does not read it. Each state gets the shape that it
/// has in `longest`, the same encoder at a greater length, and is padded with zeros.
void pad_state_like(Model& encoder, const Signature& longest);

}  // namespace pippin
