// Turns a language model's key-value cache into state that the runtime keeps between calls.
#pragma once

#include "sources/selection.h"

namespace pippin {

/// A decoder whose caches, the inputs that an output extends along a free axis, become fp16 state
/// of `capacity` positions. The memories of its other layers become state too.
class Decoder {
 public:
  /// Empty if the model has no cache.
  static std::optional<Decoder> open(const ModelFile& file, Selection selection, int64_t capacity);

  struct Chunk {
    int64_t length;
    /// It takes so many positions a call, has only fixed shapes, and makes its own mask and
    /// positions.
    Model model;
  };
  /// `lengths` has the longest first. Without any, they are those of 64 and 1 that the model takes.
  std::vector<Chunk> chunks(const Ints& lengths) const;
  /// One function for any number of positions: see `let_caches_grow`. Refuses a source that is not
  /// right for that.
  Model with_growing_caches() const;
  /// The same function, with the logits of its last position alone.
  static Chunk for_prompts(const Chunk& chunk);

  /// Whether the source numbers its positions on several axes, so that those of a picture differ
  /// from a text's.
  bool has_positions_on_axes() const;

 private:
  Decoder(ModelFile file, int64_t capacity) : file_(std::move(file)), capacity_(capacity) {}

  /// Read with its caches `past` long, and with `step` new positions.
  Model read_at(const Dim& past, const Dim& step) const;
  /// With state, for the source's own way to take so many positions.
  Model read_chunk(int64_t length) const;
  Model with_chunk(int64_t length, Decoding& decoding, bool probes) const;
  std::vector<Chunk> with_chunks(const Ints& lengths) const;
  /// Returns the names of the caches that it has made memories.
  std::vector<std::string> shorten_windows(std::vector<Chunk>& chunks) const;
  void tell_of_interface(Notices& notices, const Decoding& decoding, size_t windows) const;

  ModelFile file_;
  int64_t capacity_;
  Selection selection_;
  std::vector<Port> inputs_;                   ///< As they were selected.
  std::map<std::string, int64_t> cache_axes_;  ///< By input.
  std::vector<std::string> memories_;          ///< Their inputs.
  Dim step_;
  Ints stop_tokens_;
  Notices notices_;
};

}  // namespace pippin
