// Finds the key-value caches of a language model, and the inputs that go with them.
#pragma once

#include "ir/model.h"

namespace pippin {

/// An input that an output extends along a free axis.
struct Cache {
  size_t input;
  size_t output;
  int64_t axis;
};

/// Set if the node puts its second input after its first.
std::optional<int64_t> extended_axis(const Node& node);

std::vector<Cache> find_caches(const Graph& graph);

/// Whether a decoder's input has an entry for each position so far, and tells which count.
bool is_decoder_mask(const Port& port);
/// Whether it numbers the new positions.
bool holds_positions(const Port& port);

/// The place of the input that holds the new tokens: the first that is none of those, nor an
/// encoder's.
size_t token_input(const std::vector<Port>& inputs);

bool keeps_state(const Signature& signature);

}  // namespace pippin
