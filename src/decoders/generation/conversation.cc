#include "decoders/generation/conversation.h"

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/generation/obeying.h"
#include "decoders/generation/stepping.h"
#include "decoders/growing.h"
#include "decoders/last_logits.h"
#include "decoders/padded_text.h"
#include "ir/ports.h"

namespace pippin {
namespace {

const Port* first_meaning(const std::vector<Port>& ports, Meaning meaning) {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return port.means(meaning); });
  return found != ports.end() ? &*found : nullptr;
}

/// Two threads would write one text, so the second is told and does not wait.
std::unique_lock<std::recursive_mutex> take_turn(std::recursive_mutex& turn) {
  std::unique_lock lock(turn, std::try_to_lock);
  require(lock.owns_lock(), "another thread is using this conversation; give each its own");
  return lock;
}

bool is_decoder(const Function& function) { return past_length_input(function.inputs) != nullptr; }

}  // namespace

Conversation::Conversation(LoadedModel& model, const Arrays& encoder_inputs) : model_(model) {
  const Outline& outline = model.outline();
  const std::vector<Function> chosen = outline.variants_of(model.entry());
  const std::vector<Function>& functions =
      std::ranges::any_of(chosen, is_decoder) ? chosen : outline.functions;
  const auto decoder = std::ranges::find_if(functions, is_decoder);
  require(decoder != functions.end() && outline.manifest.decoding,
          "this takes a decoder that was converted with {}, say", Option{"state", "512"});
  decoder_ = *decoder;
  decoding_ = outline.manifest.decoding.value_or(Decoding());
  rules_ = outline.manifest.token_rules;
  const Function* for_prompts = prompt_function(outline, decoder_.source);
  entry_ = for_prompts != nullptr ? for_prompts->name : decoder_.source;
  require(first_meaning(decoder_.outputs, Meaning::kNextToken) != nullptr,
          "the decoder gives no logits for its next token");

  for (const Function& function : outline.functions) {
    const std::optional<Chunking> chunking = Chunking::of(function.inputs, outline.manifest);
    if (!chunking || function.source != decoder_.source || &function == for_prompts) continue;
    chunks_.push_back(chunking->chunk_of(function.inputs));
    takes_padding_ = takes_padding_ && chunking->takes_padding(function.inputs, function.outputs);
  }
  if (chunks_.empty()) chunks_ = {longest_step(decoder_.inputs, decoding_.capacity), 1};
  std::ranges::sort(chunks_, std::greater());

  if (!decoder_.inputs[token_input(decoder_.inputs)].means(Meaning::kTokens)) {
    embed_by(outline, encoder_inputs);
    return;
  }
  const auto encoder = std::ranges::find_if_not(outline.functions, is_decoder);
  if (encoder == outline.functions.end()) {
    require(encoder_inputs.empty(), "the model has no encoder to take those inputs");
    return;
  }
  require(!encoder_inputs.empty(), "an encoder-decoder also takes `encoder_inputs`");
  encode(outline, *encoder, encoder_inputs);
}

void Conversation::embed_by(const Outline& outline, const Arrays& picture) {
  const auto embeds = [](const Function& function) {
    return function.inputs.size() == 1 && text_input(function.inputs) != nullptr;
  };
  const auto table = std::ranges::find_if(outline.functions, embeds);
  require(table != outline.functions.end(), "the decoder takes no tokens");
  embedder_.emplace(model_, *table);
  if (picture.empty()) return;

  const auto sees = [&](const Function& function) {
    return !is_decoder(function) && !embeds(function) && !function.outputs.empty() &&
           function.outputs.front().info.special_tokens.size() == 1;
  };
  const auto vision = std::ranges::find_if(outline.functions, sees);
  require(vision != outline.functions.end(), "the model has no place for a picture in its text");
  embedder_->set_picture(model_.predict(picture, vision->source).at(0).tensor,
                         vision->outputs.front().info.special_tokens.front());
}

const Port& Conversation::token_port() const {
  return embedder_ ? embedder_->input() : decoder_.inputs[token_input(decoder_.inputs)];
}

void Conversation::encode(const Outline& outline, const Function& encoder, const Arrays& given) {
  TextLengths lengths;
  for (const Function& variant : outline.variants_of(encoder.source)) {
    if (const Port* text = text_input(variant.inputs)) lengths.add(*text);
  }
  const Arrays inputs = padded_text(given, encoder.inputs, lengths);
  const Arrays encoded = model_.predict(inputs, encoder.source, state_);
  const Port* mask = first_meaning(encoder.inputs, Meaning::kMask);
  for (const Port& port : without_state(decoder_.inputs)) {
    const bool takes_encoded = is_float(port.type.dtype()) && port.type.rank() == 3;
    const Tensor* rows = takes_encoded ? &encoded.at(0).tensor : nullptr;
    if (port.means(Meaning::kMask) && mask != nullptr) rows = array_for(*mask, inputs);
    // It takes them at the encoder's greatest length.
    if (rows != nullptr)
      context_.push_back(
          {port.name_in_source(), padded_to(*rows, port.type.shape().at(1).lowest())});
  }
}

int64_t Conversation::next_count(int64_t left) const {
  if (takes_padding_) return std::min(left, chunks_.front());
  const auto filled = std::ranges::find_if(chunks_, [&](int64_t chunk) { return chunk <= left; });
  require(filled != chunks_.end(), "this decoder takes only whole chunks, so convert it with {}",
          Option{"chunk", "1"});
  return *filled;
}

Tensor Conversation::feed(const Ints& tokens) {
  const std::vector<Port>& ports = decoder_.inputs;
  const int64_t past = std::ssize(held_);
  const int64_t count = std::ssize(tokens);
  const Tensor text = embedder_ ? embedder_->embed(tokens, held_) : Tensor::of({1, count}, tokens);
  Arrays feeds = chain(context_, {{ports[token_input(ports)].name, text},
                                  {past_length_input(ports)->name, Tensor::vector(Ints{past})}});
  add_mask_and_positions(feeds, ports, past, count);
  // If the call fails, it is not known what the state holds.
  const Ints before = std::exchange(held_, {});
  const Arrays outputs = model_.predict(feeds, entry_, state_);
  held_ = chain(before, tokens);
  return *array_for(*first_meaning(decoder_.outputs, Meaning::kNextToken), outputs);
}

std::vector<float> Conversation::logits_after(const Ints& text) {
  const std::unique_lock lock = take_turn(turn_);
  require(!text.empty(), "the prompt needs at least one token");
  const int64_t length = std::ssize(text);
  const int64_t shared =
      std::min<int64_t>(std::ranges::mismatch(text, held_).in1 - text.begin(), length - 1);
  // A cache can be cut back, but the memory of a window, a convolution or a recurrence cannot.
  const bool has_memory = first_meaning(decoder_.inputs, Meaning::kNewLength) != nullptr ||
                          (!decoding_.chunk_axis && may_have_memories(decoder_.inputs));
  held_.resize(has_memory && shared < std::ssize(held_) ? 0 : shared);

  Tensor logits;
  while (std::ssize(held_) < length) {
    const int64_t first = std::ssize(held_);
    logits = feed(sublist(text, first, first + next_count(length - first)));
  }
  const std::vector<float> all = logits.to_vector<float>();
  return {all.end() - logits.shape().back(), all.end()};
}

Arrays Conversation::inputs_for(const Ints& text) const {
  return chain({{token_port().name_in_source(), Tensor::of({1, std::ssize(text)}, text)}},
               context_);
}

void Conversation::start(Generation generation) {
  const std::unique_lock lock = take_turn(turn_);
  require(!generation.prompt.empty(), "the prompt needs at least one token");
  require(fits(std::ssize(generation.prompt)),
          "a prompt of {} tokens does not fit in a state of {}", generation.prompt.size(),
          decoding_.capacity);
  require(generation.max_tokens.value_or(0) >= 0, "{} is a number from 0 on", Option{"max-tokens"});
  const Interval words = token_port().info.range;
  for (const int64_t token : generation.prompt) {
    const auto id = static_cast<double>(token);
    require(token >= 0 && words.holds({id, id}), "the model has no token {}", token);
  }
  if (embedder_) embedder_->require_image_tokens(generation.prompt);
  sampler_ = Sampler(generation.sampling);
  prompt_length_ = std::ssize(generation.prompt);
  generation_ = std::move(generation);
  ending_ = Ending::kNone;
}

std::optional<int64_t> Conversation::next() {
  const std::unique_lock lock = take_turn(turn_);
  Ints& text = generation_.prompt;
  if (ending_ == Ending::kNone && generation_.max_tokens == 0) ending_ = Ending::kMaxTokens;
  if (ending_ == Ending::kNone && !fits(std::ssize(text))) ending_ = Ending::kCapacity;
  if (ending_ != Ending::kNone) return {};
  const Ints stop = generation_.stop.value_or(decoding_.stop_tokens);
  const int64_t token =
      sampler_.choose(obeying(rules_, {text, prompt_length_, stop}, logits_after(text)));
  text.push_back(token);
  if (generation_.max_tokens) --*generation_.max_tokens;
  if (contains(stop, token)) ending_ = Ending::kStopToken;
  return token;
}

Ints Conversation::generate(Generation generation) {
  const std::unique_lock lock = take_turn(turn_);
  start(std::move(generation));
  Ints made;
  while (const std::optional<int64_t> token = next()) made.push_back(*token);
  return made;
}

}  // namespace pippin
