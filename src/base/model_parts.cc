#include "base/model_parts.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file_set.h"

namespace pippin {
namespace {

bool lies_under(const std::filesystem::path& folder, const std::filesystem::path& file) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::string part_path(const std::string& main_file, const std::string& relative) {
  namespace fs = std::filesystem;
  const std::string folder = folder_of(main_file);
  std::string path = path_within(folder, relative);
  // One that is open was checked, and stays the same whatever its path has come to mean.
  if (const FileSet* files = FileSet::in_use(); files != nullptr && files->find(path)) return path;
  std::error_code reported_by_open;
  const fs::path target = fs::canonical(path, reported_by_open);
  if (reported_by_open) return path;
  std::error_code gives_an_empty_path;
  require(lies_under(fs::canonical(folder, gives_an_empty_path), target) ||
              lies_under(fs::canonical(main_file, gives_an_empty_path).parent_path(), target),
          "'{}' is a link that leads out of the model's folder, to {}; if it is part of the model, "
          "copy it in",
          relative, target.string());
  return path;
}

}  // namespace pippin
