#include "data/sample_files.h"

#include <algorithm>
#include <filesystem>

#include "base/lists.h"
#include "data/pictures.h"

namespace pippin {

std::vector<Arrays> load_samples(const std::string& path,
                                 const std::function<std::string()>& picture_input) {
  if (!std::filesystem::is_directory(path)) return {load_npz(path)};
  std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(path), {});
  std::sort(files.begin(), files.end());
  std::vector<Arrays> samples;
  for (const std::filesystem::path& file : files) {
    std::string extension = file.extension();
    std::ranges::transform(extension, extension.begin(),
                           [](unsigned char c) { return std::tolower(c); });
    if (file.filename().string().starts_with(".")) continue;
    if (extension == ".npz") samples.push_back(load_npz(file));
    if (contains(std::vector<std::string>{".png", ".jpg", ".jpeg", ".bmp", ".gif"}, extension)) {
      samples.push_back({{picture_input(), load_picture(file), /*is_picture=*/true}});
    }
  }
  require(!samples.empty(), "{} holds no .npz files or pictures", path);
  return samples;
}

}  // namespace pippin
