#include "api/part_files.h"

#include <filesystem>

#include "api/formats.h"
#include "base/lists.h"
#include "base/model_parts.h"
#include "base/option.h"
#include "base/output.h"
#include "formats/coreai/bundle.h"
#include "manifest/storage.h"
#include "parts/plan.h"
#include "parts/split.h"
#include "sources/decoder_config.h"
#include "sources/old_output.h"
#include "targets/coreai/language.h"

namespace pippin {
namespace {

/// What the Neural Engine of an iPhone is reported to load.
constexpr int64_t kLargestPartForPhones = 1'000'000'000;
/// Of a part's size, so much is left for its program at first.
constexpr int64_t kBytesPerProgramByte = 50;
constexpr int kMostSplits = 6;

/// Empty for no limit.
std::optional<int64_t> part_limit(const Request& request) {
  if (request.given.contains("max-part")) return request.target.max_part;
  const bool is_for_phones = (format_of_output(request.target.path).features & kState) != 0 &&
                             !request.target.system.starts_with("macos");
  return is_for_phones ? std::optional(kLargestPartForPhones) : std::nullopt;
}

std::string name_of_part(std::filesystem::path first, size_t index) {
  if (!first.has_filename()) first = first.parent_path();
  return fmt::format("{}_{}{}", first.stem().string(), index + 1, first.extension().string());
}

/// What has the name of a part is replaced only if it is one of the earlier output.
void require_own_parts(const std::string& output, const std::vector<std::string>& names) {
  std::filesystem::path first = output;
  if (!first.has_filename()) first = first.parent_path();
  for (const std::string& name : names) {
    const std::string path = first.parent_path() / name;
    if (!std::filesystem::exists(path)) continue;
    require(contains(parts_named_by(first), name),
            "the output needs the name {}, which belongs to no earlier output", path);
    require_nothing_lost(path, "");
  }
}

void write_first(const Backend& backend, const Module& module, const Request& request,
                 const std::string& path) {
  backend.write(module, path);
  for (const auto& [name, file] : request.edits.files)
    write_file(path_within(path, name), as_text(file->bytes()));
}

std::vector<std::string> write_split(const Backend& backend, const Module& module,
                                     const Request& request, const std::string& path,
                                     int64_t budget) {
  refuse_unless(!request.target.core_ml.detector, "a pipeline for Vision is one file");
  refuse_unless(backend.facts().target != "ios15", "parts need ios16 or later");
  std::vector<Module> parts = split_into_parts(module, budget);
  std::vector<std::string> paths{path};
  for (size_t i = 1; i < parts.size(); ++i) {
    parts.front().manifest().parts.push_back(name_of_part(path, i));
    paths.push_back(std::filesystem::path(path).replace_filename(name_of_part(path, i)));
  }
  require_own_parts(request.target.path, parts.front().manifest().parts);
  for (Module& part : parts) store_manifest(part);
  write_first(backend, parts.front(), request, path);
  for (size_t i = 1; i < parts.size(); ++i) backend.write(parts[i], paths[i]);
  return paths;
}

std::vector<std::string> write_within(const Backend& backend, const Module& module,
                                      const Request& request, const std::string& path,
                                      int64_t limit) {
  int64_t budget = limit - limit / kBytesPerProgramByte;
  for (int attempt = 0; attempt < kMostSplits; ++attempt) {
    std::vector<std::string> paths{path};
    if (attempt == 0 && weight_bytes(module) <= limit) {
      write_first(backend, module, request, path);
    } else {
      paths = write_split(backend, module, request, path, budget);
    }
    const int64_t largest = size_on_disk(std::ranges::max(paths, {}, size_on_disk));
    if (largest <= limit) return paths;
    for (const std::string& written : paths) std::filesystem::remove_all(written);
    budget -= (largest - limit) * (attempt + 1);
  }
  refuse("what is not weights takes too much of each part");
}

}  // namespace

int64_t size_on_disk(const std::string& path) {
  if (!std::filesystem::is_directory(path))
    return static_cast<int64_t>(std::filesystem::file_size(path));
  int64_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator(path))
    total += size_on_disk(entry.path());
  return total;
}

std::map<std::string, FileRef> files_carried_by(const ModelFile& source) {
  std::map<std::string, FileRef> files;
  if (source.file()) return files;
  for (const std::string& name : source.own_outline().manifest.files) {
    require(name.starts_with(std::string(kTokenizerFolder) + "/"),
            "its manifest names the file '{}', which is no tokenizer's", name);
    files[name] = MappedFile::open(part_path(source.path() + "/Manifest.json", name));
  }
  return files;
}

std::vector<std::string> write_parts(const Backend& backend, const Module& module,
                                     const Request& request, const std::string& path,
                                     Notices& notices) {
  if (module.main().metadata.custom.contains(coreai::kCapacityKey)) {
    write_first(backend, module, request, path);
    write_bundle(module.main(), path, request.target.path, notices);
    return {path};
  }
  const std::optional<int64_t> limit = part_limit(request);
  const bool is_asked = request.given.contains("max-part");
  // Unless it was asked for, a model that is surely small is not measured.
  if (limit && (is_asked || weight_bytes(module) > *limit / 2)) {
    try {
      std::vector<std::string> paths = write_within(backend, module, request, path, *limit);
      if (paths.size() > 1)
        notices.add(
            "model_split",
            "the model is split into {} parts of at most {} bytes; keep {} and any after it "
            "beside the output. {} writes one file",
            paths.size(), *limit, name_of_part(path, 1), Option{"max-part", "none"});
      return paths;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kUnsupported) throw;
      if (is_asked) throw error.at(to_string(Option{"max-part"}));
      notices.add("model_not_split", "the model is above {} bytes, and cannot be split: {}", *limit,
                  error.what());
    }
  }
  write_first(backend, module, request, path);
  return {path};
}

}  // namespace pippin
