#include "formats/coreml/detector/write.h"

#include <filesystem>

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/container/schema.h"

namespace pippin::coreml {
namespace {

using namespace proto;
using wire::Message;
using wire::Writer;

/// Vision finds the features by these names.
constexpr const char* kConfidence = "confidence";
constexpr const char* kCoordinates = "coordinates";
constexpr const char* kIouThreshold = "iouThreshold";
constexpr const char* kConfidenceThreshold = "confidenceThreshold";

std::vector<Port> threshold_ports(const Detector& detector) {
  const Type number = Type::optional(Type(DType::kFloat64, {1}));
  return {
      {kIouThreshold,
       number,
       {},
       fmt::format("The overlap above which the lesser box goes ({} by default)", detector.iou)},
      {kConfidenceThreshold,
       number,
       {},
       fmt::format("The score that a box needs ({} by default)", detector.confidence)}};
}

std::vector<Port> result_ports(const Detector& detector) {
  const Dim boxes = Dim::symbol("boxes", 0);
  return {{kConfidence,
           Type(DType::kFloat32, {boxes, detector.labels.size()}),
           {},
           "Each box's score for each label"},
          {kCoordinates,
           Type(DType::kFloat32, {boxes, 4}),
           {},
           "Each box's centre, width and height, as fractions of the picture"}};
}

Writer feature(const Port& port, const Writer& type) {
  using namespace feature_description;
  return Writer()
      .string(kName, port.name)
      .string(kShortDescription, port.description)
      .message(kType, type);
}

/// Any number of rows, with the element type of a stage's output.
Writer rows_like(const Message& output, int64_t columns) {
  const Message given =
      output.message(feature_description::kType).message(feature_type::kMultiArrayType);
  const auto range = [](int64_t lowest, int64_t highest) {
    return Writer()
        .integer(size_range::kLowerBound, lowest)
        .integer(size_range::kUpperBound, highest);
  };
  Writer ranges;
  ranges.message(shape_range::kSizeRanges, range(0, -1))
      .message(shape_range::kSizeRanges, range(columns, columns));
  Writer array;
  array.integer(array_feature_type::kDataType, given.integer(array_feature_type::kDataType));
  return Writer().message(feature_type::kMultiArrayType,
                          array.message(array_feature_type::kShapeRange, ranges));
}

/// The description of a model that takes `inputs` and the thresholds, and gives the kept boxes.
/// Apple's validator lets them be optional in the pipeline, but not in the suppression itself.
Writer describe(const std::vector<Message>& inputs, const std::vector<Message>& raw,
                const Detector& detector, bool optional_thresholds) {
  Writer description;
  for (const Message& input : inputs)
    description.bytes(model_description::kInput, as_text(input.raw()));
  for (const Port& port : threshold_ports(detector)) {
    Writer type = Writer().message(feature_type::kDoubleType, {});
    if (optional_thresholds) type.boolean(feature_type::kIsOptional, true);
    description.message(model_description::kInput, feature(port, type));
  }
  const std::vector<Port> results = result_ports(detector);
  for (size_t i = 0; i < results.size(); ++i) {
    description.message(
        model_description::kOutput,
        feature(results[i], rows_like(raw.at(i), results[i].type.shape()[1].value())));
  }
  return description;
}

Writer suppression(const std::vector<Message>& raw, const Detector& detector) {
  namespace nms = non_maximum_suppression;
  Writer body;
  body.message(nms::kPickTop, Writer().boolean(pick_top::kPerClass, true));
  write_labels(body, detector.labels, nms::kStringClassLabels, nms::kInt64ClassLabels);
  body.float64(nms::kIouThreshold, detector.iou)
      .float64(nms::kConfidenceThreshold, detector.confidence);
  body.string(nms::kConfidenceInputFeatureName, raw.at(0).string(feature_description::kName));
  body.string(nms::kCoordinatesInputFeatureName, raw.at(1).string(feature_description::kName));
  body.string(nms::kIouThresholdInputFeatureName, kIouThreshold);
  body.string(nms::kConfidenceThresholdInputFeatureName, kConfidenceThreshold);
  body.string(nms::kConfidenceOutputFeatureName, kConfidence);
  return body.string(nms::kCoordinatesOutputFeatureName, kCoordinates);
}

}  // namespace

Signature detector_signature(const Signature& stage, const Detector& detector) {
  const std::vector<Port> added = chain(threshold_ports(detector), result_ports(detector));
  for (const Port& input : stage.inputs) {
    require(std::ranges::find(added, input.name, &Port::name) == added.end(),
            "a detector needs the name '{}'; give the input another with {}", input.name,
            Option{"rename"});
  }
  return {chain(stage.inputs, threshold_ports(detector)), result_ports(detector)};
}

int64_t pipeline_size(const Model& stage, const Detector& detector) {
  constexpr int64_t kBytesOfOwnPorts = 1536;
  Writer labels;
  write_labels(labels, detector.labels, non_maximum_suppression::kStringClassLabels,
               non_maximum_suppression::kInt64ClassLabels);
  int64_t bytes = write_description(stage.signature, stage.metadata).size() + labels.size();
  for (const Port& output : stage.signature.outputs) bytes += std::ssize(output.name);
  return bytes + kBytesOfOwnPorts;
}

void wrap_as_detector(const std::string& path, const Detector& detector) {
  const std::string file = model_file(path);
  const FileRef bytes = MappedFile::open(file);
  const Message stage(bytes->bytes());
  const Message description = stage.message(model::kDescription);
  const std::vector<Message> raw = description.messages(model_description::kOutput);
  const int64_t spec =
      std::max<int64_t>(stage.integer(model::kSpecificationVersion), kOldestDetector);
  const auto headed = [&](const Writer& interface) {
    return Writer()
        .integer(model::kSpecificationVersion, spec)
        .message(model::kDescription, interface);
  };

  Writer stages;
  stages.elements(pipeline::kModels,
                  Constant::mapped(DType::kUInt8, {std::ssize(stage.raw())}, bytes, stage.raw()));
  stages.message(pipeline::kModels,
                 headed(describe(raw, raw, detector, /*optional_thresholds=*/false))
                     .message(model::kNonMaximumSuppression, suppression(raw, detector)));
  Writer whole = describe(description.messages(model_description::kInput), raw, detector,
                          /*optional_thresholds=*/true);
  whole.bytes(model_description::kMetadata,
              as_text(description.bytes(model_description::kMetadata)));

  std::filesystem::remove(file);  // The mapping keeps its bytes.
  headed(whole).message(model::kPipeline, stages).save(file);
}

}  // namespace pippin::coreml
