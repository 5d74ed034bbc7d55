#include "tasks/parts.h"

#include "base/lists.h"
#include "decoders/padded_text.h"
#include "meanings/inference.h"
#include "ops/quantize.h"
#include "passes/value_ranges.h"
#include "sources/decoder_config.h"

namespace pippin::tasks {
namespace {

bool knows_scaling(const Brief& brief, const Port& picture) {
  const auto is_given = [&](const char* option) { return brief.gives(option); };
  return picture.info.normalisation || picture.type.dtype() == DType::kUInt8 ||
         brief.model.op_counts.contains("ImageScaler") ||
         std::ranges::any_of(std::array{"scale", "bias", "mean", "std", "pre", "pipeline"},
                             is_given);
}

std::string fit_text(const Framing& framing) {
  const std::string name = enum_name(framing.fit);
  if (framing.fit == Framing::Fit::kLetterbox) return fmt::format("{}:{:g}", name, framing.fill);
  return framing.crop_share == 1 ? name : fmt::format("{}:{:g}", name, framing.crop_share);
}

}  // namespace

const Port* picture_input(const Model& model) {
  const std::vector<Port>& inputs = model.signature.inputs;
  const auto is_picture = [](const Port& port) {
    return port.means(Meaning::kImage) && port.type.is_ranked() && port.type.rank() >= 3;
  };
  if (std::ranges::count_if(inputs, is_picture) != 1) return nullptr;
  return &*std::ranges::find_if(inputs, is_picture);
}

bool has_channels_last(const Port& picture) {
  return !picture.is_image() && picture_has_channels_last(picture.type).value_or(false);
}

Ints picture_sides(const Model& model) {
  const Port* picture = picture_input(model);
  if (picture == nullptr) return {};
  const int64_t end = picture->type.rank() - (has_channels_last(*picture) ? 1 : 0);
  const Dims sides = sublist(picture->type.shape(), end - 2, end);
  return is_static(sides) ? to_ints(sides) : Ints();
}

void plan_any_picture(const Brief& brief, Plan& plan) {
  const Port* picture = picture_input(brief.model);
  if (picture == nullptr || picture->is_image()) return;
  plan.set({"image", picture->name});
  if (picture->info.framing && !brief.gives("pre") && !brief.gives("pipeline"))
    plan.set({"fit", fit_text(*picture->info.framing)});
  if (picture_sides(brief.model).empty() && !brief.gives("shape") && !brief.gives("dim")) {
    const char* shape = has_channels_last(*picture) ? "1x480x640x3" : "1x3x480x640";
    plan.ask("the picture's size", {"shape", shape, picture->name});
  }
  if (!knows_scaling(brief, *picture)) {
    plan.questions.push_back(fmt::format("how pixels are scaled, as in {}, or {} with {}",
                                         Option{"scale", "1/255"}, Option{"mean"}, Option{"std"}));
  }
}

void plan_picture(const Brief& brief, Plan& plan) {
  if (picture_input(brief.model) == nullptr)
    plan.ask("which one input is the picture", {"role", "image", "NAME"});
  plan_any_picture(brief, plan);
}

void plan_any_sound(const Brief& brief, Plan& plan) {
  if (brief.declared.standardizes_sound && !brief.gives("pipeline"))
    plan.set({"pre", "standardize"});
}

void plan_labels(const Brief& brief, Plan& plan) {
  plan.labels = brief.labels;
  if (!brief.labels) plan.ask("the names of the classes", {"labels", "labels.txt"});
}

Tensor labels_from(const std::vector<std::string>& names) {
  return Tensor::from_strings({std::ssize(names)}, names);
}

void plan_tokenizer(const Brief& brief, Plan& plan) {
  require(!file_beside(brief.source, "tokenizer.json").empty(),
          "there is no tokenizer.json beside the model; for a model on token ids, give {} alone",
          Option{"state", "512"});
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                           "chat_template.jinja", "generation_config.json"}) {
    const std::string path = file_beside(brief.source, name);
    if (!path.empty()) plan.files[fmt::format("{}/{}", kTokenizerFolder, name)] = path;
  }
}

void plan_any_tokenizer(const Brief& brief, Plan& plan) {
  if (brief.holds_files && text_input(brief.model.signature.inputs) != nullptr &&
      !file_beside(brief.source, "tokenizer.json").empty())
    plan_tokenizer(brief, plan);
}

const Port* plan_output(const Brief& brief, Plan& plan, std::string_view what,
                        bool (*suits)(const Type& type)) {
  std::vector<const Port*> suited;
  for (const Port& port : brief.model.signature.outputs) {
    if (!port.is_state() && port.type.is_ranked() && suits(port.type)) suited.push_back(&port);
  }
  refuse_unless(!suited.empty(), "no output has the shape of {}; there are {}", what,
                listed_outputs(brief.model));
  if (suited.size() > 1) {
    plan.ask(fmt::format("which output holds {}", what), {"output", suited.front()->name});
    return nullptr;
  }
  const auto is_result = [](const Port& port) { return !port.is_state(); };
  if (std::ranges::count_if(brief.model.signature.outputs, is_result) > 1)
    plan.set({"output", suited.front()->name});
  return suited.front();
}

bool holds_probabilities(const Model& model, const Port& output) {
  Value result = model.graph.results[&output - model.signature.outputs.data()];
  while (result.produced_by<Quantize>() != nullptr || result.produced_by<Dequantize>() != nullptr)
    result = result.operand(0);
  const ValueRanges ranges(model.graph, Intervals(model.signature.inputs.size()));
  return Interval{0, 1}.holds(ranges.of(result));
}

std::string quoted(const std::string& name) {
  const bool is_bare = name.find_first_of(",()[]=\"' \t") == std::string::npos;
  return is_bare ? name : fmt::format("\"{}\"", name);
}

std::string listed_outputs(const Model& model) {
  std::vector<std::string> outputs;
  for (const Port& port : model.signature.outputs)
    outputs.push_back(fmt::format("'{}' ({})", port.name, port.type));
  return join(outputs);
}

}  // namespace pippin::tasks
