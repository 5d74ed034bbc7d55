#include "decoders/generation/embedder.h"

#include <algorithm>

#include "decoders/padded_text.h"

namespace pippin {

void Embedder::set_picture(const Tensor& features, int64_t image_token) {
  const Dim& width = function_.outputs.front().type.shape().back();
  require(features.rank() > 0 && width == features.shape().back(),
          "the picture's features are {}, and an embedding has {} numbers", features.shape(),
          width);
  features_ = features.to_vector<float>();
  rows_ = features.size() / width.value();
  image_token_ = image_token;
}

void Embedder::require_image_tokens(const Ints& prompt) const {
  const int64_t found = std::ranges::count(prompt, image_token_);
  require(found == rows_, "the picture needs {} tokens {} in the prompt, which has {}", rows_,
          image_token_, found);
}

Tensor Embedder::embed(const Ints& tokens, const Ints& before) const {
  const int64_t count = std::ssize(tokens);
  TextLengths lengths;
  lengths.add(input());
  const Tensor padded = padded_to(Tensor::of({1, count}, tokens), lengths.holding(count));
  const Tensor rows = model_.predict({{input().name, padded}}, function_.name).at(0).tensor;
  const int64_t width = rows.shape().back();
  std::vector<float> numbers = rows.to_vector<float>();
  numbers.resize(count * width);
  int64_t row = std::ranges::count(before, image_token_);
  for (int64_t i = 0; i < count && row < rows_; ++i) {
    if (tokens[i] == image_token_)
      std::copy_n(&features_[row++ * width], width, &numbers[i * width]);
  }
  return Tensor::of({1, count, width}, numbers);
}

}  // namespace pippin
