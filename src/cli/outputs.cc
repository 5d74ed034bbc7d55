#include "cli/outputs.h"

#include <filesystem>

#include "base/lists.h"
#include "base/words.h"
#include "data/pictures.h"

namespace pippin::cli {
namespace {

constexpr int64_t kShownLabels = 5;

std::string best_labels(const Tensor& scores, const Tensor& labels) {
  const std::vector<double> values = scores.to_doubles();
  Ints order = iota(0, scores.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return values[a] > values[b]; });
  const bool are_names = labels.dtype() == DType::kString;
  const std::vector<std::string> names =
      are_names ? labels.to_strings() : std::vector<std::string>();
  std::string text = "Best labels\n";
  for (const int64_t i : sublist(order, 0, std::min(kShownLabels, scores.size()))) {
    text += fmt::format("  {:>10.4g}  {}\n", values[i],
                        are_names ? names[i] : std::to_string(labels.to_ints()[i]));
  }
  return text;
}

/// Empty for a format that has no images or labels.
Signature signature_with_roles(const ModelFile& model) {
  const auto read_interface = model.format().read_interface;
  if (read_interface == nullptr) return {};
  const Signature ports = read_interface(model, "").signature;
  const bool lacks_labels =
      !ports.labels && std::ranges::count(ports.outputs, Port::Role::kScores, &Port::role) > 0;
  return lacks_labels ? model.read({}).signature : ports;
}

/// NAME.png, or a name like it that is free.
std::string picture_path(std::string name) {
  std::replace(name.begin(), name.end(), '/', '_');
  std::string path = name + ".png";
  for (int copy = 2; std::filesystem::exists(path); ++copy)
    path = fmt::format("{}-{}.png", name, copy);
  return path;
}

}  // namespace

void require_output_format(const std::string& path) {
  const std::vector<std::string> others{
      ".bmp", ".csv",  ".gif",    ".heic", ".jpeg", ".jpg", ".json", ".mlmodel", ".mlpackage",
      ".npy", ".onnx", ".tflite", ".tif",  ".tiff", ".txt", ".wav",  ".webp"};
  require(!contains(others, extension_of(path)),
          "cannot write {}: outputs go to an .npz file, or an image to a .png", path);
}

std::string present_outputs(const ModelFile& model, const Arrays& outputs,
                            const std::string& path) {
  const bool wants_png = extension_of(path) == ".png";
  if (!path.empty() && !wants_png) save_npz(path, outputs);
  const Signature signature = signature_with_roles(model);
  const auto images = std::ranges::count_if(signature.outputs, &Port::is_image);
  require(!wants_png || images == 1, "a .png holds one image, and the model gives {}", images);
  std::string text;
  for (const Port& port : signature.outputs) {
    if (port.role != Port::Role::kScores && !port.is_image()) continue;
    const Tensor* result = find_array(outputs, port.name);
    if (result == nullptr) continue;
    if (port.role == Port::Role::kScores && signature.labels &&
        result->size() == signature.labels.size()) {
      text += best_labels(*result, signature.labels);
    }
    if (port.is_image() && (path.empty() || wants_png)) {
      const std::string picture = wants_png ? path : picture_path(port.name);
      save_png(picture, *result, port);
      text += fmt::format("Saved '{}' as {}\n", port.name, picture);
    }
  }
  return text;
}

}  // namespace pippin::cli
