#include "cli/outputs.h"

#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/formats.h"
#include "base/lists.h"
#include "base/words.h"
#include "data/pictures.h"
#include "data/sounds.h"
#include "ops/shape.h"
#include "report/summary.h"
#include "results/drawing.h"
#include "runtime/evaluate.h"

namespace pippin::cli {
namespace {

using Json = nlohmann::ordered_json;

/// NAME.png, or a name like it that is free.
std::string picture_path(std::string name) {
  std::replace(name.begin(), name.end(), '/', '_');
  std::string path = name + ".png";
  for (int copy = 2; std::filesystem::exists(std::filesystem::symlink_status(path)); ++copy)
    path = fmt::format("{}-{}.png", name, copy);
  return path;
}

/// Not the ".7B" of "Net-1.7B", and of a folder only that of a format.
bool has_extension(const std::filesystem::path& source) {
  const std::string extension = extension_of(source);
  if (std::filesystem::is_directory(source))
    return std::ranges::count(output_formats(), extension, &OutputFormat::extension) > 0;
  return extension.size() > 1 && std::isalpha(static_cast<unsigned char>(extension[1])) != 0;
}

}  // namespace

std::string default_output(const std::string& source) {
  std::filesystem::path path = std::filesystem::absolute(source).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return (has_extension(path) ? path.stem() : path.filename()).string() + ".mlpackage";
}

void require_output_format(const std::string& path, size_t sample_count) {
  const std::vector<std::string> others{
      ".bmp",       ".csv", ".gif",  ".heic",   ".jpeg", ".jpg",  ".json", ".mlmodel",
      ".mlpackage", ".npy", ".onnx", ".tflite", ".tif",  ".tiff", ".txt",  ".webp"};
  const bool is_wav = extension_of(path) == ".wav";
  require(!contains(others, extension_of(path)) && (is_wav || !is_sound_file(path)),
          "cannot write {}: outputs go to an .npz file, an image to a .png, or sound to a .wav",
          path);
  require(!is_wav || sample_count <= 1, "a .wav holds one sound, and there are {} samples",
          sample_count);
  require(extension_of(path) != ".png" || sample_count <= 1,
          "a .png holds one image, and there are {} samples; without -o each gets a file",
          sample_count);
}

void RunResults::add(std::string file, results::SampleResult run) {
  results_.push_back({std::move(file), std::move(run)});
}

Arrays RunResults::stacked(Notices& notices) const {
  std::vector<std::string> names;
  std::map<std::string, std::map<size_t, Tensor>> by_name;  // Then by the index of the sample.
  for (size_t index = 0; index < results_.size(); ++index) {
    for (const Array& array : results_[index].run.outputs) {
      if (!by_name.contains(array.name)) names.push_back(array.name);
      by_name[array.name][index] = array.tensor;
    }
  }
  Arrays arrays;
  for (const std::string& name : names) {
    const std::map<size_t, Tensor>& tensors = by_name[name];
    const Tensor& first = tensors.begin()->second;
    Tensors rows;
    for (const auto& [index, tensor] : tensors) {
      if (tensor.dtype() == first.dtype() && tensor.shape() == first.shape())
        rows.push_back(tensor.reshaped(chain({1}, tensor.shape())));
    }
    if (rows.size() == results_.size()) {
      arrays.push_back({name, evaluate(Concat{0}, rows).front()});
      continue;
    }
    notices.add(
        "outputs_not_stacked",
        "the shape of '{0}' differs between samples, so each is saved by its index, as '{0}/{1}'",
        name, tensors.begin()->first);
    for (const auto& [index, tensor] : tensors)
      arrays.push_back({fmt::format("{}/{}", name, index), tensor});
  }
  return arrays;
}

void RunResults::save_pictures(Result& result, const std::string& path) const {
  std::vector<Port> images = interface_.signature.outputs;
  std::erase_if(images, [&](const Port& port) {
    return !port.is_image() || find_array(result.run.outputs, port.name) == nullptr;
  });
  if (!path.empty() && images.empty() && results::can_be_drawn(result.run.findings))
    return results::save_drawing(path, result.run.picture, result.run.findings);
  require(path.empty() || images.size() == 1, "a .png holds one image, and the model gives {}",
          images.size());
  const std::string prefix =
      of_folder_ ? std::filesystem::path(result.file).stem().string() + "-" : "";
  for (const Port& port : images) {
    const std::string picture = path.empty() ? picture_path(prefix + port.name) : path;
    save_png(picture, *find_array(result.run.outputs, port.name), port);
    result.pictures.emplace_back(port.name, picture);
  }
}

void RunResults::save(const std::string& path, Notices& notices) {
  if (extension_of(path) == ".wav")
    return results::save_sound(path, results_.front().run, interface_);
  if (!path.empty() && extension_of(path) != ".png")
    return save_npz(path, of_folder_ ? stacked(notices) : results_.front().run.outputs);
  for (Result& result : results_) save_pictures(result, path);
}

std::string to_text(const RunResults& results) {
  std::string text;
  for (const auto& [file, run, pictures] : results.results_) {
    if (results.of_folder_) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", file);
    const std::string found = results::to_text(run.findings);
    if (found.empty() || results.interface_.manifest.task.empty())
      text += pippin::to_text(run.outputs);
    text += found;
    for (const auto& [name, picture] : pictures)
      text += fmt::format("Saved '{}' as {}\n", name, picture);
  }
  return text;
}

std::string to_json(const RunResults& results) {
  Json list = Json::array();
  for (const auto& [file, run, pictures] : results.results_) {
    Json entry{{"file", file.empty() ? Json() : Json(file)}};
    entry.update(Json::parse(pippin::to_json(run.outputs)));
    entry.update(Json::parse(results::to_json(run.findings)));
    for (const auto& [name, picture] : pictures) entry["pictures"][name] = picture;
    list.push_back(std::move(entry));
  }
  const Json whole{{"outputs", list.back()["outputs"]}, {"results", list}};
  return whole.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace pippin::cli
