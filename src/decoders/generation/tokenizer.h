// Between text and tokens, by Hugging Face's `tokenizers`. It runs in a Python process, whose end
// is python/pippin/_tokenizer.py.
#pragma once

#include "engines/host.h"
#include "sources/model_file.h"

namespace pippin {

/// The folder with the tokenizer that a model carries, or that lies beside it. Fails if it has
/// none.
std::string tokenizer_folder(const ModelFile& model);

class Tokenizer {
 public:
  explicit Tokenizer(const ModelFile& model)
      : host_("tokenizer", tokenizer_folder(model), "the tokenizer") {}

  Ints encode(const std::string& text) { return encoded("encode", text); }
  /// As a user's message in the chat template, if there is one.
  Ints encode_prompt(const std::string& text) { return encoded("prompt", text); }
  /// Without the special tokens. Unless the text `is_whole`, a character that is still incomplete
  /// is left out, so that the result starts that of any longer text.
  std::string decode(const Ints& tokens, bool is_whole = true);

 private:
  Ints encoded(const std::string& call, const std::string& text);

  Host host_;
};

}  // namespace pippin
