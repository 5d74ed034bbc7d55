#include "edits/image_form.h"

#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "edits/probe.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace pippin {
namespace {

using Numbers = std::vector<double>;
using Role = Port::Role;

constexpr double kWhite = 255;

std::string metadata_entry(const Model& model, const std::string& key) {
  const auto found = model.metadata.custom.find(key);
  return found != model.metadata.custom.end() ? found->second : "";
}

bool is_channel_count(const Dim& size) { return size == 1 || size == 3; }

Value affine(Value x, const Numbers& scale, const Numbers& bias) {
  const auto per_channel = [&](const Numbers& numbers) {
    if (all_equal(numbers, numbers[0])) return x.builder().scalar(numbers[0], x.dtype());
    return along(cast(x.builder().constant(Tensor::vector(numbers)), x.dtype()), 1, 4);
  };
  if (!all_equal(scale, 1)) x = x * per_channel(scale);
  return all_equal(bias, 0) ? x : x + per_channel(bias);
}

std::string shown(const Numbers& numbers) {
  std::vector<std::string> words;
  for (const double number : numbers) words.push_back(fmt::format("{:.6g}", number + 0.0));
  return all_equal(words, words[0]) ? words[0] : fmt::format("{}", words);
}

bool is_set(const Numbers& setting) { return !setting.empty(); }

template <class T>
bool is_set(const std::optional<T>& setting) {
  return setting.has_value();
}

class ImageFormReader {
 public:
  ImageFormReader(const Model& model, const Port& port, int64_t index, const AppOptions& options)
      : model_(model), port_(port), index_(index), options_(options) {}

  ImageForm choose() {
    require(port_.type.is_ranked() && is_number(port_.type.dtype()) && 2 <= port_.type.rank() &&
                port_.type.rank() <= 4,
            "{} is not the type of an image", port_.type);
    ImageForm form{{port_.type.rank(), has_channels_last()}, Role::kArray};
    const Dims shape = form.image_shape(port_.type.shape());
    require(shape[0] == 1, "an image has a batch size of 1, but it is {}; set that with {}",
            port_.type, Option{"shape"});
    require(is_channel_count(shape[1]), "an image has 1 or 3 channels, but {} has {}", port_.type,
            shape[1]);
    channels_ = shape[1].value();
    form.role = role();
    form.framing = framing();
    choose_scaling(form.normalisation);
    return form;
  }

 private:
  bool is_input() const { return index_ >= 0; }

  /// The port's own setting, or else that for every input.
  template <class T>
  T given(T ImageSettings::*setting) const {
    for (const std::string& name : {port_.name, is_input() ? "" : port_.name}) {
      const auto found = options_.image_settings.find(name);
      if (found != options_.image_settings.end() && is_set(found->second.*setting))
        return found->second.*setting;
    }
    return {};
  }

  Numbers per_channel(const std::string& origin, const Numbers& numbers) const {
    require(numbers.size() <= 1 || std::ssize(numbers) == channels_,
            "{} gives {} numbers for {} channels", origin, numbers.size(), channels_);
    return numbers.size() == 1 ? Numbers(channels_, numbers[0]) : numbers;
  }

  bool has_channels_last() const {
    const std::optional<bool> chosen = given(&ImageSettings::channels_last);
    if (chosen || port_.type.rank() == 2) return chosen.value_or(false);
    const bool may_be_first = is_channel_count(port_.type.shape().end()[-3]);
    const bool may_be_last = is_channel_count(port_.type.shape().back());
    require(may_be_first || may_be_last, "an image has 1 or 3 channels, but it is {}", port_.type);
    require(!may_be_first || !may_be_last,
            "the channels of {} may come first or last; say which with {}", port_.type,
            Option{"layout"});
    return may_be_last;
  }

  Role role() const {
    if (const std::optional<Role> color = given(&ImageSettings::color)) {
      require((color == Role::kGrayImage) == (channels_ == 1), "that {} does not suit {} channels",
              Option{"color"}, channels_);
      return *color;
    }
    if (channels_ == 1) return Role::kGrayImage;
    const bool is_bgr = metadata_entry(model_, "Image.BitmapPixelFormat").starts_with("Bgr") ||
                        (port_.info.framing && port_.info.framing->is_bgr);
    return is_bgr ? Role::kBgrImage : Role::kRgbImage;
  }

  std::optional<Framing> framing() const {
    std::optional<Framing> chosen = given(&ImageSettings::framing);
    require(is_input() || !chosen, "{} is for an input", Option{"fit"});
    if (!chosen) return is_input() ? port_.info.framing : std::nullopt;
    if (port_.info.framing) chosen->size = port_.info.framing->size;
    return chosen;
  }

  /// TFLite's metadata speaks of real values, which a quantised input does not take.
  Numbers from_tflite(const std::string& key) const {
    if (!is_input() || !is_float(port_.type.dtype())) return {};
    const std::string own = metadata_entry(model_, fmt::format("{}.{}", key, index_));
    const std::string text = own.empty() && index_ == 0 ? metadata_entry(model_, key) : own;
    return text.empty() ? Numbers()
                        : per_channel(key, in_context(key, [&] { return parse_numbers(text); }));
  }

  void choose_scaling(Normalisation& form) const {
    form.scale = per_channel(to_string(Option{"scale"}), given(&ImageSettings::scale));
    form.bias = per_channel(to_string(Option{"bias"}), given(&ImageSettings::bias));
    Numbers mean = per_channel(to_string(Option{"mean"}), given(&ImageSettings::mean));
    Numbers deviation = per_channel(to_string(Option{"std"}), given(&ImageSettings::deviation));
    require(form.bias.empty() || (mean.empty() && deviation.empty()),
            "{} cannot be combined with {} or {}", Option{"bias"}, Option{"mean"}, Option{"std"});
    const auto largest = [](const Numbers& list) {
      return list.empty() ? 0 : *std::max_element(list.begin(), list.end());
    };
    // Statistics this small are those of pixels from 0 to 1.
    const bool is_of_fractions = largest(mean) <= 1 && largest(deviation) <= 1 &&
                                 (largest(mean) > 0 || !all_equal(deviation, 1));
    if (form.scale.empty() && form.bias.empty() && mean.empty() && deviation.empty()) {
      if (!is_input() && is_float(port_.type.dtype()) &&
          stays_within_one(model_, &port_ - model_.signature.outputs.data()))
        form.scale.assign(channels_, kWhite);
      const std::optional<Normalisation>& declared = port_.info.normalisation;
      if (is_input() && declared && std::ssize(declared->scale) == channels_) {
        form = *declared;
        return;
      }
      mean = from_tflite("tflite.mean");
      deviation = from_tflite("tflite.std");
      require(!is_input() || highest_value(port_.type.dtype()) >= kWhite,
              "{} cannot hold pixels; give {}, such as -128", port_.type.dtype(), Option{"bias"});
    }
    form.scale.resize(channels_, !is_of_fractions ? 1 : is_input() ? 1 / kWhite : kWhite);
    form.bias.resize(channels_, 0);
    mean.resize(channels_, 0);
    deviation.resize(channels_, 1);
    require(!contains(deviation, 0), "{} cannot be 0", Option{"std"});
    for (int64_t i = 0; i < channels_; ++i) {
      form.bias[i] += is_input() ? -mean[i] / deviation[i] : mean[i] * form.scale[i];
      form.scale[i] *= is_input() ? 1 / deviation[i] : deviation[i];
    }
  }

  const Model& model_;
  const Port& port_;
  int64_t index_;
  const AppOptions& options_;
  int64_t channels_ = 0;
};

}  // namespace

Dims ImageForm::tensor_shape(const Dims& image) const {
  return sublist(channels_last && rank > 2 ? pick(image, {0, 2, 3, 1}) : image, 4 - rank);
}

Dims ImageForm::image_shape(const Dims& tensor) const {
  const Dims full = chain(Dims(4 - rank, 1), tensor);
  return channels_last && rank > 2 ? pick(full, {0, 3, 1, 2}) : full;
}

Value ImageForm::to_tensor(Value pixels, DType dtype) const {
  const auto& [scale, bias] = normalisation;
  Value x = affine(cast(pixels, DType::kFloat32), scale, bias);
  const bool is_whole = all_equal(scale, 1) && all_equal(bias, 0);
  if (!is_float(dtype) && !is_whole) x = clip(round(x), lowest_value(dtype), highest_value(dtype));
  if (channels_last && rank > 2) x = move_axis(x, 1, 3);
  return cast(squeeze(x, iota(0, 4 - rank)), dtype);
}

Value ImageForm::to_pixels(Value tensor) const {
  Value x = with_rank(cast(tensor, DType::kFloat32), 4);
  if (channels_last && rank > 2) x = move_axis(x, 3, 1);
  return cast(clip(round(affine(x, normalisation.scale, normalisation.bias)), 0, kWhite),
              DType::kUInt8);
}

ImageForm choose_image_form(Model& model, const Port& port, int64_t index,
                            const AppOptions& options) {
  const std::string label = fmt::format("{} '{}'", index < 0 ? "output" : "input", port.name);
  const ImageForm form =
      in_context(label, [&] { return ImageFormReader(model, port, index, options).choose(); });
  const std::string_view formula =
      index < 0 ? "each pixel (0 to 255) is the value" : "the model gets each pixel (0 to 255)";
  const std::string_view then = index >= 0 && model.op_counts.contains("ImageScaler")
                                    ? ", and then applies its own ImageScaler"
                                    : "";
  model.notices.add("image_scaling", "{}: {} times {} plus {}{}", label, formula,
                    shown(form.normalisation.scale), shown(form.normalisation.bias), then);
  return form;
}

bool describes_its_pixels(const Model& model) {
  const auto is_declared = [](const Port& port) { return port.info.normalisation.has_value(); };
  return std::ranges::any_of(model.signature.inputs, is_declared) ||
         model.op_counts.contains("ImageScaler") || model.metadata.custom.contains("tflite.mean");
}

}  // namespace pippin
