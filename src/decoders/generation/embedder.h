// Turns tokens into what the decoder of a vision-language model takes.
#pragma once

#include "engines/loaded_model.h"

namespace pippin {

class Embedder {
 public:
  /// `function` looks up a fixed number of tokens. `model` must outlive it.
  Embedder(LoadedModel& model, Function function) : model_(model), function_(std::move(function)) {}

  const Port& input() const { return function_.inputs.front(); }

  /// Each row of the features then stands for one `image_token` of a text, in order.
  void set_picture(const Tensor& features, int64_t image_token);
  /// Fails unless the prompt has a token for each row of the picture, if there is one.
  void require_image_tokens(const Ints& prompt) const;

  /// [1, count, width], for the tokens that follow `before`.
  Tensor embed(const Ints& tokens, const Ints& before) const;

 private:
  LoadedModel& model_;
  Function function_;
  std::vector<float> features_;
  int64_t rows_ = 0;
  int64_t image_token_ = -1;
};

}  // namespace pippin
