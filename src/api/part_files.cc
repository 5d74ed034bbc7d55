#include "api/part_files.h"

#include <filesystem>
#include <numeric>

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

int64_t size_of_first(const Backend& backend, const Module& module, const Request& request) {
  int64_t bytes = backend.size_of(module);
  for (const auto& [name, file] : request.edits.files) bytes += std::ssize(file->bytes());
  return bytes;
}

Ints sizes_of(const Backend& backend, const std::vector<Module>& parts, const Request& request) {
  Ints sizes{size_of_first(backend, parts.front(), request)};
  for (size_t i = 1; i < parts.size(); ++i) sizes.push_back(backend.size_of(parts[i]));
  return sizes;
}

/// None if the whole is within the limit.
std::vector<Module> parts_within(const Backend& backend, const Module& module,
                                 const Request& request, int64_t limit) {
  if (size_of_first(backend, module, request) <= limit) return {};
  refuse_unless(!request.target.core_ml.detector, "a pipeline for Vision is one file");
  refuse_unless(backend.facts().target != "ios15", "parts need ios16 or later");
  int64_t budget = limit - limit / kBytesPerProgramByte;
  for (int attempt = 1; attempt <= kMostSplits; ++attempt) {
    std::vector<Module> parts = split_into_parts(module, budget);
    for (size_t i = 1; i < parts.size(); ++i)
      parts.front().manifest().parts.push_back(name_of_part(request.target.path, i));
    for (Module& part : parts) store_manifest(part);
    const int64_t largest = std::ranges::max(sizes_of(backend, parts, request));
    if (largest <= limit) return parts;
    budget -= (largest - limit) * attempt;
  }
  refuse("what is not weights takes too much of each part");
}

bool is_bundle(const Module& module) {
  return module.main().metadata.custom.contains(coreai::kCapacityKey);
}

/// None for a model that stays whole.
std::vector<Module> parts_of(const Backend& backend, const Module& module, const Request& request,
                             Notices& notices) {
  const std::optional<int64_t> limit = part_limit(request);
  const bool is_asked = request.given.contains("max-part");
  // Unless it was asked for, a model that is surely small is not measured.
  if (!limit || is_bundle(module) || (!is_asked && weight_bytes(module) <= *limit / 2)) return {};
  try {
    return parts_within(backend, module, request, *limit);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kUnsupported) throw;
    if (is_asked) throw error.at(to_string(Option{"max-part"}));
    notices.add("model_not_split", "the model is above {} bytes, and cannot be split: {}", *limit,
                error.what());
    return {};
  }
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
  const std::vector<Module> parts = parts_of(backend, module, request, notices);
  if (parts.empty()) {
    write_first(backend, module, request, path);
    if (is_bundle(module)) write_bundle(module.main(), path, request.target.path, notices);
    return {path};
  }
  const std::vector<std::string>& names = parts.front().manifest().parts;
  require_own_parts(request.target.path, names);
  write_first(backend, parts.front(), request, path);
  std::vector<std::string> paths{path};
  for (size_t i = 1; i < parts.size(); ++i) {
    paths.push_back(std::filesystem::path(path).replace_filename(names[i - 1]));
    backend.write(parts[i], paths.back());
  }
  if (!names.empty())
    notices.add("model_split",
                "the model is split into {} parts of at most {} bytes; keep {} and any after it "
                "beside the output. {} writes one file",
                paths.size(), part_limit(request).value_or(0), names.front(),
                Option{"max-part", "none"});
  return paths;
}

int64_t size_of_parts(const Backend& backend, const Module& module, const Request& request) {
  Notices unheard;
  const std::vector<Module> parts = parts_of(backend, module, request, unheard);
  if (parts.empty()) return size_of_first(backend, module, request);
  const Ints sizes = sizes_of(backend, parts, request);
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
}

}  // namespace pippin
