#include "cli/step_flags.h"

#include <charconv>
#include <utility>

#include "base/lists.h"

namespace pippin::cli {

void add_step_flags(Flags& flags, ConvertOptions& options) {
  steps::Pipeline& pipeline = options.pipeline;
  const auto from_file = std::make_shared<bool>(false);
  const auto appender = [from_file](const char* flag, std::vector<steps::Step>& list) {
    return [from_file, flag, &list](const std::string& text) {
      require(!*from_file, "{} and --pipeline cannot both be given", flag);
      list = chain(list, in_context(flag, [&] { return steps::parse_steps(text); }));
    };
  };
  const auto read_file = [from_file, &pipeline](const std::string& path) {
    require(!std::exchange(*from_file, true), "--pipeline is given twice");
    const FileRef file = MappedFile::open(path);
    pipeline = in_context(path, [&] { return steps::parse_pipeline(as_text(file->bytes())); });
  };
  const auto take_opset = [&options](const std::string& word) {
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, options.opset.emplace());
    require(error == std::errc() && stop == end, "--opset takes a whole number, not '{}'", word);
  };
  // Flags take effect in the order in which they are declared.
  flags.each("--pipeline", "FILE", read_file, "Steps before and after the model, as JSON");
  flags.each("--pre", "STEPS", appender("--pre", pipeline.pre),
             "Steps before the model: 'resize(256),center_crop(224)'");
  flags.each("--post", "STEPS", appender("--post", pipeline.post),
             "Steps after the model: 'softmax,topk(5)'");
  flags.each("--opset", "N", take_opset, "The opset of an ONNX output");
}

}  // namespace pippin::cli
