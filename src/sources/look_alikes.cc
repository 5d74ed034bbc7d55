#include "sources/look_alikes.h"

#include <filesystem>

#include "base/git_lfs.h"
#include "data/file_names.h"
#include "sources/export_listing.h"

namespace pippin {

std::string_view look_alike_of(std::string_view content) {
  if (content.empty()) return "the file is empty";
  if (content.substr(0, 8).find("ORTM") == 4)
    return "it is in onnxruntime's own .ort format; use the .onnx file from which it was made";
  if (content.starts_with("ML\xEFR"))
    return "it is MLIR bytecode; for Core AI, name the .aimodel folder";
  if (is_lfs_pointer(content)) return "it is a Git LFS pointer, not the model; run `git lfs pull`";
  if (content.starts_with(std::string_view("\0\5\x16\7", 4)))
    return "it holds the attributes that macOS keeps for the file of the same name without '._'";
  const size_t first = content.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const std::string_view text = first == std::string_view::npos ? "" : content.substr(first);
  if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<?xml"))
    return "it is a web page, not a model; download the raw file";
  const bool zipped = content.starts_with("PK\3\4");
  const bool holds_pickle = content.substr(0, 1 << 12).find(".pkl") != std::string_view::npos;
  if (zipped && content.find("/archive_format") != std::string_view::npos)
    return "it is a program that PyTorch exported; give it a name that ends in .pt2";
  if ((zipped && holds_pickle) || content.starts_with("\x80\x02"))
    return "it is a PyTorch checkpoint; load it in Python and give the module to pippin.convert, "
           "or give the model's folder, or hf:ORG/NAME";
  if (zipped) return "it is a zip archive; unpack it first";
  if (content.starts_with("\x1F\x8B")) return "it is gzip-compressed; unpack it first";
  if (content.starts_with("\x89HDF"))
    return "it is a Keras HDF5 file; export it to TFLite or ONNX first";
  const bool is_safetensors =
      content.size() > 10 && content.substr(7, 3) == std::string_view("\0{\"", 3);
  if (content.starts_with("GGUF"))
    return "it is a GGUF file, which holds weights without a graph; give the model from which it "
           "was made, as hf:ORG/NAME, and compress that with --weights or --max-size";
  if (is_safetensors)
    return "it holds safetensors, which are weights without a graph; give the folder that has them "
           "and the config.json, or load them in Python and give the module to pippin.convert";
  return {};
}

std::string look_alike_of_folder(const std::string& path) {
  if (std::filesystem::exists(path + "/coremldata.bin"))
    return "it is a compiled Core ML model; use the .mlpackage or .mlmodel from which it was made";
  if (std::filesystem::exists(path + "/saved_model.pb"))
    return "it is a TensorFlow SavedModel; export it to TFLite or ONNX first";
  std::vector<std::string> models;
  for (const ListedModel& model : list_models(path)) models.push_back(model.file);
  if (!models.empty())
    return "it is a folder without ONNX files of its own; name one of its models: " +
           first_few(models);
  return "it is a folder, but has no ONNX files, and neither a package's Manifest.json, Core AI's "
         "main.mlirb nor Caffe2's predict_net.pb";
}

}  // namespace pippin
