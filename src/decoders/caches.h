// Finds the key-value caches of a language model, and the inputs that go with them.
#pragma once

#include "ir/model.h"

namespace pippin {

/// An input that an output extends along a free axis.
struct Cache {
  size_t input;
  size_t output;
  int64_t axis;

  /// Its input's sizes, with those that only the new entries fix.
  Dims shape_in(const Graph& graph) const;
};

/// Set if the node puts its second input after its first.
std::optional<int64_t> extended_axis(const Node& node);

std::vector<Cache> find_caches(const Graph& graph);

/// The index of a decoder's input that holds the new tokens, or their embeddings. Asks if two
/// could.
size_t token_input(const std::vector<Port>& inputs);
/// The input that tells a decoder with state how many positions it holds. Null for another model.
const Port* past_length_input(const std::vector<Port>& inputs);
/// Whether it takes one number of positions only.
bool fixes_step(const std::vector<Port>& inputs);
/// How many positions it takes a call, up to `most`.
int64_t longest_step(const std::vector<Port>& inputs, int64_t most);

bool keeps_state(const Signature& signature);
/// The index of the output that is the next value of this state.
size_t state_output_of(const Signature& signature, size_t input);

}  // namespace pippin
