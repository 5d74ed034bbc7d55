#include "sources/old_output.h"

#include <filesystem>
#include <set>

#include "data/file_names.h"
#include "formats/caffe2/schema.h"
#include "formats/coreai/bundle.h"
#include "formats/coreai/schema.h"
#include "sources/model_file.h"

namespace pippin {
namespace {

/// Whether a writer makes a file at this path inside its folder, or Finder does.
bool is_replaceable(const std::filesystem::path& file) {
  static const std::set<std::filesystem::path> written{"Manifest.json",
                                                       "Data/com.apple.CoreML/model.mlmodel",
                                                       "Data/com.apple.CoreML/weights/weight.bin",
                                                       coreai::kProgramFile,
                                                       coreai::kHashFile,
                                                       coreai::kMetadataFile,
                                                       caffe2::kInitFile,
                                                       caffe2::kPredictFile};
  const std::string name = file.filename();
  return written.contains(file) || name == ".DS_Store" || name.starts_with("._");
}

Manifest manifest_in(const std::string& folder) {
  try {
    return ModelFile(folder).own_outline().manifest;
  } catch (const Error&) {
    return {};
  }
}

void require_no_other_files(const std::string& folder) {
  std::set<std::string> others;
  const bool is_bundle = coreai::is_bundle(folder);
  const std::filesystem::path asset = std::filesystem::path(coreai::asset_in(folder)).filename();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    const std::filesystem::path file = entry.path().lexically_relative(folder);
    const bool is_in_bundled_asset = is_bundle && file.parent_path() == asset;
    if (!std::filesystem::is_directory(entry.symlink_status()) &&
        !is_replaceable(is_in_bundled_asset ? file.filename() : file))
      others.insert(file);
  }
  if (others.empty()) return;
  for (const std::string& file : manifest_in(folder).files) others.erase(file);
  require(others.empty(),
          "{} is not replaced, since it holds files that Pippin did not write: {}; move them, or "
          "choose another output",
          folder, first_few({others.begin(), others.end()}));
}

}  // namespace

std::vector<std::string> parts_named_by(const std::string& output) {
  return manifest_in(output).parts;
}

void require_nothing_lost(const std::string& output, const std::string& report) {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (!report.empty()) {
    const fs::path way = fs::relative(fs::absolute(report), fs::absolute(output), absent);
    require(way.empty() || *way.begin() == "..", "the report {} would be lost inside the output {}",
            report, output);
  }
  if (fs::is_directory(output, absent)) require_no_other_files(output);
}

}  // namespace pippin
