#include "api/texts.h"

#include "base/lists.h"
#include "data/sample_files.h"
#include "decoders/caches.h"
#include "decoders/generation/tokenizer.h"
#include "decoders/padded_text.h"

namespace pippin {
namespace {

TextLengths lengths_taken(const Port& tokens, const Selection& selection,
                          const Outline& converted) {
  TextLengths lengths;
  for (const Function& function : converted.variants_of(selection.entry)) {
    if (const Port* own = text_input(function.inputs)) lengths.add(*own);
  }
  if (lengths.longest() > 0) return lengths;
  const std::string name = to_string(tokens.type.shape()[1]);
  if (selection.shapes.contains(tokens.name)) {
    for (const ShapeRange& shape : selection.shapes.at(tokens.name))
      lengths.add(shape.back().lowest, shape.back().highest);
  } else if (selection.dims.contains(name)) {
    for (const SizeRange& size : selection.dims.at(name)) lengths.add(size.lowest, size.highest);
  } else {
    lengths.add(tokens);
  }
  return lengths;
}

Arrays sample_of(const Ints& tokens, const Port& port) {
  return {{port.name, Tensor::of({1, std::ssize(tokens)}, tokens)}};
}

std::vector<Arrays> pieces_of(const Ints& tokens, const Port& port, int64_t capacity) {
  std::vector<Arrays> pieces;
  const int64_t length = std::ssize(tokens);
  for (int64_t first = 0; first < length; first += capacity)
    pieces.push_back(sample_of(sublist(tokens, first, std::min(first + capacity, length)), port));
  return pieces;
}

/// The first tokens, and the last if the tokenizer ends every text with it.
Ints shortened(const Ints& tokens, int64_t length, Tokenizer& tokenizer) {
  Ints kept = sublist(tokens, 0, length);
  const Ints frame = tokenizer.encode("");
  if (!frame.empty() && frame.back() == tokens.back()) kept.back() = tokens.back();
  return kept;
}

}  // namespace

Request with_tokens(const ModelFile& source, Request request, const Outline& converted) {
  std::vector<Arrays>& samples = request.target.numerics.samples;
  if (std::ranges::none_of(samples, is_text_sample)) return request;
  const Model model =
      with_meanings(source, request.edits.roles).read({.entry = request.selection.entry});
  const std::vector<Port>& inputs = model.signature.inputs;
  const Port* port = text_input(inputs);
  require(port != nullptr, "a text file suits a model that takes tokens");
  const std::optional<Decoding>& decoding = converted.manifest.decoding;
  const std::optional<int64_t> capacity = decoding ? decoding->capacity : request.edits.state;
  const bool is_decoder =
      past_length_input(inputs) != nullptr || (capacity && !find_caches(model.graph).empty());
  const TextLengths lengths = lengths_taken(*port, request.selection, converted);

  Tokenizer tokenizer(source);
  const auto samples_of = [&](const std::string& text, const std::string& name) {
    Ints tokens = tokenizer.encode(text);
    require(!tokens.empty(), "it holds no text");
    if (is_decoder)
      return pieces_of(tokens, *port, std::max<int64_t>(capacity.value_or(std::ssize(tokens)), 1));
    if (std::ssize(tokens) > lengths.longest()) {
      request.notices.add("text_cut", "{} has {} tokens, of which the model takes the first {}",
                          name, tokens.size(), lengths.longest());
      tokens = shortened(tokens, lengths.longest(), tokenizer);
    }
    return std::vector(1, padded_text(sample_of(tokens, *port), inputs, lengths));
  };
  const std::vector<Arrays> given = std::exchange(samples, {});
  const std::vector<std::string> names = std::exchange(request.sample_names, {});
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string name = i < names.size() ? names[i] : "a text";
    const auto tokenise = [&] { return samples_of(text_in_sample(given[i]), name); };
    samples = chain(std::move(samples), is_text_sample(given[i]) ? in_context(name, tokenise)
                                                                 : std::vector(1, given[i]));
    request.sample_names.resize(samples.size(), name);
  }
  return request;
}

}  // namespace pippin
