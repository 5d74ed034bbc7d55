#include "cli/app_flags.h"

#include <filesystem>

#include "base/lists.h"
#include "data/pictures.h"
#include "formats/coreml/read/read.h"
#include "runtime/evaluate.h"

namespace pippin::cli {
namespace {

constexpr int64_t kShownLabels = 5;

void add_setting(Flags& flags, const std::string& flag, const std::string& form,
                 AppOptions::Setting& setting, const std::string& help) {
  const auto take = [&setting, flag](const std::string& word) {
    const size_t sign = word.rfind('=');
    const std::string name = sign == std::string::npos ? "" : word.substr(0, sign);
    const std::string value = word.substr(sign + 1);
    require(!value.empty(), "{} {} gives no value", flag, word);
    require(setting.emplace(name, value).first->second == value,
            "{} is given twice; name each image, as in {} NAME={}", flag, flag, value);
  };
  flags.each(flag, "[NAME=]" + form, take, help);
}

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

/// NAME.png, or a name like it that is free.
std::string picture_path(std::string name) {
  std::replace(name.begin(), name.end(), '/', '_');
  std::string path = name + ".png";
  for (int copy = 2; std::filesystem::exists(path); ++copy)
    path = fmt::format("{}-{}.png", name, copy);
  return path;
}

}  // namespace

void add_app_flags(Flags& flags, AppOptions& options) {
  flags.list("--image", "NAME", options.images, "Make this input or output an image");
  add_setting(flags, "--color", "C", options.color,
              "The model's channels: rgb, bgr or gray. Without NAME, of every image input");
  add_setting(flags, "--layout", "L", options.layout,
              "nchw or nhwc, where the shape does not tell");
  add_setting(flags, "--scale", "S", options.scale,
              "Multiplies an input's pixels, or an output's values: 1/255");
  add_setting(flags, "--bias", "B", options.bias,
              "Is then added, one number or one a channel: -1,-1,-1");
  add_setting(flags, "--mean", "M", options.mean,
              "In place of --bias, as the training code has it: 0.485,0.456,0.406");
  add_setting(flags, "--std", "D", options.deviation, "Likewise: 0.229,0.224,0.225");
  flags.text("--labels", "FILE", options.labels, "Make a classifier, with one label a line");
  flags.text("--detector", "BOXES", options.detector,
             "With --labels, make a detector for Vision, from boxes such as 'cxcywh,pixels'");
  flags.text("--predicted-name", "NAME", options.predicted_name,
             "The output for the best label. By default classLabel");
  flags.toggle("--regressor", options.regressor,
               "Mark a .mlmodel as a regressor of its first output");
  flags.toggle("--custom-layers", options.custom_layers,
               "In a .mlmodel, leave unsupported ops to the app");
  flags.pairs("--axes", "NAME=AXES", options.axes,
              "Before ios13, a port's places in [sequence,batch,C,H,W]: 1,2,3,4");
}

Array load_input(const std::string& name, const std::string& path) {
  if (path.ends_with(".npy") || as_text(MappedFile::open(path)->bytes()).starts_with("\x93NUMPY"))
    return {name, load_npy(path)};
  return {name, load_picture(path), /*is_picture=*/true};
}

std::string present_outputs(const ModelFile& model, const Arrays& outputs,
                            const std::string& path) {
  const bool wants_png = path.ends_with(".png");
  if (!path.empty() && !wants_png) save_npz(path, outputs);
  const Signature signature = model.format() == Format::kCoreMl
                                  ? coreml::read_signature(model.path(), folder())
                                  : Signature();
  const auto images = std::ranges::count_if(signature.outputs, &Port::is_image);
  require(!wants_png || images == 1, "a .png holds one image, and the model gives {}", images);
  std::string text;
  for (const Port& port : signature.outputs) {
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
