#include "decoders/generation/tokenizer.h"

#include "base/lists.h"
#include "base/option.h"
#include "sources/decoder_config.h"

namespace pippin {

std::string tokenizer_folder(const ModelFile& model) {
  const std::string carried = fmt::format("{}/tokenizer.json", kTokenizerFolder);
  const std::string file = contains(model.outline().manifest.files, carried)
                               ? path_within(model.path(), carried)
                               : file_beside(model, "tokenizer.json");
  require(!file.empty(),
          "{} has no tokenizer; a model gets one from a folder with a tokenizer.json, by {}",
          model.path(), Option{"task", "auto"});
  return folder_of(file);
}

Ints Tokenizer::encoded(const std::string& call, const std::string& text) {
  // Bytes pass as they are, where NumPy's strings would lose some.
  const Tensor bytes = Tensor::from_bytes(DType::kUInt8, {std::ssize(text)}, as_bytes(text));
  return host_.exchange({{call, bytes}}).at(0).tensor.to_ints();
}

std::string Tokenizer::decode(const Ints& tokens, bool is_whole) {
  const Arrays text =
      host_.exchange({{is_whole ? "decode" : "decode_start", Tensor::vector(tokens)}});
  return std::string(as_text(text.at(0).tensor.bytes()));
}

}  // namespace pippin
