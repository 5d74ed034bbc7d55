#include "sources/model_file.h"

#include <filesystem>

#include "formats/caffe2/read/read.h"
#include "formats/coreai/read/read.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/read/read.h"
#include "formats/onnx/read/read.h"
#include "formats/tflite/read/read.h"
#include "ir/functions.h"
#include "runtime/evaluate.h"
#include "sources/export_folder.h"
#include "wire/message.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

/// Fails for the things that people most often have in place of a model.
void reject_look_alikes(std::string_view content) {
  const auto mentions = [&](std::string_view word) {
    return content.substr(0, 1 << 12).find(word) != std::string_view::npos;
  };
  require(!content.empty(), "the file is empty");
  require(!content.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not the model; run `git lfs pull`");
  const size_t first = content.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const std::string_view text = first == std::string_view::npos ? "" : content.substr(first);
  require(!text.starts_with("<!") && !text.starts_with("<html") && !text.starts_with("<?xml"),
          "it is a web page, not a model; download the raw file");
  const bool zipped = content.starts_with("PK\3\4");
  require(!(zipped && mentions(".pkl")) && !content.starts_with("\x80\x02"),
          "it is a PyTorch checkpoint; export it with torch.onnx.export first");
  require(!zipped, "it is a zip archive; unpack it first");
  require(!content.starts_with("\x1F\x8B"), "it is gzip-compressed; unpack it first");
  require(!content.starts_with("\x89HDF"),
          "it is a Keras HDF5 file; export it to TFLite or ONNX first");
  require(!content.starts_with("GGUF") &&
              !(content.size() > 10 && content.substr(7, 3) == std::string_view("\0{\"", 3)),
          "it holds weights without a graph (GGUF or safetensors); export the model to ONNX first");
}

Format format_of_file(Bytes bytes) {
  const std::string_view content = as_text(bytes);
  if (content.size() >= 8 && content.substr(4, 4) == "TFL3") return Format::kTflite;
  if (content.size() >= 8 && content.substr(4, 4) == "ORTM") {
    fail("it is in onnxruntime's own .ort format; use the .onnx file from which it was made");
  }
  require(!content.starts_with("ML\xEFR"),
          "it is MLIR bytecode; for Core AI, name the .aimodel folder");
  reject_look_alikes(content);
  // Both protobuf formats start with a version number in field 1.
  require(content.front() == '\x08', "it is not an ONNX, TFLite or Core ML model");
  if (coreml::is_model(wire::Message(bytes))) return Format::kCoreMl;
  return Format::kOnnx;
}

Format format_of_folder(const fs::path& folder) {
  if (coreml::is_package(folder)) return Format::kCoreMl;
  if (coreai::is_model(folder)) return Format::kCoreAi;
  if (caffe2::is_model(folder)) return Format::kCaffe2;
  require(!fs::exists(folder / "coremldata.bin"),
          "it is a compiled Core ML model; use the .mlpackage or .mlmodel from which it was made");
  require(!fs::exists(folder / "saved_model.pb"),
          "it is a TensorFlow SavedModel; export it to TFLite or ONNX first");
  require(!functions_in_export(folder).empty(),
          "it is a folder, but has no ONNX files, and neither a package's Manifest.json, Core AI's "
          "main.mlirb nor "
          "Caffe2's predict_net.pb");
  return Format::kOnnxFolder;
}

}  // namespace

ModelFile::ModelFile(const std::string& path, FileSet::Keep keep)
    : ModelFile(path, std::make_shared<FileSet>(keep)) {}

ModelFile::ModelFile(std::string path, std::shared_ptr<FileSet> files)
    : path_(std::move(path)), files_(std::move(files)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  const FileSet::Use use(*files_);
  std::error_code reported_by_open;
  if (!fs::is_directory(path_, reported_by_open)) file_ = MappedFile::open(path_);
  format_ = in_context(
      path_, [&] { return file_ ? format_of_file(file_->bytes()) : format_of_folder(path_); });
  if (format_ == Format::kOnnxFolder) parts_ = own_parts_ = functions_in_export(path_);
}

std::vector<Function> Outline::variants_of(const std::string& name) const {
  const auto named = std::ranges::find(functions, name, &Function::name);
  if (named != functions.end()) return {*named};
  std::vector<Function> variants = functions;
  std::erase_if(variants, [&](const Function& function) {
    return function.source != (name.empty() ? functions.front().source : name);
  });
  return variants;
}

Outline ModelFile::outline() const {
  if (reader_ ||
      (format_ != Format::kCoreMl && (file_ || format_ == Format::kCaffe2 || !parts_.empty())))
    return {};
  const FileSet::Use use(*files_);
  const auto described = [&](const std::string& name) {
    if (format_ != Format::kCoreMl) return read({.entry = name});
    return in_context(path_, [&] { return coreml::read_interface(path_, name); });
  };
  const Model main = described("");
  if (main.functions.size() <= 1) return {{{"", "", main.signature.inputs}}, main.metadata};

  Outline outline{{}, main.metadata};
  for (const std::string& name : main.functions) {
    outline.functions.push_back(
        {name, source_of_function(main.metadata, name), described(name).signature.inputs});
  }
  return outline;
}

ModelFile ModelFile::with_part(const std::string& name, const ModelFile& other) const {
  const std::vector<std::string> own = parts_.empty() ? std::vector<std::string>{"main"} : parts_;
  require(!contains(own, name), "there is a function '{}' already", name);
  const std::vector<std::string> all = chain(own, {name});
  ModelFile whole = read_through([*this, name, other, all](ReadOptions options) {
    const std::string wanted = options.entry.empty() ? all.front() : options.entry;
    require(contains(all, wanted), "there is no function '{}'; there are {}", wanted, join(all));
    options.entry = wanted == name || parts_.empty() ? "" : wanted;
    Model model = (wanted == name ? other : *this).read(options);
    model.function = wanted;
    model.functions = all;
    return model;
  });
  whole.parts_ = all;
  return whole;
}

ModelFile ModelFile::from_bytes(std::string bytes) {
  const std::string name = "the model in memory";
  const auto files = std::make_shared<FileSet>(FileSet::Keep::kCopied);
  files->add(name, MappedFile::from_memory(std::move(bytes)));
  return {name, files};
}

ModelFile ModelFile::read_through(Reader reader) const {
  ModelFile changed = *this;
  changed.reader_ = std::move(reader);
  return changed;
}

ModelFile ModelFile::overriding(const std::vector<std::string>& inputs) const {
  ModelFile changed = *this;
  changed.overridden_.insert(inputs.begin(), inputs.end());
  return changed;
}

Model ModelFile::read(ReadOptions options) const {
  options.folder = folder();
  if (reader_) return reader_(options);
  const FileSet::Use use(*files_);
  return in_context(path_, [&] {
    switch (format_) {
      case Format::kTflite: return tflite::read(file_, options);
      case Format::kCaffe2: return caffe2::read(path_, options);
      case Format::kOnnxFolder: return read_export(path_, own_parts_, options);
      case Format::kCoreMl: return coreml::read(path_, options);
      case Format::kCoreAi: return coreai::read(path_, options);
      default: return onnx::read(file_, options, overridden_);
    }
  });
}

}  // namespace pippin
