// Finds the key-value caches of a language model.
#pragma once

#include "ir/model.h"

namespace pippin {

/// An input that an output extends along a free axis.
struct Cache {
  size_t input;
  size_t output;
  int64_t axis;
};

std::vector<Cache> find_caches(const Graph& graph);

/// The input that tells a stateful model how many positions its cache already holds.
inline constexpr std::string_view kPastLength = "past_length";

bool keeps_state(const Signature& signature);

}  // namespace pippin
