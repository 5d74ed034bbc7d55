// The files that transformers and timm save with a model.
#include <array>

#include "base/lists.h"
#include "base/words.h"
#include "declarations/readers.h"

namespace pippin::declarations {
namespace {

/// By how the name of a model's class ends. The first that fits counts.
constexpr auto kTaskOfClass = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ForImageClassification", "classify"},
    {"ForImageClassificationWithTeacher", "classify"},
    {"ForSequenceClassification", "classify"},
    {"ForAudioClassification", "classify"},
    {"ForObjectDetection", "detect"},
    {"ForSemanticSegmentation", "segment"},
    {"ForDepthEstimation", "depth"},
    {"WhisperForConditionalGeneration", "transcribe"},
    {"ForCTC", "transcribe"},
    {"ForTokenClassification", "token classification"},
    {"ForQuestionAnswering", "question answering"},
    {"ForMaskedLM", "masked language modelling"},
    {"ForConditionalGeneration", "generate"},
    {"ForCausalLM", "generate"},
    {"LMHeadModel", "generate"},
    {"VisionEncoderDecoderModel", "generate"},
    {"EncoderDecoderModel", ""},
    {"ModelWithProjection", "embed"},
    {"Model", "embed"},
});

constexpr auto kHeadOfType = std::to_array<std::pair<std::string_view, Head>>({
    {"detr", Head::kDetr},
    {"yolos", Head::kDetr},
    {"table-transformer", Head::kDetr},
    {"conditional_detr", Head::kFocalDetr},
    {"deformable_detr", Head::kFocalDetr},
    {"rt_detr", Head::kFocalDetr},
    {"rt_detr_v2", Head::kFocalDetr},
    {"d_fine", Head::kFocalDetr},
});

/// A setting that is null counts as missing.
template <class T>
T setting(const Json& config, const char* key, T fallback) {
  return config.contains(key) && !config[key].is_null() ? config[key].get<T>() : fallback;
}

std::vector<double> numbers_of(const Json& json) {
  return json.is_array() ? json.get<std::vector<double>>() : std::vector{json.get<double>()};
}

void read_special_tokens(const Json& config, Declared& declared) {
  for (const auto& entry : config.items()) {
    if (!entry.key().ends_with("_token_id")) continue;
    for (const Json& token : entry.value()) {
      if (token.is_number_integer() && !contains(declared.special_tokens, token.get<int64_t>()))
        declared.special_tokens.push_back(token);
    }
  }
}

/// As a JSON list. Empty if a class is missing.
std::string labels_of(const Json& by_index) {
  Json labels = Json::array();
  for (size_t i = 0; i < by_index.size(); ++i) {
    if (!by_index.contains(std::to_string(i))) return {};
    labels.push_back(by_index[std::to_string(i)]);
  }
  return labels.empty() ? "" : labels.dump();
}

void read_timm(const Json& settings, Declared& declared) {
  const Ints shape = settings.at("input_size");
  require(shape.size() == 3, "input_size is not three numbers");
  declared.task = "classify";
  declared.normalisation =
      normalisation_of(1.0 / 255, numbers_of(settings.at("mean")), numbers_of(settings.at("std")));
  const bool squashes = setting<std::string>(settings, "crop_mode", "center") == "squash";
  declared.framing = {squashes ? Framing::Fit::kStretch : Framing::Fit::kCrop, sublist(shape, 1),
                      setting(settings, "crop_pct", 1.0)};
}

void read_model_config(const Json& config, Declared& declared) {
  read_special_tokens(config, declared);
  if (config.contains("pretrained_cfg")) read_timm(config["pretrained_cfg"], declared);
  const auto classes = setting<std::vector<std::string>>(config, "architectures", {});
  if (!classes.empty()) declared.architecture = classes.front();
  for (const auto& [ending, task] : kTaskOfClass) {
    if (!declared.architecture.ends_with(ending)) continue;
    declared.task = task;
    break;
  }
  for (const auto& [type, head] : kHeadOfType) {
    if (type != setting<std::string>(config, "model_type", "")) continue;
    declared.head = head;
    declared.score = 0.5;
    declared.iou = 1;  // Each query is an object of its own.
  }
  if (declared.architecture.ends_with("ForCTC"))
    declared.blank = setting<int64_t>(config, "pad_token_id", 0);
  else if (config.contains("id2label"))
    declared.labels = labels_of(config["id2label"]);
  const auto problem = setting<std::string>(config, "problem_type", "");
  declared.is_multi_label = problem == "multi_label_classification";
  if (problem == "regression" && declared.task == "classify") declared.task = problem;
}

/// The height and the width. Empty for a size that bounds only an edge.
Shape both_sides(const Json& size) {
  if (size.is_number_integer()) return {size.get<int64_t>(), size.get<int64_t>()};
  if (!size.contains("height") || !size.contains("width")) return {};
  return {size["height"].get<int64_t>(), size["width"].get<int64_t>()};
}

Framing framing_of(const Json& config) {
  constexpr int64_t kSmallestUncropped = 384;  // From this size on, ConvNeXt's processor stretches.
  const Json size = setting(config, "do_resize", true) ? setting(config, "size", Json()) : Json();
  const int64_t edge =
      size.is_number_integer() ? size.get<int64_t>() : setting<int64_t>(size, "shortest_edge", 0);
  if (edge > 0 && setting(config, "crop_pct", 0.0) > 0) {
    if (edge >= kSmallestUncropped) return {.size = {edge, edge}};
    return {Framing::Fit::kCrop, {edge, edge}, config["crop_pct"].get<double>()};
  }
  const Shape resized = both_sides(size);
  const Shape crop = both_sides(setting(config, "crop_size", Json()));
  if (!setting(config, "do_center_crop", false) || crop.empty())
    return {.size = config.contains("max_size") ? Shape() : resized};
  const auto share_of = [&](int64_t side) {
    return static_cast<double>(std::min(crop[0], crop[1])) / static_cast<double>(side);
  };
  if (edge > 0) return {Framing::Fit::kCrop, crop, share_of(edge)};
  if (resized.empty()) return {Framing::Fit::kCrop, crop};
  return {Framing::Fit::kStretch, crop, share_of(std::min(resized[0], resized[1]))};
}

void read_preprocessor(const Json& config, Declared& declared) {
  declared.input_rate = sample_rate_in(setting(config, "sampling_rate", Json()));
  const bool is_wav2vec =
      setting<std::string>(config, "feature_extractor_type", "") == "Wav2Vec2FeatureExtractor";
  declared.standardizes_sound =
      setting(config, "feature_size", 0) == 1 && setting(config, "do_normalize", is_wav2vec);
  const auto has = [&](const char* key) { return config.contains(key); };
  if (std::ranges::none_of(std::array{"image_mean", "rescale_factor", "do_resize"}, has)) return;
  declared.framing = framing_of(config);
  declared.framing->is_bgr = setting(config, "do_flip_channel_order", false);
  // EfficientNet's processor has further stages, and another's default statistics are unknown.
  const bool normalises = setting(config, "do_normalize", has("image_mean"));
  if (setting(config, "rescale_offset", false) || setting(config, "include_top", false) ||
      (normalises && !has("image_mean")))
    return;
  const double scale =
      setting(config, "do_rescale", true) ? setting(config, "rescale_factor", 1.0 / 255) : 1;
  declared.normalisation = normalises ? normalisation_of(scale, numbers_of(config["image_mean"]),
                                                         numbers_of(config.at("image_std")))
                                      : normalisation_of(scale, {0}, {1});
}

/// What each class of a CTC head spells. Empty for a tokenizer that spells in another way.
std::string alphabet_in(const std::filesystem::path& folder) {
  const Json tokenizer = read_settings(folder / "tokenizer_config.json");
  const std::string usual = "Wav2Vec2CTCTokenizer";
  if (setting<Json>(tokenizer, "tokenizer_class", usual) != usual) return {};
  const Json delimiter = setting<Json>(tokenizer, "word_delimiter_token", "|");
  const bool lowers = setting<Json>(tokenizer, "do_lower_case", false) == true;
  Json by_index = Json::object();
  for (const char* name : {"vocab.json", "added_tokens.json"}) {
    const Json vocabulary = read_settings(folder / name);
    for (const auto& entry : vocabulary.items()) {
      const std::string letters = lowers ? lower_case(entry.key()) : entry.key();
      by_index[entry.value().dump()] = delimiter == entry.key() ? " " : letters;
    }
  }
  return labels_of(by_index);
}

void require_usable(const Framing& framing) {
  constexpr int64_t kLongestSide = 1 << 14;
  const auto is_side = [](int64_t side) { return 0 < side && side <= kLongestSide; };
  require(std::ranges::all_of(framing.size, is_side) && framing.crop_share > 0 &&
              std::isfinite(framing.crop_share),
          "the picture's size or crop is out of range");
}

}  // namespace

void read_hugging_face(const std::filesystem::path& folder, Declared& declared) {
  // onnxruntime-genai's builder writes this in place of config.json.
  if (read_settings(folder / "genai_config.json").is_object()) declared.task = "generate";
  const auto read = [&](const char* name, void (*reader)(const Json&, Declared&)) {
    const Json config = read_settings(folder / name);
    if (!config.is_object()) return;
    in_context((folder / name).string(), [&] {
      try {
        reader(config, declared);
      } catch (const Json::exception& error) {
        fail("a setting is missing or of the wrong type: {}", error.what());
      }
      if (declared.framing) require_usable(*declared.framing);
    });
  };
  read("config.json", read_model_config);
  read("generation_config.json", read_special_tokens);
  read("preprocessor_config.json", read_preprocessor);
  if (declared.blank) declared.labels = alphabet_in(folder);
}

}  // namespace pippin::declarations
