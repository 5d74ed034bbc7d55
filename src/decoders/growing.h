// A decoder that takes any number of tokens a call, and reads only as much of its caches as is in
// use. It is the form that Apple's language runtime for Core AI drives.
#pragma once

#include "ir/model.h"

namespace pippin {

/// Of the positions, in the states for keys and for values: [layers, 1, heads, positions, depth].
inline constexpr int64_t kStackedPositionAxis = 3;

/// `model` goes from tokens to logits, with caches that are `past` long. Its inputs become the
/// tokens and `past_length`. Its states become the keys, the values, and at most two stacks of
/// other layers' memories. No node depends on the capacity. Refuses a model that has no such form.
void let_caches_grow(Model& model, const Dim& past, int64_t capacity);

/// Whether a converted model has that form.
bool has_growing_caches(const Manifest& manifest);
/// Whether a decoder with these inputs has more states than keys and values.
bool may_have_memories(const std::vector<Port>& inputs);

}  // namespace pippin
