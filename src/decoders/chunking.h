// How a text of any length goes through a decoder whose functions each take a fixed number of
// positions.
#pragma once

#include <optional>

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

/// Under the port's own name or its source's. Null if there is none.
const Tensor* array_for(const Port& port, const Arrays& arrays);

/// How many positions come before those of these arrays, for a decoder with these inputs. If they
/// do not say, 0.
int64_t past_length_in(const Arrays& arrays, const std::vector<Port>& inputs);

struct Chunking {
  int64_t axis;      ///< Of the positions, in the first input and in the outputs.
  int64_t capacity;  ///< Of the state.
  bool is_causal = true;

  /// Empty unless these are the inputs of such a function, in a file with this manifest.
  static std::optional<Chunking> of(const std::vector<Port>& inputs, const Manifest& manifest);

  int64_t chunk_of(const std::vector<Port>& inputs) const {
    return inputs.front().type.shape().at(axis).value();
  }
  /// Fails on a text that does not suit the inputs, or that goes beyond the capacity.
  int64_t length_of(const Arrays& text, const std::vector<Port>& inputs) const;

  /// The inputs for `count` of the text's positions from `first` on, with zeros after them up to
  /// `length`.
  Arrays step(const Arrays& text, const std::vector<Port>& inputs, int64_t first, int64_t count,
              int64_t length) const;
  /// Whether a chunk may be padded: the positions before the padding then have their own outputs.
  bool takes_padding(const std::vector<Port>& inputs, const std::vector<Port>& outputs) const;
  /// The first `count` positions of an output.
  Tensor trimmed(const Tensor& output, int64_t count) const;
  /// The last of those alone. An output of one position is that already.
  Tensor last_of(const Tensor& output, int64_t count) const;
};

}  // namespace pippin
