// One row an option. docs/options.md is generated from these.
#include <set>

#include "api/options.h"
#include "base/limits.h"
#include "base/lists.h"
#include "base/words.h"
#include "data/labels.h"
#include "data/pictures.h"
#include "data/sample_files.h"
#include "data/sounds.h"
#include "engines/engine.h"
#include "steps/arguments.h"
#include "tasks/task.h"

namespace pippin {
namespace {

using Rows = std::vector<OptionRow>;
using Role = Port::Role;

constexpr auto kNotice = OptionRow::Misfit::kNotice;
/// An inspection takes all that decides what a conversion writes.
constexpr unsigned kShaping = kConvert | kInspect;
constexpr unsigned kAll = kConvert | kInspect | kVerify | kRun;

const std::string& file_of(Request& request, const Given& given) {
  return request.files_read.emplace_back(given.text());
}

bool is_fixed(const SizeRange& size) { return size.lowest == size.highest; }

void set_dim(Request& request, const Given& given) {
  std::vector<SizeRange> sizes;
  for (const ShapeRange& shape : given.shapes()) {
    require(shape.size() == 1, "expected a size, a range or a list of sizes");
    if (!contains(sizes, shape[0])) sizes.push_back(shape[0]);
  }
  require(sizes.size() == 1 || std::ranges::all_of(sizes, is_fixed), "a list takes fixed sizes");
  request.selection.dims[given.key] = sizes;
}

void set_default_shape(Request& request, const Given& given) {
  const std::vector<ShapeRange> shapes = given.shapes();
  require(shapes.size() == 1 && std::ranges::all_of(shapes[0], is_fixed),
          "expected one fixed shape");
  Shape& shape = request.selection.default_shapes[given.key] = {};
  for (const SizeRange& size : shapes[0]) shape.push_back(size.lowest);
}

void set_binding(Request& request, const Given& given) {
  constexpr int64_t kLongestList = 16;
  Binding& binding = request.selection.bindings[given.key];
  if (!given.is_text()) {
    const Tensor& values = given.tensor();
    binding = {values, values.rank() <= 1 && 0 < values.size() && values.size() <= kLongestList &&
                           values.dtype() != DType::kString};
  } else if (extension_of(given.text()) == ".npy") {
    binding = {load_npy(file_of(request, given)), /*is_list=*/false};
  } else {
    binding = Binding::of_list(given.text());
  }
}

void add_cut(Request& request, const Given& given) {
  const auto formats = output_formats();
  require(std::ranges::count(formats, extension_of(given.text()), &OutputFormat::extension) == 0,
          "this names a value inside the model; on the command line, -o names the file to write");
  request.selection.outputs.push_back(given.text());
}

Rows selection_options() {
  return {
      {"shape", "NAME=SHAPE", kShaping,
       "An input's shape: fixed (1x3x224x224), a list (1x64,1x128), or with ranges (1x1..256)",
       [](Request& r, const Given& g) { r.selection.shapes[g.key] = g.shapes(); }},
      {"dim", "NAME=SIZE", kShaping,
       "A named dimension, in every input: 8, a list 32,64,128 or a range 1..256", set_dim},
      {"default-shape", "NAME=SHAPE", kShaping, "The shape at which a flexible input is loaded",
       set_default_shape},
      {"bind", "NAME=VALUE", kShaping | kVerify,
       "Make an input a constant: numbers, or an .npy file", set_binding},
      {"output", "NAME", kShaping | kRun, "Cut the graph: give this value in place of the outputs",
       add_cut},
      {"signature", "NAME", kAll, "Which of the model's signatures or functions to take",
       [](Request& r, const Given& g) { r.selection.entry = g.text(); }},
      {"all-signatures", "", kShaping, "Take them all, as functions of one output",
       [](Request& r, const Given&) { r.edits.all_signatures = true; }, kFunctions},
      {"function", "NAME=FILE", kAll, "A further source, as a function of the same output",
       [](Request& r, const Given& g) {
         kFunctionLimit.enforce(std::ssize(r.edits.parts) + 2);
         r.edits.parts.emplace_back(g.key, ModelFile(file_of(r, g)));
       },
       kFunctions},
  };
}

void set_precision(Request& request, const Given& given) {
  request.target.numerics.precision = given.one_of<Precision>(
      {{"auto", Precision::kAuto}, {"fp16", Precision::kFp16}, {"fp32", Precision::kFp32}});
}

void set_weights(Request& request, const Given& given) {
  Compression& how = request.target.numerics.weights;
  if (!given.key.empty()) {
    how.exceptions.emplace_back(given.key, weight_form_named(given.text()));
  } else if (lower_case(given.text()) == "auto") {
    how.chooses_forms = true;
  } else {
    how.form = weight_form_named(given.text());
  }
}

void set_max_size(Request& request, const Given& given) {
  request.target.numerics.weights.max_bytes = given.bytes();
  request.target.numerics.weights.chooses_forms = true;
}

void set_max_part(Request& request, const Given& given) {
  const bool is_none = given.is_text() && given.text() == "none";
  request.target.max_part = is_none ? std::nullopt : std::optional(given.bytes());
}

void set_activations(Request& request, const Given& given) {
  request.target.numerics.weights.quantises_activations = given.one_of<bool>({{"int8", true}});
}

void set_state(Request& request, const Given& given) {
  kCapacityLimit.enforce(given.count());
  request.edits.state = given.count();
}

/// The longest is the default function.
void set_chunks(Request& request, const Given& given) {
  const Ints lengths = given.counts();
  const std::set<int64_t> distinct(lengths.begin(), lengths.end());
  kChunkLimit.enforce(std::ssize(distinct));
  kCapacityLimit.enforce(*distinct.rbegin());
  request.edits.chunks = {distinct.rbegin(), distinct.rend()};
}

void set_task(Request& request, const Given& given) {
  const std::string name = lower_case(given.text());
  if (name == "none") return;
  request.edits.task = name == "auto" ? name : std::string(tasks::task_named(name).name);
}

Rows output_options() {
  return {
      {"task", "KIND", kShaping,
       "Build the interface that an app wants, from what the source declares: auto, classify, "
       "detect, segment, pose, depth, embed, generate or transcribe; or none",
       set_task, kEdits},
      {"target", "T", kShaping,
       "ios11.2, ios12 ... ios18, ios26, ios27 or a macOS name. By default the oldest that suits, "
       "from "
       "ios16 for a package and from ios13 for a .mlmodel",
       [](Request& r, const Given& g) { r.target.system = g.text(); }, kSystems},
      {"precision", "P", kShaping,
       "auto (the default): fp16 but where a run shows harm; fp16: without a run; or fp32",
       set_precision, kPrecision, kNotice},
      {"weights", "[LAYERS=]FORM", kShaping,
       "Compress the weights: int8, int4, palette1, 2, 3, 4, 6 or 8, with modifiers; none; or "
       "auto, the "
       "smallest that "
       "reaches the SNR. LAYERS is a kind of op, or a pattern for names",
       set_weights, kWeights},
      {"max-size", "SIZE", kShaping, "The best model that is at most this large: 77MB",
       set_max_size, kCalibration},
      {"max-part", "SIZE", kShaping,
       "Split a larger model into parts. By default 1GB, or none for a macOS target", set_max_part,
       kState},
      {"activations", "int8", kShaping, "Quantise the activations too. It needs samples",
       set_activations, kCalibration},
      {"state", "POSITIONS", kShaping, "Keep a key-value cache as state of this capacity",
       set_state, kState},
      {"chunk", "LENGTHS", kShaping,
       "With state, the numbers of positions that each get a function. By default 1,64", set_chunks,
       kState},
      {"last-logits", "", kShaping,
       "With state, add a function for prompts that computes only their last logits",
       [](Request& r, const Given&) { r.edits.last_logits = true; }, kState},
      {"carry", "INPUT=OUTPUT", kShaping | kRun,
       "Keep an input as state, with this output as its next value",
       [](Request& r, const Given& g) { r.edits.carried[g.key] = g.text(); }, kState},
      {"cpu-only", "", kShaping,
       "Keep 64-bit numbers and empty outputs in an .aimodel, which the app then runs on the CPU",
       [](Request& r, const Given&) { r.target.core_ai.cpu_only = true; }, kCpuOnly},
      {"opset", "N", kShaping, "The opset of an ONNX output",
       [](Request& r, const Given& g) { r.target.onnx.opset = g.count(); }, kOnnxNodes},
      {"reexport", "", kShaping, "Send ONNX through the passes even where the output is ONNX",
       [](Request& r, const Given&) { r.target.onnx.reexport = true; }, kOnnxNodes, kNotice},
  };
}

void set_pipeline(Request& request, const Given& given) {
  require(request.edits.pipeline.empty(), "the steps have been given already");
  const FileRef json = given.is_text() ? MappedFile::open(file_of(request, given))
                                       : MappedFile::from_memory(given.tensor().to_strings().at(0));
  request.edits.pipeline = steps::parse_pipeline(as_text(json->bytes()));
  request.edits.steps_as_given.pipeline = steps::compact_pipeline(as_text(json->bytes()));
}

template <auto kSteps, auto kTexts>
void append_steps(Request& request, const Given& given) {
  std::vector<steps::Step>& steps = request.edits.pipeline.*kSteps;
  steps = chain(steps, steps::parse_steps(given.text()));
  (request.edits.steps_as_given.*kTexts).push_back(given.text());
}

Rows step_options() {
  return {
      {"pipeline", "FILE", kShaping, "Steps before and after the model, as JSON", set_pipeline,
       kEdits},
      {"pre", "STEPS", kShaping, "Steps before the model: 'resize(256),center_crop(224)'",
       append_steps<&steps::Pipeline::pre, &Applied::Steps::pre>, kEdits},
      {"post", "STEPS", kShaping, "Steps after the model: 'softmax,topk(5)'",
       append_steps<&steps::Pipeline::post, &Applied::Steps::post>, kEdits},
  };
}

template <std::vector<double> ImageSettings::*kSetting>
void set_image_numbers(Request& request, const Given& given) {
  request.edits.app.image_settings[given.key].*kSetting = given.numbers();
}

void set_color(Request& request, const Given& given) {
  request.edits.app.image_settings[given.key].color =
      given.one_of<Role>({{"rgb", Role::kRgbImage},
                          {"bgr", Role::kBgrImage},
                          {"gray", Role::kGrayImage},
                          {"grey", Role::kGrayImage}});
}

void set_layout(Request& request, const Given& given) {
  request.edits.app.image_settings[given.key].channels_last =
      given.one_of<bool>({{"nchw", false}, {"nhwc", true}});
}

void set_fit(Request& request, const Given& given) {
  using enum Framing::Fit;
  const std::vector<std::string> parts = split_text(given.text(), ":");
  Framing framing{Given{"", parts.front()}.one_of<Framing::Fit>(
      {{"stretch", kStretch}, {"crop", kCrop}, {"letterbox", kLetterbox}})};
  if (parts.size() > 1)
    (framing.fit == kLetterbox ? framing.fill : framing.crop_share) = Given{"", parts[1]}.number();
  require(parts.size() <= 2 && 0 < framing.crop_share && framing.crop_share <= 2 &&
              0 <= framing.fill && framing.fill <= 255,
          "a crop takes the share that it keeps, and a letterbox a level from 0 to 255");
  request.edits.app.image_settings[given.key].framing = framing;
}

Rows image_options() {
  return {
      {"image", "NAME", kShaping, "Make this input or output an image",
       [](Request& r, const Given& g) { r.edits.app.images.push_back(g.text()); }, kImages},
      {"color", "[NAME=]C", kShaping,
       "The model's channels: rgb, bgr or gray. Without NAME, of every image input", set_color,
       kImages},
      {"layout", "[NAME=]L", kShaping, "nchw or nhwc, where the shape does not tell", set_layout,
       kImages},
      {"fit", "[NAME=]HOW", kShaping,
       "How a picture gets the input's size: stretch, crop, crop:0.875 or letterbox:114", set_fit,
       kImages},
      {"scale", "[NAME=]S", kShaping, "Multiplies an input's pixels, or an output's values: 1/255",
       set_image_numbers<&ImageSettings::scale>, kImages},
      {"bias", "[NAME=]B", kShaping,
       "Is added after the scale, one number or one per channel: -1,-1,-1",
       set_image_numbers<&ImageSettings::bias>, kImages},
      {"mean", "[NAME=]M", kShaping,
       "In place of the bias, as the training code has it: 0.485,0.456,0.406",
       set_image_numbers<&ImageSettings::mean>, kImages},
      {"std", "[NAME=]D", kShaping, "The deviations that go with the mean: 0.229,0.224,0.225",
       set_image_numbers<&ImageSettings::deviation>, kImages},
  };
}

void set_labels(Request& request, const Given& given) {
  const Tensor labels = given.is_text()
                            ? typed_labels(load_labels(file_of(request, given), request.notices))
                            : given.tensor();
  require(labels.rank() == 1 && labels.size() > 0 && !is_float(labels.dtype()),
          "expected a list of names or integers");
  kLabelLimit.enforce(labels.size());
  request.edits.app.labels = labels.dtype() == DType::kString ? labels : labels.cast(DType::kInt64);
}

enum class Units : uint8_t { kNormalized, kPixels };

void set_detector(Request& request, const Given& given) {
  const std::vector<steps::Step> parsed = steps::parse_steps("detector(" + given.text() + ")");
  const steps::Arguments arguments(parsed.front().arguments,
                                   {"format", "units", "iou", "score", "background"});
  DetectorOptions detector{{.box_format = enum_name(arguments.choice<steps::BoxFormat>("format")),
                            .in_pixels = arguments.choice<Units>("units") == Units::kPixels,
                            .iou = arguments.number("iou", 0.45),
                            .score = arguments.number("score", 0.25)}};
  if (arguments.has("background")) detector.background = arguments.integer("background");
  require(0 <= detector.iou && detector.iou <= 1 && detector.score >= 0,
          "iou must be from 0 to 1, and score not negative");
  request.target.core_ml.detector = detector;
}

void set_axes(Request& request, const Given& given) {
  Ints& axes = request.target.core_ml.axes[given.key] = {};
  for (const double axis : given.numbers()) {
    require(contains(iota(axes.empty() ? 0 : axes.back() + 1, 5), axis),
            "expected rising numbers from 0 to 4, such as 1,2,3,4");
    axes.push_back(static_cast<int64_t>(axis));
  }
}

Rows head_options() {
  return {
      {"labels", "FILE", kShaping, "Make a classifier, with the labels in this file", set_labels,
       kLabels},
      {"detector", "BOXES", kShaping,
       "With labels, make a detector for Vision, from boxes such as 'cxcywh,pixels'", set_detector,
       kLabels},
      {"predicted-name", "NAME", kShaping, "The output for the best label. By default classLabel",
       [](Request& r, const Given& g) { r.target.core_ml.predicted_name = g.text(); }, kLabels,
       kNotice},
      {"regressor", "", kShaping, "Mark the model as a regressor of its first output",
       [](Request& r, const Given&) { r.target.core_ml.regressor = true; }, kNetworkLayers,
       kNotice},
      {"custom-layers", "", kShaping, "Leave unsupported ops to the app",
       [](Request& r, const Given&) { r.target.core_ml.custom_layers = true; }, kNetworkLayers},
      {"axes", "NAME=AXES", kShaping,
       "Before ios13, a port's axes in [sequence,batch,C,H,W]: 1,2,3,4", set_axes, kNetworkLayers},
  };
}

template <std::string Metadata::*kField>
void set_metadata_field(Request& request, const Given& given) {
  request.edits.metadata_fields.emplace_back(kField, given.text());
}

void set_custom_metadata(Request& request, const Given& given) {
  require(!given.key.starts_with("com.pippin."),
          "keys that start with com.pippin are Pippin's own");
  request.edits.custom_metadata[given.key] = given.text();
}

void set_preview(Request& request, const Given& given) {
  using enum AppOptions::Preview;
  request.edits.app.preview = given.one_of<AppOptions::Preview>(
      {{"segmentation", kSegmentation}, {"depth", kDepth}, {"pose", kPose}});
}

Rows metadata_options() {
  return {
      {"rename", "OLD=NEW", kShaping, "Rename an input or output",
       [](Request& r, const Given& g) { r.edits.renames[g.key] = g.text(); }, kEdits},
      {"describe", "NAME=TEXT", kShaping, "Describe an input or output",
       [](Request& r, const Given& g) { r.edits.descriptions[g.key] = g.text(); }, kEdits},
      {"author", "TEXT", kShaping, "The author, in place of the source's",
       set_metadata_field<&Metadata::author>, kEdits},
      {"license", "TEXT", kShaping, "The licence", set_metadata_field<&Metadata::license>, kEdits},
      {"description", "TEXT", kShaping, "What the model does",
       set_metadata_field<&Metadata::description>, kEdits},
      {"model-version", "TEXT", kShaping, "The model's version",
       set_metadata_field<&Metadata::version>, kEdits},
      {"metadata", "KEY=TEXT", kShaping, "An entry of your own", set_custom_metadata, kEdits},
      {"strip-metadata", "", kShaping, "Leave out the source's own metadata and descriptions",
       [](Request& r, const Given&) { r.edits.strips_metadata = true; }, kEdits},
      {"preview", "KIND", kShaping,
       "How Xcode previews the model: segmentation (with labels), depth or pose", set_preview,
       kLabels},
  };
}

void set_samples(Request& request, const Given& given) {
  std::vector<Arrays>& samples = request.target.numerics.samples;
  if (const auto* arrays = std::get_if<std::vector<Arrays>>(&given.value)) {
    kSampleLimit.enforce(std::ssize(*arrays));
    samples = *arrays;
    return;
  }
  const auto named_once_the_model_is_read = [] { return std::string(); };
  samples = load_samples(file_of(request, given), named_once_the_model_is_read, request.notices);
  request.sample_names = sample_files(given.text());
  request.files_read = chain(request.files_read, request.sample_names);
}

void set_common_input(Request& request, const Given& given) {
  const std::string& path = file_of(request, given);
  if (is_sound_file(path)) {
    request.common_inputs.emplace_back(load_sound(path)).name = given.key;
    return;
  }
  const bool is_array = extension_of(path) == ".npy" ||
                        as_text(MappedFile::open(path)->bytes()).starts_with("\x93NUMPY");
  request.common_inputs.push_back(
      {given.key, is_array ? load_npy(path) : load_picture(path), !is_array});
}

void set_range(Request& request, const Given& given) {
  const auto [lowest, highest] = given.bounds();
  PortInfo& info = request.edits.roles[given.key];
  info.range = {lowest, highest};
  info.range_origin = Origin::kUser;
}

void set_engine(Request& request, const Given& given) {
  require_engine_name(given.text());
  request.check.engine = given.text();
}

void set_report(Request& request, const Given& given) {
  require(extension_of(given.text()) == ".html", "expected a file that ends in .html");
  request.check.report = given.text();
}

Rows check_options() {
  return {
      {"verify", "", kConvert, "Run the source and the result, and compare them",
       [](Request& r, const Given&) { r.check.verify = true; }},
      {"inputs", "X.npz", kAll,
       "Sample inputs, by name; a picture, a sound or a text; or a folder of such files",
       set_samples},
      {"input", "NAME=FILE", kAll, "One input, from an .npy file, a picture or a sound",
       set_common_input},
      {"role", "NAME=MEANING", kAll,
       "What a port holds, where Pippin cannot tell: image, sound:16000, tokens, mask, length, "
       "scores, boxes, keypoints, embedding, tensor and so on",
       [](Request& r, const Given& g) { set_role(r.edits.roles[g.key], g.text()); }},
      {"range", "NAME=LO..HI", kAll, "The values that an input takes: 0..255", set_range},
      {"min-snr", "DB", kShaping | kVerify,
       "The signal-to-noise ratio that every output must reach, in place of its task's measure",
       [](Request& r, const Given& g) { r.target.numerics.min_snr = g.number(); }},
      {"engine", "NAME", kConvert | kVerify | kRun,
       "What runs the model: pippin; coreai; on a Mac coreml, or either with -cpu, -gpu or -ane",
       set_engine},
      {"verbose", "", kConvert | kVerify,
       "Give every figure, and the reason for each op in fp32 or off the Neural Engine",
       [](Request& r, const Given&) { r.listing.verbose = true; }},
      {"report", "FILE.html", kConvert | kVerify,
       "Verify, and write a page on accuracy, placement and weights", set_report},
  };
}

Rows listing_options() {
  return {
      {"values", "", kInspect, "List the type of every value",
       [](Request& r, const Given&) { r.listing.values = true; }},
      {"graph", "FILE", kInspect, "Draw the graph, as .dot or (with Graphviz) .svg, .png or .pdf",
       [](Request& r, const Given& g) { r.listing.drawing = g.text(); }},
      {"ir", "", kInspect, "Print the graph in Pippin's text form",
       [](Request& r, const Given&) { r.listing.text = true; }},
      {"optimized", "", kInspect, "Draw or print the graph as it is after the passes",
       [](Request& r, const Given&) { r.listing.optimised = true; }},
      {"stop-after", "PASS", kInspect, "Draw or print the graph as it is after this pass",
       [](Request& r, const Given& g) { r.trace.stop_after = g.text(); }, kEdits},
      {"print-after", "PASS", kShaping,
       "Print the graph after this pass, or after 'all', on standard error",
       [](Request& r, const Given& g) { r.trace.print_after.push_back(g.text()); }, kEdits},
      {"timings", "", kShaping, "Tell the time of each pass on standard error",
       [](Request& r, const Given&) { r.trace.timings = true; }, kEdits},
  };
}

}  // namespace

const std::vector<OptionGroup>& option_groups() {
  static const std::vector<OptionGroup> groups{
      {"Shapes and parts", selection_options()},     {"Output", output_options()},
      {"Samples and checks", check_options()},       {"Images", image_options()},
      {"Classifiers and detectors", head_options()}, {"Steps", step_options()},
      {"Names and metadata", metadata_options()},    {"Looking inside", listing_options()},
  };
  return groups;
}

}  // namespace pippin
