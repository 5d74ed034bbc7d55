#include "formats/coreml/container/package.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/file_set.h"
#include "base/model_parts.h"
#include "base/output.h"

namespace pippin::coreml {
namespace {

constexpr std::string_view kModelFolder = "@model_path/";

constexpr std::string_view kManifest = R"({
    "fileFormatVersion": "1.0.0",
    "itemInfoEntries": {
        "50495050-494E-4000-8000-000000000001": {
            "author": "com.apple.CoreML",
            "description": "CoreML Model Specification",
            "name": "model.mlmodel",
            "path": "com.apple.CoreML/model.mlmodel"
        },
        "50495050-494E-4000-8000-000000000002": {
            "author": "com.apple.CoreML",
            "description": "CoreML Model Weights",
            "name": "weights",
            "path": "com.apple.CoreML/weights"
        }
    },
    "rootModelIdentifier": "50495050-494E-4000-8000-000000000001"
}
)";

std::string root_model_path(std::string_view manifest_text) {
  try {
    const nlohmann::json manifest = nlohmann::json::parse(manifest_text);
    const std::string root = manifest.at("rootModelIdentifier");
    return manifest.at("itemInfoEntries").at(root).at("path");
  } catch (const nlohmann::json::exception& error) {
    fail("Manifest.json does not name the package's model: {}", error.what());
  }
}

}  // namespace

void write_package(const std::string& folder, const wire::Writer& model,
                   const WeightWriter& weights, const Progress& progress) {
  const std::string data = folder + "/Data/com.apple.CoreML";
  write_file(folder + "/Manifest.json", kManifest);
  model.save(data + "/model.mlmodel");
  std::error_code error;
  std::filesystem::create_directories(data + "/weights", error);
  require(!error, "cannot make {}/weights: {}", data, error.message());
  if (!weights.empty()) weights.save(data + "/weights/weight.bin", progress);
}

int64_t package_size(const wire::Writer& model, const WeightWriter& weights) {
  return std::ssize(kManifest) + model.size() + weights.size();
}

bool is_package(const std::string& path) { return is_file(path + "/Manifest.json"); }

std::string model_file(const std::string& path) {
  if (!is_package(path)) {
    std::error_code absent;
    require(!std::filesystem::is_directory(path, absent), "the package has no Manifest.json");
    return path;
  }
  const FileRef manifest = MappedFile::open(path + "/Manifest.json");
  const std::string root = path_within("Data", root_model_path(as_text(manifest->bytes())));
  return part_path(path + "/Manifest.json", root);
}

std::string weight_file(const std::string& model_file, const std::string& name) {
  require(name.starts_with(kModelFolder), "the weight file '{}' is not under {}", name,
          kModelFolder);
  return part_path(model_file, name.substr(kModelFolder.size()));
}

}  // namespace pippin::coreml
