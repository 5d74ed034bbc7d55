#include "verification/replies.h"

#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/generation/generation_config.h"
#include "decoders/padded_text.h"
#include "verification/inputs/samples.h"

namespace pippin {
namespace {

/// In tokens.
constexpr int64_t kLongestReply = 64;
constexpr int64_t kEnoughForQuick = 64;
constexpr int64_t kEnoughForThorough = 512;

/// Texts are padded to the encoder's length.
std::vector<Arrays> samples_for(const Function& encoder, std::vector<Arrays> samples) {
  const Port* tokens = text_input(encoder.inputs);
  if (tokens == nullptr) return samples;
  TextLengths lengths;
  lengths.add(*tokens);
  for (Arrays& sample : samples) sample = padded_text(sample, encoder.inputs, lengths);
  return samples;
}

/// The sample's runs to which no weights were fitted. Empty if the encoder does not take it.
std::vector<Arrays> questions_in(const std::vector<Arrays>& samples, size_t index,
                                 const Model& encoder, bool is_calibrated) {
  // With its state, so that the samples that are kept back are those of the calibration.
  const std::vector<Port>& inputs = encoder.signature.inputs;
  if (!misfit_of(samples[index], inputs, encoder.manifest).empty()) return {};
  std::vector<Arrays> questions;
  for (const Example& example : examples_for(samples, index, inputs, encoder.manifest)) {
    if (example.is_kept_back || !is_calibrated) questions.push_back(example.inputs);
  }
  return questions;
}

/// Without its last token, which is a result and no input.
Ints text_of(Conversation& conversation, const GenerationConfig& config) {
  Ints text = config.start;
  try {
    text = config.prompt_in(config.language_of(conversation));
    conversation.start({text, kLongestReply});
    while (const std::optional<int64_t> token = conversation.next()) text.push_back(*token);
  } catch (const Error&) {
    return text;  // The verification meets this failure too, and tells whether the source has it.
  }
  text.pop_back();
  return text;
}

std::vector<Reply> write_replies(const ModelFile& converted, const Function& encoder,
                                 const GenerationConfig& config, const VerifyOptions& options) {
  const Model written = converted.read({.entry = encoder.name});
  LoadedModel model(converted, {.hooks = {options.progress}, .most_kept_bytes = kMostKeptBytes});
  int64_t wanted = options.effort == Effort::kQuick ? kEnoughForQuick : kEnoughForThorough;
  const std::vector<Arrays> samples = samples_for(encoder, options.samples);
  std::vector<Reply> replies;
  for (size_t i = 0; i < samples.size() && wanted > 0; ++i) {
    for (const Arrays& question : questions_in(samples, i, written, options.is_calibrated)) {
      if (wanted <= 0) break;
      Conversation conversation(model, question);
      const Ints text = text_of(conversation, config);
      wanted -= std::ssize(text);
      replies.push_back({question, conversation.inputs_for(text)});
    }
  }
  return replies;
}

}  // namespace

const Function* longest_encoder(const Outline& outline) {
  const std::vector<Function>& functions = outline.functions;
  if (!outline.manifest.decoding || past_length_input(functions.front().inputs) != nullptr)
    return nullptr;
  return &*std::ranges::find(functions.rbegin(), functions.rend(), functions.front().source,
                             &Function::source);
}

std::vector<Reply> replies_to_samples(const ModelFile& source, const ModelFile& converted,
                                      const VerifyOptions& options) {
  const Function* encoder = longest_encoder(converted.outline());
  if (encoder == nullptr || options.samples.empty()) return {};
  try {
    return write_replies(converted, *encoder, GenerationConfig::of(source), options);
  } catch (const Error&) {
    return {};  // The seeded text then shows what is wrong, if anything is.
  }
}

}  // namespace pippin
