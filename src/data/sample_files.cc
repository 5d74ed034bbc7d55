#include "data/sample_files.h"

#include <algorithm>
#include <filesystem>

#include "base/limits.h"
#include "base/lists.h"
#include "base/mapped_file.h"
#include "data/file_names.h"
#include "data/pictures.h"
#include "data/sample_store.h"
#include "data/sounds.h"
#include "data/unicode.h"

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

bool is_sample(const std::string& name) {
  const std::string extension = extension_of(name);
  return !name.starts_with('.') &&
         (extension == ".npz" || is_sound_file(name) || contains(kPictureExtensions, extension));
}

bool is_text_file(const std::string& name) {
  return !name.starts_with('.') && extension_of(name) == ".txt";
}

std::string text_in_file(const std::string& path) {
  const FileRef file = MappedFile::open(path);
  return in_context(path, [&] { return decode_text(as_text(file->bytes())); });
}

}  // namespace

Arrays text_sample(std::string_view text) {
  return {{"", Tensor::from_bytes(DType::kUInt8, {std::ssize(text)}, as_bytes(text))}};
}

bool is_text_sample(const Arrays& sample) {
  return sample.size() == 1 && sample.front().name.empty() && !sample.front().is_picture &&
         sample.front().tensor.rank() == 1 && sample.front().tensor.dtype() == DType::kUInt8;
}

std::string text_in_sample(const Arrays& sample) {
  return std::string(as_text(sample.at(0).tensor.bytes()));
}

Arrays load_sample(const std::string& path) {
  if (extension_of(path) == ".txt") return text_sample(text_in_file(path));
  require(extension_of(path) != ".csv",
          "{}: a table is given as an .npz file, such as numpy.savez(\"rows.npz\", NAME=rows) "
          "writes, where NAME is the model's input",
          path);
  if (is_sound_file(path)) return {load_sound(path)};
  if (!contains(kPictureExtensions, extension_of(path))) return load_npz(path);
  return {{"", load_picture(path), /*is_picture=*/true}};
}

std::vector<std::string> sample_files(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  const std::vector<std::string> names = names_in(path);
  // Beside other samples, a text file holds their labels or a note.
  const auto is_taken = std::ranges::any_of(names, is_sample) ? is_sample : is_text_file;
  std::vector<std::string> files;
  for (const std::string& name : names) {
    if (is_taken(name)) files.push_back(std::filesystem::path(path) / name);
  }
  kSampleLimit.enforce(std::ssize(files));
  return files;
}

std::vector<Arrays> load_samples(const std::string& path,
                                 const std::function<std::string()>& picture_input,
                                 Notices& notices) {
  SampleStore store;
  std::optional<std::string> input;
  for (const std::string& file : sample_files(path)) {
    Arrays sample = load_sample(file);
    if (!sample.empty() && sample.front().is_picture) {
      if (!input) input = picture_input();
      sample.front().name = *input;
    }
    store.add(std::move(sample));
  }
  std::vector<Arrays> samples = store.finish();
  if (!std::filesystem::is_directory(path)) return samples;
  std::vector<std::string> skipped = names_in(path);
  std::erase_if(skipped, std::ranges::any_of(samples, is_text_sample) ? is_text_file : is_sample);
  require(!samples.empty(), "{} holds no .npz files or pictures or sounds{}{}", path,
          skipped.empty() ? "" : ", only ", first_few(skipped));
  if (!skipped.empty()) {
    notices.add("files_skipped",
                "skipped in {}, as hidden or neither .npz files nor pictures nor sounds: {}", path,
                first_few(skipped));
  }
  return samples;
}

}  // namespace pippin
