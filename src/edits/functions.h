// Which functions a conversion writes.
#pragma once

#include "edits/edits.h"

namespace pippin {

/// Reads `whole_source` at the selected shapes: a function for each of its parts, and for each
/// chunk length or, where nothing else gives fixed shapes, each listed size.
Module load_functions(const ModelFile& source, const Selection& selection, const Edits& edits,
                      bool output_holds_functions);

}  // namespace pippin
