// How a text of any length goes through a decoder whose functions each take a fixed number of
// positions.
#pragma once

#include <optional>

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// The input that tells a stateful model how many positions its cache already holds.
inline constexpr std::string_view kPastLength = "past_length";

struct Chunking {
  int64_t axis;      ///< Of the positions, in the first input and in the outputs.
  int64_t capacity;  ///< Of the state.

  /// Empty unless these are the inputs of such a function, in a file with this manifest.
  static std::optional<Chunking> of(const std::vector<Port>& inputs, const Manifest& manifest);

  int64_t chunk_of(const std::vector<Port>& inputs) const {
    return inputs.front().type.shape().at(axis).value();
  }
  /// Each fails on a text that does not suit the inputs, or that goes beyond the capacity.
  int64_t length_of(const Arrays& text, const std::vector<Port>& inputs) const;
  /// The text's `past_length`, or else 0.
  static int64_t start_of(const Arrays& text);

  /// The inputs for `count` of the text's positions from `first` on, with zeros after them up to
  /// `length`.
  Arrays step(const Arrays& text, const std::vector<Port>& inputs, int64_t first, int64_t count,
              int64_t length) const;
  /// The first `count` positions of an output.
  Tensor trimmed(const Tensor& output, int64_t count) const;
};

}  // namespace pippin
