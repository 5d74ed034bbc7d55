// The state of fixed size that a hybrid decoder's convolutions and recurrences keep.
#pragma once

#include "ir/model.h"

namespace pippin {

inline constexpr std::string_view kNewLength = "new_length";

/// An input, and the output that is its next value.
struct Memory {
  size_t input;
  size_t output;
};

/// Those that the graph shows, and any state that it changes. A cache is none, so the caches of
/// `model` are not yet state.
std::vector<Memory> find_memories(const Model& model);

/// Set if `next` is the end of a memory with new positions after it: the node that joins them.
const Node* window_behind(Value next);

/// Adds the input `new_length` after `past_length`, unless the model has it.
void add_new_length(Model& model, int64_t chunk);

/// Has a past length of 0 clear the states with these names, and adds the input `new_length`, which
/// keeps the padding of a chunk out of them. Refuses a memory for which that cannot be had.
void guard_memories(Model& model, const std::vector<std::string>& names, int64_t chunk);

}  // namespace pippin
