#include "cli/outputs.h"

#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/formats.h"
#include "base/lists.h"
#include "base/words.h"
#include "data/pictures.h"
#include "ops/shape.h"
#include "report/summary.h"
#include "runtime/evaluate.h"

namespace pippin::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kShownLabels = 5;

struct ScoredLabel {
  Json label;  ///< A string or an integer.
  double score;
};

/// The best first. Empty unless the outputs hold one score for each of the signature's labels.
std::vector<ScoredLabel> best_labels(const Signature& signature, const Arrays& outputs) {
  const Tensor& labels = signature.labels;
  const auto port = std::ranges::find(signature.outputs, Port::Role::kScores, &Port::role);
  const Tensor* scores =
      port != signature.outputs.end() ? find_array(outputs, port->name) : nullptr;
  if (scores == nullptr || !labels || scores->size() != labels.size()) return {};

  const std::vector<double> values = scores->to_doubles();
  const auto rank_of = [&](int64_t i) { return std::isnan(values[i]) ? -HUGE_VAL : values[i]; };
  Ints order = iota(0, scores->size());
  std::ranges::stable_sort(order, std::greater(), rank_of);
  const Json names =
      labels.dtype() == DType::kString ? Json(labels.to_strings()) : Json(labels.to_ints());
  std::vector<ScoredLabel> best;
  for (const int64_t i : sublist(order, 0, std::min(kShownLabels, scores->size())))
    best.push_back({names[i], values[i]});
  return best;
}

Signature signature_with_roles(const ModelFile& model, const std::string& function) {
  const auto read_interface = model.format().read_interface;
  if (read_interface == nullptr) return {};
  const std::vector<Function> variants =
      function.empty() ? std::vector<Function>() : model.outline().variants_of(function);
  const std::string name = variants.empty() ? "" : variants.front().name;
  const Signature ports = read_interface(model, name).signature;
  const bool lacks_labels =
      !ports.labels && std::ranges::count(ports.outputs, Port::Role::kScores, &Port::role) > 0;
  return lacks_labels ? model.read({.entry = name}).signature : ports;
}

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
      ".bmp", ".csv",  ".gif",    ".heic", ".jpeg", ".jpg", ".json", ".mlmodel", ".mlpackage",
      ".npy", ".onnx", ".tflite", ".tif",  ".tiff", ".txt", ".wav",  ".webp"};
  require(!contains(others, extension_of(path)),
          "cannot write {}: outputs go to an .npz file, or an image to a .png", path);
  require(extension_of(path) != ".png" || sample_count <= 1,
          "a .png holds one image, and there are {} samples; without -o each gets a file",
          sample_count);
}

RunResults::RunResults(const ModelFile& model, const std::string& function, bool of_folder)
    : signature_(signature_with_roles(model, function)), of_folder_(of_folder) {}

void RunResults::add(std::string file, Arrays outputs) {
  results_.push_back({std::move(file), std::move(outputs)});
}

Arrays RunResults::stacked(Notices& notices) const {
  std::vector<std::string> names;
  std::map<std::string, std::map<size_t, Tensor>> by_name;  // Then by the index of the sample.
  for (size_t index = 0; index < results_.size(); ++index) {
    for (const Array& array : results_[index].outputs) {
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
  std::vector<Port> images = signature_.outputs;
  std::erase_if(images, [&](const Port& port) {
    return !port.is_image() || find_array(result.outputs, port.name) == nullptr;
  });
  require(path.empty() || images.size() == 1, "a .png holds one image, and the model gives {}",
          images.size());
  const std::string prefix =
      of_folder_ ? std::filesystem::path(result.file).stem().string() + "-" : "";
  for (const Port& port : images) {
    const std::string picture = path.empty() ? picture_path(prefix + port.name) : path;
    save_png(picture, *find_array(result.outputs, port.name), port);
    result.pictures.emplace_back(port.name, picture);
  }
}

void RunResults::save(const std::string& path, Notices& notices) {
  if (!path.empty() && extension_of(path) != ".png")
    return save_npz(path, of_folder_ ? stacked(notices) : results_.front().outputs);
  for (Result& result : results_) save_pictures(result, path);
}

std::string to_text(const RunResults& results) {
  std::string text;
  for (const auto& [file, outputs, pictures] : results.results_) {
    if (results.of_folder_) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", file);
    text += pippin::to_text(outputs);
    const std::vector<ScoredLabel> best = best_labels(results.signature_, outputs);
    if (!best.empty()) text += "Best labels\n";
    for (const auto& [label, score] : best) {
      text += fmt::format("  {:>10.4g}  {}\n", score,
                          label.is_string() ? label.get<std::string>() : label.dump());
    }
    for (const auto& [name, picture] : pictures)
      text += fmt::format("Saved '{}' as {}\n", name, picture);
  }
  return text;
}

std::string to_json(const RunResults& results) {
  Json list = Json::array();
  for (const auto& [file, outputs, pictures] : results.results_) {
    Json entry{{"file", file.empty() ? Json() : Json(file)}};
    entry.update(Json::parse(pippin::to_json(outputs)));
    for (const auto& [label, score] : best_labels(results.signature_, outputs))
      entry["labels"].push_back({{"label", label}, {"score", score}});
    for (const auto& [name, picture] : pictures) entry["pictures"][name] = picture;
    list.push_back(std::move(entry));
  }
  const Json whole{{"outputs", list.back()["outputs"]}, {"results", list}};
  return whole.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

}  // namespace pippin::cli
