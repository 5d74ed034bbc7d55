// Keeps the caches of all a decoder's layers in a few states, as Apple's own models do.
#pragma once

#include "ir/module.h"

namespace pippin {

/// Joins states of one type along their first axis, into a state that is named after the first of
/// them. A cache is still updated in place, as its rows of the stack. Empty for a module that is no
/// decoder, nor a part of one, and for one that has nothing to stack.
std::optional<Module> with_stacked_states(const Module& module);

/// Gives each layer a state of its own again, so that a converted decoder can be split anew. A
/// state that is not used as such a stack stays as it is.
void unstack_states(Module& module);

}  // namespace pippin
