#include "formats/coreml/read/read.h"

#include <utility>

#include "base/lists.h"
#include "formats/coreml/classical/read/read.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/formulas/formulas.h"
#include "formats/coreml/network/read/read.h"
#include "formats/coreml/program/read/read.h"
#include "ir/trial.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/opaque.h"
#include "ops/sequence.h"
#include "ops/sizes.h"

namespace pippin::coreml {
namespace {

using wire::Message;
namespace field = proto::model;

constexpr int kDeepestPipeline = 16;

struct ModelType {
  int field;
  std::string_view name;
};

constexpr auto kModelTypes = std::to_array<ModelType>({
    {field::kMlProgram, "ML Program"},
    {field::kNeuralNetwork, "NeuralNetwork"},
    {field::kNeuralNetworkClassifier, "NeuralNetwork classifier"},
    {field::kNeuralNetworkRegressor, "NeuralNetwork regressor"},
    {field::kPipeline, "pipeline"},
    {field::kPipelineClassifier, "pipeline classifier"},
    {field::kPipelineRegressor, "pipeline regressor"},
    {field::kNonMaximumSuppression, "non-maximum suppression"},
    {field::kGlmClassifier, "GLM classifier"},
    {field::kGlmRegressor, "GLM regressor"},
    {field::kSupportVectorClassifier, "support vector classifier"},
    {field::kSupportVectorRegressor, "support vector regressor"},
    {field::kTreeEnsembleClassifier, "tree ensemble classifier"},
    {field::kTreeEnsembleRegressor, "tree ensemble regressor"},
    {field::kKNearestNeighborsClassifier, "nearest neighbours classifier"},
    {field::kDictVectorizer, "dictionary vectoriser"},
    {field::kFeatureVectorizer, "feature vectoriser"},
    {field::kArrayFeatureExtractor, "feature extractor"},
    {field::kCategoricalMapping, "categorical mapping"},
    {field::kImputer, "imputer"},
    {field::kNormalizer, "normaliser"},
    {field::kOneHotEncoder, "one-hot encoder"},
    {field::kScaler, "scaler"},
    {field::kIdentity, "identity"},
});

/// The number of the field that holds the model itself, or 0.
int type_field(const Message& model) {
  for (const int number : model.field_numbers()) {
    if (number >= field::kPipelineClassifier) return number;
  }
  return 0;
}

bool is_network(const Message& model) {
  const int type = type_field(model);
  return type == field::kNeuralNetwork || type == field::kNeuralNetworkClassifier ||
         type == field::kNeuralNetworkRegressor;
}

std::string type_name(const Message& model) {
  const int number = type_field(model);
  for (const ModelType& type : kModelTypes) {
    if (type.field == number) return std::string(type.name);
  }
  return fmt::format("model of type {}", number);
}

int spec_of(const Message& model) {
  return version_of_spec(static_cast<int>(model.integer(field::kSpecificationVersion))).spec;
}

size_t position_of(const std::vector<Port>& ports, const std::string& name) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].name == name) return i;
  }
  return ports.size();
}

/// Whether a model reads the input only as a suppression's threshold, for which it has a default.
bool is_threshold(const Message& model, const std::string& input, bool in_pipeline = false) {
  namespace nms = proto::non_maximum_suppression;
  const Message suppression = model.message(field::kNonMaximumSuppression);
  if (input == suppression.string(nms::kIouThresholdInputFeatureName) ||
      input == suppression.string(nms::kConfidenceThresholdInputFeatureName)) {
    return true;
  }
  if (in_pipeline) {
    const std::vector<Port> inputs =
        read_description(model.message(field::kDescription)).signature.inputs;
    return position_of(inputs, input) == inputs.size();
  }
  const auto agrees = [&](const Message& stage) { return is_threshold(stage, input, true); };
  return model.has(field::kPipeline) &&
         std::ranges::all_of(model.message(field::kPipeline).messages(proto::pipeline::kModels),
                             agrees);
}

bool has_default(const Message& model, const std::string& input) {
  return is_network(model) ? is_recurrent_state(model.message(type_field(model)), input)
                           : is_threshold(model, input);
}

/// Gives the scores that a detector's suppression keeps the names of their classes.
void name_detected_classes(const Message& model, std::vector<Port>& outputs) {
  namespace nms = proto::non_maximum_suppression;
  if (!model.has(field::kPipeline)) return;
  for (const Message& stage : model.message(field::kPipeline).messages(proto::pipeline::kModels)) {
    if (!stage.has(field::kNonMaximumSuppression)) continue;
    const Message body = stage.message(field::kNonMaximumSuppression);
    const size_t scores = position_of(outputs, body.string(nms::kConfidenceOutputFeatureName));
    if (scores < outputs.size())
      outputs[scores].info.labels =
          read_labels(body, nms::kStringClassLabels, nms::kInt64ClassLabels);
  }
}

void check_default_shapes(const Model& model, const Folder* folder) {
  std::vector<Shape> shapes;
  for (const Port& port : model.signature.inputs) {
    const Shape& usual = port.shapes.empty() ? port.usual_shape : port.shapes.front();
    shapes.push_back(admits(port.type, usual) && !port.type.is_static() ? usual : Shape());
  }
  if (all_equal(shapes, Shape())) return;
  const std::string failure = try_shapes(model.graph, shapes, folder).failure;
  require(failure.empty(), "rule 32: the model does not run at its default shapes: {}", failure);
}

/// Reads a model, and those that a pipeline nests in it, into one graph.
class ModelReader {
 public:
  ModelReader(FileRef file, ModelBuilder& model, bool strict)
      : file_(std::move(file)), model_(model), strict_(strict) {}

  /// `inputs` and the results follow the description's ports.
  Values read(const Message& message, const Description& description, const Values& inputs,
              int depth = 0) {
    const int spec = spec_of(message);
    if (strict_) check_description(description, spec);
    Values results = read_body(message, description, spec, inputs, depth);
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = as_declared(results[i], description.signature.outputs[i]);
    return results;
  }

 private:
  Values read_body(const Message& message, const Description& description, int spec,
                   const Values& inputs, int depth) {
    const int type = type_field(message);
    require(type != 0, "the file holds a description but no model");
    const Message body = message.message(type);
    switch (type) {
      case field::kMlProgram:
        return read_program(body, file_, description, spec, inputs, model_, strict_);
      case field::kNeuralNetwork:
      case field::kNeuralNetworkClassifier:
      case field::kNeuralNetworkRegressor:
        return read_network(body, file_, description, spec, inputs, model_, strict_);
      case field::kPipeline: return read_pipeline(body, description, inputs, depth);
      case field::kPipelineClassifier:
      case field::kPipelineRegressor:
        return read_pipeline(body.message(proto::pipeline_classifier::kPipeline), description,
                             inputs, depth);
      case field::kNonMaximumSuppression: return read_suppression(body, description, inputs);
      case field::kIdentity:
        return inputs.size() == description.signature.outputs.size()
                   ? inputs
                   : read_unsupported(type_name(message), description, inputs);
      default: break;
    }
    if (is_classical_type(type)) return read_classical(type, body, description, inputs, model_);
    return read_unsupported(type_name(message), description, inputs);
  }

  Values read_pipeline(const Message& pipeline, const Description& description,
                       const Values& inputs, int depth) {
    refuse_unless(depth < kDeepestPipeline, "pipelines are nested more than {} deep",
                  kDeepestPipeline);
    std::map<std::string, Value> features;
    for (size_t i = 0; i < inputs.size(); ++i)
      features[description.signature.inputs[i].name] = inputs[i];
    for (const Message& stage : pipeline.messages(proto::pipeline::kModels)) {
      const Description inner = read_description(stage.message(field::kDescription));
      Values given;
      for (const Port& port : inner.signature.inputs) {
        const auto found = features.find(port.name);
        refuse_unless(found != features.end() || !contains(inner.optional_inputs, port.name),
                      "leaving out the optional input '{}' of a pipeline's stage is not supported",
                      port.name);
        require(found != features.end(), "nothing in the pipeline gives the input '{}'", port.name);
        given.push_back(found->second);
      }
      const Values results = read(stage, inner, given, depth + 1);
      for (size_t i = 0; i < results.size(); ++i)
        features[inner.signature.outputs[i].name] = results[i];
    }
    Values results;
    for (const Port& port : description.signature.outputs) {
      require(features.contains(port.name), "nothing in the pipeline gives the output '{}'",
              port.name);
      results.push_back(features[port.name]);
    }
    return results;
  }

  Values read_suppression(const Message& body, const Description& description,
                          const Values& inputs) {
    namespace nms = proto::non_maximum_suppression;
    Builder& b = model_.builder();
    b.set_source(std::make_shared<Source>(Source{"nonMaximumSuppression", ""}));
    ++model_.model().op_counts["nonMaximumSuppression"];
    const auto input = [&](int name_field) {
      const size_t i = position_of(description.signature.inputs, body.string(name_field));
      return i < inputs.size() ? inputs[i] : Value();
    };
    const auto threshold = [&](int name_field, int value_field) {
      const Value given = input(name_field);
      const Value stored = b.scalar(body.float64(value_field), DType::kFloat32);
      const auto take_given = [&] {
        return Values{reshape(cast(optional_get(given), DType::kFloat32), {})};
      };
      return given ? branch(optional_has(given), take_given, [&] { return Values{stored}; }).front()
                   : stored;
    };
    const Value boxes = input(nms::kCoordinatesInputFeatureName);
    const Value scores = input(nms::kConfidenceInputFeatureName);
    require(boxes && scores, "the boxes or their confidences are not among the inputs");
    const Suppression how{
        threshold(nms::kIouThresholdInputFeatureName, nms::kIouThreshold),
        threshold(nms::kConfidenceThresholdInputFeatureName, nms::kConfidenceThreshold),
        boxes.dim(-2), body.message(nms::kPickTop).boolean(proto::pick_top::kPerClass),
        /*keeps_one=*/false};
    const Values kept = suppress_boxes(with_rank(cast(boxes, DType::kFloat32), 3),
                                       with_rank(cast(scores, DType::kFloat32), 3), how);
    Values results;
    for (const Port& port : description.signature.outputs) {
      const bool is_boxes = port.name == body.string(nms::kCoordinatesOutputFeatureName);
      require(is_boxes || port.name == body.string(nms::kConfidenceOutputFeatureName),
              "nothing gives the output '{}'", port.name);
      const Value rows = take(kept[is_boxes ? 0 : 1], 0, 0);
      if (port.type.is_static()) {  // A fixed number of rows is filled up with zeros.
        const Dim& wanted = port.type.shape().front();
        results.push_back(slice(pad_axis(rows, 0, 0, wanted), 0, 0, wanted));
      } else {
        results.push_back(b.add(Slice{{0}, {1}}, rows, b.ints({0}), cast(kept[3], DType::kInt64)));
      }
    }
    return results;
  }

  Values read_unsupported(const std::string& name, const Description& description,
                          const Values& inputs) {
    Opaque op{
        .domain = "coreml", .name = name, .reason = "this type of Core ML model is not supported"};
    for (const Port& port : description.signature.outputs) op.results.push_back(port.type);
    ++model_.model().op_counts[name];
    model_.builder().set_source(std::make_shared<Source>(Source{name, ""}));
    return model_.builder().add_node(op, inputs);
  }

  FileRef file_;
  ModelBuilder& model_;
  bool strict_;
};

}  // namespace

Model read(const std::string& path, const ReadOptions& options) {
  const FileRef file = MappedFile::open(model_file(path));
  const Message message(file->bytes());
  require(is_model(message), "the file is not a Core ML model");
  const Version& version = version_of_spec(spec_of(message));
  Description description = read_description(message.message(field::kDescription), options.entry);
  if (is_network(message)) add_leading_axes(message.message(type_field(message)), description);

  for (Port state : description.state) {
    state.role = Port::Role::kState;
    description.signature.inputs.push_back(state);
    state.source_name = std::exchange(state.name, state.name + "_next");
    description.signature.outputs.push_back(state);
  }

  ModelBuilder model(options);
  model.model().format = fmt::format("Core ML {}, {}", type_name(message), version.ios);
  model.model().has_exact_ranks =
      type_field(message) == field::kMlProgram ||
      (type_field(message) == field::kNeuralNetwork && version.spec >= kIos13);
  model.model().metadata = description.metadata;
  model.model().function = description.function;
  model.model().functions = description.functions;
  Values inputs;
  for (Port port : description.signature.inputs) {
    if (contains(description.optional_inputs, port.name) && has_default(message, port.name)) {
      port.type = Type::optional(port.type);
    }
    inputs.push_back(model.add_input(port));
  }
  const Values results =
      ModelReader(file, model, options.strict).read(message, description, inputs);
  for (size_t i = 0; i < results.size(); ++i)
    model.add_output(description.signature.outputs[i], results[i]);
  Model result = model.finish();
  if (options.strict) check_default_shapes(result, options.folder);
  return result;
}

Model read_interface(const std::string& path, const std::string& function) {
  const FileRef file = MappedFile::open(model_file(path));
  const Message message(file->bytes());
  Description description = read_description(message.message(field::kDescription), function);
  name_detected_classes(message, description.signature.outputs);
  return {.signature = description.signature,
          .metadata = description.metadata,
          .function = description.function,
          .functions = description.functions};
}

std::vector<Port> inputs_of_one_example(const std::string& path) {
  const FileRef file = MappedFile::open(model_file(path));
  const Message message(file->bytes());
  const Signature signature = read_description(message.message(field::kDescription)).signature;
  const bool is_classifier =
      std::ranges::count(signature.outputs, Port::Role::kLabel, &Port::role) > 0;
  const int type = type_field(message);
  const bool is_classical =
      is_classical_type(type) || type == field::kPipelineRegressor || type == field::kPipeline;
  return is_classifier || is_classical ? signature.inputs : std::vector<Port>();
}

bool is_model(const Message& message) {
  return message.has(field::kSpecificationVersion) && message.has(field::kDescription) &&
         type_field(message) != 0;
}

}  // namespace pippin::coreml
