#include "targets.h"

#include <array>
#include <filesystem>

#include "api/convert.h"
#include "base/output.h"
#include "formats/coreml/container/package.h"
#include "ir/text.h"
#include "ops/all.h"
#include "runtime/evaluate.h"
#include "wire/message.h"

namespace pippin::fuzz {
namespace {

namespace fs = std::filesystem;

/// A place in a folder that lasts as long as the process.
std::string scratch(const std::string& name) {
  static const StagedOutput folder(fs::temp_directory_path() / "fuzz");
  return fs::path(folder.path()).parent_path() / name;
}

std::string stored(const std::string& name, std::string_view data) {
  write_file(scratch(name), data);
  return scratch(name);
}

/// The files of a format that has two are fields 1 and 2 of a message.
std::string_view file_in(std::string_view data, int field) {
  return as_text(wire::Message(as_bytes(data)).bytes(field));
}

ConvertOptions options_for(std::string_view data) {
  const std::array outputs{"out.mlpackage", "out.mlpackage", "out.mlmodel", "out.onnx",
                           "out.caffe2"};
  return {.output = scratch(outputs.at(data.size() % outputs.size())),
          .precision = Precision::kFp16,
          .reexport = true};
}

std::string package_of(std::string_view data) {
  std::string package = scratch("in.mlpackage");
  if (!coreml::is_package(package)) coreml::write_package(package, {}, {}, {});
  stored("in.mlpackage/Data/com.apple.CoreML/model.mlmodel", file_in(data, 1));
  stored("in.mlpackage/Data/com.apple.CoreML/weights/weight.bin", file_in(data, 2));
  return package;
}

std::string nets_of(std::string_view data) {
  stored("in.caffe2/predict_net.pb", file_in(data, 1));
  stored("in.caffe2/init_net.pb", file_in(data, 2));
  return scratch("in.caffe2");
}

Model model_of(Graph graph) {
  Model model{.graph = std::move(graph)};
  for (const Value input : model.graph.parameters())
    model.signature.inputs.push_back(
        {fmt::format("x{}", model.signature.inputs.size()), input.type()});
  for (const Value result : model.graph.results)
    model.signature.outputs.push_back(
        {fmt::format("y{}", model.signature.outputs.size()), result.type()});
  return model;
}

void read_and_convert(std::string_view target, std::string_view data) {
  ConvertOptions options = options_for(data);
  if (target == "arrays") {
    const std::string path = stored("in", data);
    save_npz(scratch("out.npz"),
             data.starts_with("PK") ? load_npz(path) : Arrays{{"x", load_npy(path)}});
  } else if (target == "text") {
    convert(model_of(parse_graph(data, all_ops(), folder())), options);
  } else if (target == "pipeline") {
    options.pipeline = data.starts_with("{") ? steps::parse_pipeline(data)
                                             : steps::Pipeline{.post = steps::parse_steps(data)};
    convert(ModelFile(PIPPIN_DEMO_MODEL), options);
  } else {
    convert(ModelFile(target == "program"  ? package_of(data)
                      : target == "caffe2" ? nets_of(data)
                                           : stored("in", data)),
            options);
  }
}

}  // namespace

void run(std::string_view target, std::string_view data) {
  try {
    read_and_convert(target, data);
  } catch (const Error&) {
    return;
  }
}

}  // namespace pippin::fuzz
