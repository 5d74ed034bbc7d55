#include "cli/step_flags.h"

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
  // Flags take effect in the order in which they are declared.
  flags.each("--pipeline", "FILE", read_file, "Steps before and after the model, as JSON");
  flags.each("--pre", "STEPS", appender("--pre", pipeline.pre),
             "Steps before the model: 'resize(256),center_crop(224)'");
  flags.each("--post", "STEPS", appender("--post", pipeline.post),
             "Steps after the model: 'softmax,topk(5)'");
  flags.whole("--opset", "N", options.opset, "The opset of an ONNX output");
}

}  // namespace pippin::cli
