#pragma once

#include "passes/pass.h"

namespace pippin {

/// The rewrites that help every target: simplification, layout and fusion. `graph` is tidy. Returns
/// whether they came to an end within their number of rounds.
bool optimise(Graph& graph);

/// The same as a pass, with a notice if they did not.
Pass optimise_pass();

}  // namespace pippin
