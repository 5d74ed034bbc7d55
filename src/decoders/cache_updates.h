// The rewrite that keeps a decoder's caches as state.
#pragma once

#include "ir/model.h"

namespace pippin {

inline constexpr std::string_view kPastLength = "past_length";

struct CacheSizes {
  int64_t capacity;
  Dim past;      ///< The symbol for the caches' length, in which the model's types are given.
  int64_t step;  ///< The number of new positions.
};

/// Adds the input `past_length`, from which the mask and the positions are then made. Attention
/// reads each cache whole, under a mask, so that no size depends on it. Refuses a model in which
/// that cannot be had.
void keep_caches_whole(Model& model, const CacheSizes& sizes);

}  // namespace pippin
