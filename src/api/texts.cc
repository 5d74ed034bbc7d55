#include "api/texts.h"

#include "base/lists.h"
#include "data/sample_files.h"
#include "decoders/caches.h"
#include "decoders/generation/tokenizer.h"

namespace pippin {
namespace {

Arrays sample_of(const Ints& tokens, const std::vector<Port>& inputs) {
  const Shape shape{1, std::ssize(tokens)};
  Arrays sample{{inputs[token_input(inputs)].name, Tensor::of(shape, tokens)}};
  for (const Port& port : inputs) {
    if (port.means(Meaning::kMask))
      sample.push_back({port.name, Tensor::of(shape, Ints(tokens.size(), 1))});
  }
  return sample;
}

}  // namespace

Request with_tokens(const ModelFile& source, Request request, std::optional<int64_t> capacity) {
  std::vector<Arrays>& samples = request.target.numerics.samples;
  if (std::ranges::none_of(samples, is_text_sample)) return request;
  const std::vector<Port> inputs = with_meanings(source, request.edits.roles)
                                       .read({.entry = request.selection.entry})
                                       .signature.inputs;
  require(!inputs.empty() && inputs[token_input(inputs)].means(Meaning::kTokens),
          "a text file suits a model that takes tokens");
  Tokenizer tokenizer(source);
  const std::vector<Arrays> given = std::exchange(samples, {});
  const std::vector<std::string> names = std::exchange(request.sample_names, {});
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string name = i < names.size() ? names[i] : "a sample";
    if (is_text_sample(given[i])) {
      const Ints tokens =
          in_context(name, [&] { return tokenizer.encode(text_in_sample(given[i])); });
      const int64_t length = std::ssize(tokens);
      require(length > 0, "{} holds no text", name);
      const int64_t most = std::max<int64_t>(capacity.value_or(length), 1);
      for (int64_t first = 0; first < length; first += most)
        samples.push_back(
            sample_of(sublist(tokens, first, std::min(first + most, length)), inputs));
    } else {
      samples.push_back(given[i]);
    }
    request.sample_names.resize(samples.size(), name);
  }
  return request;
}

}  // namespace pippin
