#pragma once

#include "ir/model.h"

namespace pippin {

/// For a format that passes only arrays: an output that is a sequence of known length becomes one
/// output an item, with a notice.
void spell_out_sequences(Model& model);

}  // namespace pippin
