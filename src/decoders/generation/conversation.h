// Generation on token ids, from a decoder that was converted with state.
#pragma once

#include <atomic>

#include "decoders/generation/embedder.h"
#include "decoders/generation/sampling.h"
#include "engines/loaded_model.h"

namespace pippin {

struct Generation {
  /// The whole text so far. For an encoder-decoder, what starts the decoder.
  Ints prompt;
  std::optional<int64_t> max_tokens = {};
  /// Unless it is set, the model's own stop tokens.
  std::optional<Ints> stop = {};
  Sampling sampling = {};
};

enum class Ending : uint8_t { kNone, kStopToken, kMaxTokens, kCapacity };

/// It has a state of its own, so any number may share a model, each from one thread at a time. Of a
/// prompt that starts like the last text, only the rest is computed.
class Conversation {
 public:
  /// An encoder-decoder first runs its encoder on `encoder_inputs`, of which a text is padded as it
  /// needs. A vision-language model takes its picture so, if there is one. `model` must outlive it.
  explicit Conversation(LoadedModel& model, const Arrays& encoder_inputs = {});

  /// Fails if the prompt does not fit in the state.
  void start(Generation generation);
  /// The next token under the model's rules, up to and with a stop token. Empty once the text has
  /// ended.
  std::optional<int64_t> next();
  /// All the tokens that `next` would give.
  Ints generate(Generation generation);
  Ending ending() const { return ending_; }

  /// For the token that follows the text.
  std::vector<float> logits_after(const Ints& text);
  /// The decoder's inputs for a whole text of tokens, by their names in the source.
  Arrays inputs_for(const Ints& text) const;
  /// Whether the state can hold a text of this length.
  bool fits(int64_t length) const { return length + chunks_.back() - 1 <= decoding_.capacity; }

 private:
  void encode(const Outline& outline, const Function& encoder, const Arrays& given);
  void embed_by(const Outline& outline, const Arrays& picture);
  const Port& token_port() const;
  int64_t next_count(int64_t left) const;
  Tensor feed(const Ints& tokens);

  LoadedModel& model_;
  LoadedModel::OwnState state_;
  Function decoder_;
  std::string entry_;  ///< What runs it: its function for prompts, or else all its chunks.
  std::optional<Embedder> embedder_;
  Decoding decoding_;
  TokenRules rules_;
  Ints chunks_;  ///< The longest first.
  bool takes_padding_ = true;
  Arrays context_;  ///< What the decoder takes of its encoder.
  Ints held_;       ///< The tokens that the state holds.

  Generation generation_;  ///< Its prompt grows, and its number of tokens falls, as they are made.
  int64_t prompt_length_ = 0;
  Sampler sampler_;
  std::atomic<Ending> ending_ = Ending::kNone;
  std::recursive_mutex turn_;
};

}  // namespace pippin
