// The rewrites that keep a decoder's caches as state. Each adds the input `past_length`.
#pragma once

#include "ir/model.h"

namespace pippin {

inline constexpr std::string_view kPastLength = "past_length";

struct CacheSizes {
  int64_t capacity;
  Dim past;  ///< The symbol for the caches' length, in which the model's types are given.
  Dim step;  ///< The number of new positions.
  /// If set, the mask and the positions stay inputs, of these types. Otherwise they are made.
  const std::vector<Port>* given_inputs = nullptr;
};

/// Attention reads each cache whole, under a mask, so that no size depends on `past_length`.
/// Refuses a model in which that cannot be had.
void keep_caches_whole(Model& model, const CacheSizes& sizes);

/// Attention reads each cache as far as it is in use.
void keep_caches_to_length(Model& model, int64_t capacity);

}  // namespace pippin
