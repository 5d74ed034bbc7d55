#include "data/sample_files.h"

#include <algorithm>
#include <filesystem>

#include "base/lists.h"
#include "data/file_names.h"
#include "data/pictures.h"

namespace pippin {
namespace {

constexpr std::array kPictureExtensions{".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif",
                                        ".jpeg", ".jpg", ".png", ".tif",  ".tiff", ".webp"};

std::vector<std::string> names_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    names.push_back(entry.path().filename());
  require(!error, "cannot read {}: {}", folder, error.message());
  std::ranges::sort(names, in_natural_order);
  return names;
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr int64_t kShown = 10;
  if (std::ssize(names) <= kShown) return join(names);
  return fmt::format("{} and {} more", join(sublist(names, 0, kShown)), names.size() - kShown);
}

}  // namespace

std::vector<Arrays> load_samples(const std::string& path,
                                 const std::function<std::string()>& picture_input,
                                 Notices& notices) {
  if (!std::filesystem::is_directory(path)) return {load_npz(path)};
  std::vector<Arrays> samples;
  std::vector<std::string> skipped;
  std::optional<std::string> input;
  for (const std::string& name : names_in(path)) {
    const std::string file = std::filesystem::path(path) / name;
    const std::string extension = name.starts_with('.') ? "" : extension_of(name);
    if (extension == ".npz") {
      samples.push_back(load_npz(file));
    } else if (contains(kPictureExtensions, extension)) {
      if (!input) input = picture_input();
      samples.push_back({{*input, load_picture(file), /*is_picture=*/true}});
    } else {
      skipped.push_back(name);
    }
  }
  require(!samples.empty(), "{} holds no .npz files or pictures{}{}", path,
          skipped.empty() ? "" : ", only ", first_few(skipped));
  if (!skipped.empty()) {
    notices.add("files_skipped", "skipped in {}, as hidden or neither .npz files nor pictures: {}",
                path, first_few(skipped));
  }
  return samples;
}

}  // namespace pippin
