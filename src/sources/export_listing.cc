#include "sources/export_listing.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/file_set.h"
#include "base/git_lfs.h"
#include "base/lists.h"
#include "base/words.h"

namespace pippin {
namespace {

/// What Optimum, Transformers.js and Sentence Transformers add to a name, the most exact first.
constexpr std::array kVariantWords{
    "fp32",  "optimized", "o1",    "o2",    "o3",     "fp16",  "o4",    "bf16", "quantized",
    "quant", "int8",      "uint8", "qint8", "quint8", "q8",    "q8f16", "avx2", "avx512",
    "vnni",  "arm64",     "q4",    "int4",  "bnb4",   "q4f16", "q2",    "q2f16"};

constexpr std::array kModelExtensions{".onnx", ".tflite", ".ort"};
constexpr std::string_view kHubFolder = "onnx/";
constexpr std::string_view kFieldEnd{"\0", 1};

struct Variant {
  std::string base;
  int64_t loss = 0;  ///< Higher for a less exact one.
};

Variant variant_of(const std::string& stem) {
  Variant variant{stem};
  while (true) {
    const size_t separator = variant.base.find_last_of("_.-");
    if (separator == std::string::npos || separator == 0) return variant;
    const std::string word = lower_case(variant.base.substr(separator + 1));
    const auto* known = std::ranges::find(kVariantWords, word);
    if (known == kVariantWords.end()) return variant;
    variant.loss = std::max<int64_t>(variant.loss, known - kVariantWords.begin() + 1);
    variant.base.resize(separator);
  }
}

bool holds_lfs_pointer(const std::filesystem::path& file) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent)) return false;
  std::string start(2048, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(start.data(), std::ssize(start));
  start.resize(stream.gcount());
  return is_lfs_pointer(start);
}

/// Adds the models in `folder / prefix`. Hidden files include the ._NAME that macOS leaves.
void find_models(const std::filesystem::path& folder, const std::string& prefix,
                 std::vector<std::string>& files) {
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder / prefix, unreadable)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    if (!entry.is_directory(unreadable)) {
      if (contains(kModelExtensions, extension_of(name))) files.push_back(prefix + name);
    } else if (prefix.empty()) {
      find_models(folder, name + "/", files);
    }
  }
}

bool is_onnx_in(const std::string& file, std::string_view prefix) {
  return extension_of(file) == ".onnx" && file.starts_with(prefix) &&
         file.find('/', prefix.size()) == std::string::npos;
}

std::vector<ListedModel> scan(const std::filesystem::path& folder) {
  std::vector<std::string> files;
  find_models(folder, "", files);
  std::ranges::sort(files);
  const bool has_own =
      std::ranges::any_of(files, [](const std::string& file) { return is_onnx_in(file, ""); });
  const std::string_view home = has_own ? "" : kHubFolder;

  std::vector<ListedModel> models;
  // By base, the best variant so far: whether it is only a pointer, its loss, and its file.
  std::map<std::string, std::tuple<bool, int64_t, std::string>> best;
  for (const std::string& file : files) {
    const std::string stem = std::filesystem::path(file).stem();
    const Variant variant = variant_of(stem);
    ListedModel& model = models.emplace_back(ListedModel{file, stem, variant.base});
    if (!is_onnx_in(file, home)) {
      model.objection = extension_of(file) == ".onnx" ? "in another folder" : "not ONNX";
      continue;
    }
    const std::tuple candidate{holds_lfs_pointer(folder / file), variant.loss, file};
    const auto entry = best.try_emplace(variant.base, candidate).first;
    entry->second = std::min(entry->second, candidate);
  }
  for (ListedModel& model : models) {
    if (!model.objection.empty()) continue;
    const std::string& chosen = std::get<std::string>(best.at(model.base));
    if (model.file == chosen) continue;
    model.objection =
        holds_lfs_pointer(folder / model.file) ? "Git LFS pointers" : "variants of " + chosen;
  }
  return models;
}

std::string as_record(const std::vector<ListedModel>& models) {
  std::string record;
  for (const auto& [file, stem, base, objection] : models)
    record += fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", kFieldEnd, file, stem, base, objection);
  return record;
}

std::vector<ListedModel> from_record(std::string_view record) {
  const std::vector<std::string> fields = split_text(record, kFieldEnd);
  std::vector<ListedModel> models;
  for (size_t i = 0; i + 4 < fields.size(); i += 4)
    models.push_back({fields[i], fields[i + 1], fields[i + 2], fields[i + 3]});
  return models;
}

}  // namespace

std::vector<ListedModel> list_models(const std::string& folder) {
  FileSet* const files = FileSet::in_use();
  if (files == nullptr) return scan(folder);
  // The set keeps the listing as it keeps a file, under a path that no file has.
  const std::string key = folder + "/";
  if (!files->find(key)) files->add(key, MappedFile::from_memory(as_record(scan(folder))));
  return from_record(as_text(files->find(key)->bytes()));
}

}  // namespace pippin
