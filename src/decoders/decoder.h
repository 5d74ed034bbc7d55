// Turns a language model's key-value cache into state that the runtime keeps between calls.
#pragma once

#include "sources/selection.h"

namespace pippin {

/// A decoder whose caches, the inputs that an output extends along a free axis, become fp16 state
/// of `capacity` positions.
class Decoder {
 public:
  /// Empty if the model has no cache.
  static std::optional<Decoder> open(const ModelFile& file, Selection selection, int64_t capacity);

  /// It keeps its other inputs, whose free sizes run up to the capacity unless they are selected.
  Model with_any_length() const;
  /// It takes so many positions a call, has only fixed shapes, and makes its own mask and
  /// positions.
  Model with_chunk(int64_t length) const;

 private:
  Decoder(ModelFile file, int64_t capacity) : file_(std::move(file)), capacity_(capacity) {}

  /// Read with its caches `past` long, and with `step` new positions.
  Model read_at(const Dim& past, const Dim& step) const;
  Model finished(Model model, std::optional<int64_t> chunk_axis = {}) const;

  ModelFile file_;
  int64_t capacity_;
  Selection selection_;
  std::vector<Port> inputs_;                   ///< As they were selected.
  std::map<std::string, int64_t> cache_axes_;  ///< By input.
  Dim step_;
  Notices notices_;
  std::vector<std::string> bounded_inputs_;  ///< Those with another size that the capacity bounds.
};

}  // namespace pippin
