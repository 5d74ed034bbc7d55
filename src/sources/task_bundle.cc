#include "sources/task_bundle.h"

#include <zip.h>

#include "base/lists.h"
#include "base/option.h"
#include "formats/tflite/read/read.h"

namespace pippin {
namespace {

constexpr std::string_view kModelEnding = ".tflite";

using Bundle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// Null for anything but a zip archive.
Bundle open_bundle(Bytes bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, nullptr) : nullptr;
  if (archive == nullptr) zip_source_free(source);
  return {archive, zip_discard};
}

std::vector<std::string> models_in_bundle(const Bundle& bundle) {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; bundle && i < zip_get_num_entries(bundle.get(), 0); ++i) {
    const char* found = zip_get_name(bundle.get(), i, 0);
    const std::string_view name = found != nullptr ? found : "";
    if (name.ends_with(kModelEnding))
      names.emplace_back(name.substr(0, name.size() - kModelEnding.size()));
  }
  return names;
}

std::string unpacked(const Bundle& bundle, const std::string& name) {
  constexpr size_t kLargestModel = size_t{1} << 31;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen(bundle.get(), name.c_str(), 0), zip_fclose);
  std::string bytes;
  std::string piece(1 << 16, '\0');
  while (member && bytes.size() < kLargestModel) {
    const zip_int64_t count = zip_fread(member.get(), piece.data(), piece.size());
    if (count < 0) break;
    if (count == 0) return bytes;
    bytes.append(piece, 0, count);
  }
  fail("{} cannot be unpacked from it", name);
}

}  // namespace

bool is_task_bundle(Bytes bytes) {
  constexpr size_t kLongestPadding = 8;  // MediaPipe aligns the models.
  return as_text(bytes).substr(0, kLongestPadding + 4).find("PK\3\4") != std::string_view::npos &&
         !models_in_bundle(open_bundle(bytes)).empty();
}

Model read_task_bundle(Bytes bytes, const ReadOptions& options) {
  const Bundle bundle = open_bundle(bytes);
  const std::vector<std::string> names = models_in_bundle(bundle);
  const std::string name = options.entry.empty() ? names.at(0) : options.entry;
  require(contains(names, name), "there is no model '{}'; there are {}", name, join(names));
  const FileRef file = MappedFile::from_memory(unpacked(bundle, name + std::string(kModelEnding)));
  require(tflite::is_model(file->bytes()), "'{}' is no TFLite model", name);
  ReadOptions own = options;
  own.entry.clear();
  Model model = in_context(name, [&] { return tflite::read(file, own); });
  model.function = name;
  model.functions = names;
  if (options.entry.empty() && names.size() > 1) {
    model.notices.add("bundle_model_chosen",
                      "of the models {}, the first is taken; {} picks another", join(names),
                      Option{"signature"});
  }
  return model;
}

}  // namespace pippin
