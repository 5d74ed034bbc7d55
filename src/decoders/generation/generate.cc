#include "decoders/generation/generate.h"

#include "base/lists.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/generation/stepping.h"
#include "ir/ports.h"

namespace pippin {
namespace {

const Port* first_meaning(const std::vector<Port>& ports, Meaning meaning) {
  const auto found =
      std::ranges::find_if(ports, [&](const Port& port) { return port.means(meaning); });
  return found != ports.end() ? &*found : nullptr;
}

/// Runs the encoder, and gives what the decoder takes of it: its mask, and its result.
Arrays encode(LoadedModel& model, const Outline& outline, const Function& decoder,
              const Arrays& inputs) {
  const auto encoder = std::ranges::find_if(outline.functions, [](const Function& function) {
    return past_length_input(function.inputs) == nullptr;
  });
  require(encoder != outline.functions.end(), "the model has no encoder to take those inputs");
  const Arrays encoded = model.predict(inputs, encoder->source);
  const Port* mask = first_meaning(encoder->inputs, Meaning::kMask);
  Arrays context;
  for (const Port& port : without_state(decoder.inputs)) {
    const Tensor* given =
        port.means(Meaning::kMask) && mask != nullptr ? array_for(*mask, inputs) : nullptr;
    if (given != nullptr) context.push_back({port.name, *given});
    if (is_float(port.type.dtype()) && port.type.rank() == 3)
      context.push_back({port.name, encoded.at(0).tensor});
  }
  return context;
}

int64_t likeliest(const Tensor& logits) {
  const std::vector<float> all = logits.to_vector<float>();
  const auto last_row = all.end() - logits.shape().back();
  return std::max_element(last_row, all.end()) - last_row;
}

}  // namespace

Ints generate(LoadedModel& model, const Generation& generation) {
  const Outline outline = model.outline();
  const auto decoder = std::ranges::find_if(outline.functions, [](const Function& function) {
    return past_length_input(function.inputs) != nullptr;
  });
  require(decoder != outline.functions.end(),
          "this takes a decoder that was converted with {}, say", Option{"state", "512"});
  const bool has_encoder = std::ranges::any_of(outline.functions, [&](const Function& other) {
    return past_length_input(other.inputs) == nullptr;
  });
  require(!has_encoder || !generation.encoder_inputs.empty(),
          "an encoder-decoder also takes `encoder_inputs`");
  require(!generation.prompt.empty(), "the prompt needs at least one token");
  const Port& tokens = decoder->inputs[token_input(decoder->inputs)];
  const Port* logits = first_meaning(decoder->outputs, Meaning::kNextToken);
  require(tokens.means(Meaning::kTokens), "the decoder takes no tokens");
  require(logits != nullptr, "the decoder gives no logits for its next token");
  const Arrays context = generation.encoder_inputs.empty()
                             ? Arrays()
                             : encode(model, outline, *decoder, generation.encoder_inputs);

  Ints made;
  Ints next = generation.prompt;
  int64_t past = 0;
  while (std::ssize(made) < generation.max_tokens &&
         (made.empty() || !contains(generation.stop, made.back()))) {
    Arrays feeds =
        chain(context, {{tokens.name, Tensor::of({1, std::ssize(next)}, next)},
                        {past_length_input(decoder->inputs)->name, Tensor::vector(Ints{past})}});
    add_mask_and_positions(feeds, decoder->inputs, past, std::ssize(next));
    const Arrays outputs = model.predict(feeds, decoder->source);
    past += std::ssize(next);
    next = {made.emplace_back(likeliest(*array_for(*logits, outputs)))};
  }
  return made;
}

}  // namespace pippin
