// Every value is a named feature of a pipeline: a number, a string or a flat vector of doubles.
#include "formats/coreml/classical/write/write.h"

#include <set>
#include <unordered_map>

#include "base/lists.h"
#include "formats/coreml/classical/schema.h"
#include "formats/coreml/classical/write/encoders.h"
#include "formats/coreml/classical/write/predictors.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/schema.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/shape.h"

namespace pippin::coreml {
namespace {

using namespace classical;
using wire::Writer;
using Role = Port::Role;
using Ports = std::vector<Port>;
namespace type = proto::model;

Type vector_of(const Dim& size) { return {DType::kFloat64, {size.value()}}; }

Type feature_type(const Type& type) {
  if (type.kind() == Type::Kind::kMap) return type;
  const Dim size = product(type.shape());
  refuse_unless(type.dtype() != DType::kString || size == 1,
                "Core ML passes strings one to an input, not as {}", type);
  if (type.dtype() == DType::kString) return {DType::kString, {}};
  return is_integer(type.dtype()) && size == 1 ? Type(DType::kInt64, {}) : vector_of(size);
}

/// Whether a part written as a network must stop at the node, and take its result as an input.
bool has_own_stage(const Node& node) {
  if (const auto* op = node.as<TreeEnsemble>()) return op->combine == TreeEnsemble::Combine::kSum;
  if (const auto* op = node.as<Svm>()) return op->counts.empty();
  if (node.as<Lookup>() != nullptr) return encoder_of(node).has_value();
  return node.as<OneHotEncode>() != nullptr || node.as<Impute>() != nullptr ||
         node.as<Vectorise>() != nullptr;
}

class PipelineWriter {
 public:
  PipelineWriter(const Model& model, const Version& version, const PartWriter& write_part)
      : model_(model), spec_(version.spec), write_part_(write_part), signature_(model.signature) {}

  ClassicalModel write() {
    for (const Port& port : chain(signature_.inputs, signature_.outputs)) names_.insert(port.name);
    for (size_t i = 0; const Value parameter : model_.graph.parameters()) {
      Port& port = signature_.inputs[i++];
      port.type =
          in_context(fmt::format("input '{}'", port.name), [&] { return feature_type(port.type); });
      features_[parameter] = {port.name, port.type};
    }
    for (size_t i = 0; i < signature_.outputs.size(); ++i) {
      if (signature_.outputs[i].role == Role::kArray)
        add_output(signature_.outputs[i], model_.graph.results[i]);
    }
    if (signature_.labels) add_classifier();
    return finish();
  }

 private:
  struct Stage {
    int type;  ///< 0 for a network.
    Writer body;
    Ports inputs;
    Ports outputs;
  };

  Port new_feature(const Type& type) {
    std::string name;
    do {
      name = fmt::format("features_{}", ++feature_count_);
    } while (!names_.insert(name).second);
    return {name, type};
  }

  Port add_stage(int type, const Writer& body, const Ports& inputs, const Type& result) {
    stages_.push_back({type, body, inputs, {new_feature(result)}});
    return stages_.back().outputs.front();
  }

  /// A dictionary among the parts is a sparse vector of `sparse_width`.
  Port joined(const Ports& parts, const Dim& sparse_width = 0) {
    Writer body;
    Ports inputs;
    Dim total = 0;
    for (const Port& part : parts) {
      refuse_unless(part.type.dtype() != DType::kString, "Core ML cannot join strings");
      const Dim width = part.type.is_tensor() ? product(part.type.shape()) : sparse_width;
      body.message(pb::feature_vectorizer::kInputList,
                   Writer()
                       .string(pb::input_column::kInputColumn, part.name)
                       .integer(pb::input_column::kInputDimensions, width.value()));
      if (std::ranges::count(inputs, part.name, &Port::name) == 0) inputs.push_back(part);
      total = total + width;
    }
    return add_stage(type::kFeatureVectorizer, body, inputs, vector_of(total));
  }

  Port vector_for(Value x) {
    const Port feature = feature_for(x);
    return feature.type.rank() == 1 ? feature : joined({feature});
  }

  /// Each of x's strings or integers as a feature of its own.
  Ports items_for(Value x) {
    if (x.produced_by<Cast>() != nullptr && is_float(x.operand(0).dtype()) && is_integer(x.dtype()))
      x = x.operand(0);
    const Port feature = feature_for(x);
    if (feature.type.rank() == 0 && feature.type.dtype() != DType::kFloat64) return {feature};
    const Port all = vector_for(x);
    Ports items;
    for (const int64_t position : iota(0, x.size().value()))
      items.push_back(add_stage(type::kArrayFeatureExtractor, extractor({position}), {all},
                                Type(DType::kInt64, {})));
    return items;
  }

  Port feature_for(Value x) {
    if (x.type().is_tensor()) x = source_of(x);
    if (!features_.contains(x)) {
      const Port feature = compute(*x.producer(), x);
      features_[x] = feature;
    }
    return features_[x];
  }

  Port compute(const Node& node, Value y) {
    refuse_unless(y.type().is_static(), "{}: a pipeline needs fixed sizes, not {}", node.label(),
                  y.type());
    if (const std::vector<Predictor> predictors = regressors(node); !predictors.empty())
      return regress(predictors, y.size());
    if (node.as<Vectorise>() != nullptr) return vectorise(node);
    if (const std::optional<Encoder> encoder = encoder_of(node)) return encode(*encoder, y.size());
    const auto is_computed = [](Value part) { return part.constant() == nullptr; };
    const auto* join = node.as<Concat>();
    if (join != nullptr && product(sublist(y.shape(), 0, join->axis)) == 1 &&
        std::ranges::all_of(node.inputs, is_computed)) {
      Ports parts;
      for (const Value part : node.inputs) parts.push_back(feature_for(part));
      return joined(parts);
    }
    refuse_unless(y.dtype() != DType::kString,
                  "{}: Core ML has no model that makes text in this way", node.label());
    add_network(y, {new_feature(vector_of(y.size()))});
    return stages_.back().outputs.front();
  }

  Port regress(const std::vector<Predictor>& predictors, const Dim& size) {
    const Port input = vector_for(predictors.front().features);
    const Type result =
        size == std::ssize(predictors) ? Type(DType::kFloat64, {}) : vector_of(size);
    Ports parts;
    for (const Predictor& predictor : predictors)
      parts.push_back(add_stage(predictor.type, predictor.body, {input}, result));
    return parts.size() == 1 ? parts.front() : joined(parts);
  }

  Port vectorise(const Node& node) {
    Writer body;
    write_labels(body, node.input(1).tensor("the vocabulary"), pb::dict_vectorizer::kStringToIndex,
                 pb::dict_vectorizer::kInt64ToIndex);
    const Type sparse = Type::map(DType::kInt64, Type(DType::kFloat64, {}));
    return joined({add_stage(type::kDictVectorizer, body, {feature_for(node.input(0))}, sparse)},
                  node.input(1).size());
  }

  Port encode(const Encoder& encoder, const Dim& size) {
    if (!encoder.per_item)
      return add_stage(encoder.type, encoder.body, {vector_for(encoder.input)}, vector_of(size));
    Ports parts;
    for (const Port& item : items_for(encoder.input))
      parts.push_back(add_stage(encoder.type, encoder.body, {item}, *encoder.per_item));
    return parts.size() == 1 ? parts.front() : joined(parts);
  }

  /// A network for y, back to the inputs and to the nodes that have stages of their own.
  void add_network(Value y, const Ports& outputs) {
    const ReadOptions unfolded;
    ModelBuilder part(unfolded);
    std::unordered_map<Value, Value> copies;
    const std::function<Value(Value)> copy = [&](Value x) {
      if (!x || copies.contains(x)) return x ? copies[x] : x;
      const Node* node = x.producer();
      if (node == nullptr || has_own_stage(*node)) {
        const Value input = part.add_input({vector_for(x).name, Type(DType::kFloat32, {x.size()})});
        return copies[x] = cast(reshape(input, x.shape()), x.dtype());
      }
      refuse_unless(node->regions.empty(), "{}: branches and loops cannot be part of a pipeline",
                    node->label());
      Values inputs;
      for (const Value input : node->inputs) inputs.push_back(copy(input));
      part.builder().set_source(node->source);
      for (size_t i = 0; const Value result : part.builder().add_node(node->op, inputs))
        copies[node->output(i++)] = result;
      return copies[x];
    };
    const Value result = cast(flatten(copy(y)), DType::kFloat32);
    for (const Port& port : outputs) part.add_output(port, result);
    Model network = part.finish();
    if (outputs.front().role != Role::kArray) network.signature.labels = signature_.labels;
    Ports inputs = network.signature.inputs;
    for (Port& port : inputs) port.type = port.type.with_dtype(DType::kFloat64);
    networks_.emplace(stages_.size(), std::move(network));
    stages_.push_back({0, {}, inputs, outputs});
  }

  void rename(const std::string& old_name, const std::string& name) {
    const auto rename_in = [&](Port& port) {
      port.name = port.name == old_name ? name : port.name;
    };
    for (auto& [value, feature] : features_) rename_in(feature);
    rename_in(stages_.back().outputs.front());
  }

  /// The stage that gives an output must be new, or else other stages know it by another name.
  void add_output(Port& port, Value y) {
    const size_t stages_before = stages_.size();
    Port feature = feature_for(y);
    if (stages_.size() == stages_before) feature = joined({feature});
    rename(feature.name, port.name);
    port.type = feature.type;
  }

  void add_classifier() {
    Ports outputs;
    Value label;
    Value scores;
    for (size_t i = 0; i < signature_.outputs.size(); ++i) {
      const Port& port = signature_.outputs[i];
      if (port.role != Role::kArray) outputs.push_back({.name = port.name, .role = port.role});
      if (port.role != Role::kArray)
        (port.role == Role::kLabel ? label : scores) = model_.graph.results[i];
    }
    std::optional<Predictor> predictor =
        scores ? classifier_of_scores(scores) : support_vector_classifier(votes_behind(label));
    if (!predictor) return add_network(scores, outputs);
    write_labels(predictor->body, signature_.labels, pb::glm_classifier::kStringClassLabels,
                 pb::glm_classifier::kInt64ClassLabels);
    const Port input = vector_for(predictor->features);
    stages_.push_back({predictor->type, predictor->body, {input}, outputs});
  }

  static const Node& votes_behind(Value label) {
    while (label.produced_by<Svm>() == nullptr) {
      refuse_unless(label.producer() != nullptr && label.constant() == nullptr,
                    "a classifier needs its scores among the outputs");
      label = label.operand(label.operand(0).constant() != nullptr ? 1 : 0);
    }
    return *label.producer();
  }

  static bool is_regressor(int kind) {
    return kind == type::kGlmRegressor || kind == type::kSupportVectorRegressor ||
           kind == type::kTreeEnsembleRegressor || kind == type::kPipelineRegressor;
  }

  Writer model_message(int kind, const Writer& body, const Signature& signature,
                       const Metadata& metadata) const {
    Writer description = write_description(signature, metadata);
    if (is_regressor(kind))
      description.string(proto::model_description::kPredictedFeatureName,
                         signature.outputs.front().name);
    return Writer()
        .integer(type::kSpecificationVersion, spec_)
        .message(type::kDescription, description)
        .message(kind, body);
  }

  Writer stage_message(size_t index) {
    const Stage& stage = stages_[index];
    if (stage.type != 0)
      return model_message(stage.type, stage.body, {stage.inputs, stage.outputs, signature_.labels},
                           {});
    Model& network = networks_.at(index);
    for (size_t i = 0; i < stage.outputs.size(); ++i)
      network.signature.outputs[i].name = stage.outputs[i].name;
    return write_part_(std::move(network));
  }

  ClassicalModel finish() {
    const Stage& last = stages_.back();
    if (stages_.size() == 1 && last.type != 0 && signature_.inputs.size() == 1) {
      return {model_message(last.type, last.body, signature_, model_.metadata), signature_,
              "Core ML classical model"};
    }
    Writer pipeline;
    for (size_t i = 0; i < stages_.size(); ++i)
      pipeline.message(proto::pipeline::kModels, stage_message(i));
    const int kind = signature_.labels ? type::kPipelineClassifier
                     : is_regressor(last.type) && signature_.outputs.size() == 1
                         ? type::kPipelineRegressor
                         : type::kPipeline;
    const Writer body = kind == type::kPipeline
                            ? pipeline
                            : Writer().message(proto::pipeline_classifier::kPipeline, pipeline);
    return {model_message(kind, body, signature_, model_.metadata), signature_, "Core ML pipeline"};
  }

  const Model& model_;
  int spec_;
  const PartWriter& write_part_;
  Signature signature_;
  std::vector<Stage> stages_;
  std::map<size_t, Model> networks_;  ///< By the number of their stage.
  std::unordered_map<Value, Port> features_;
  std::set<std::string> names_;
  int64_t feature_count_ = 0;
};

}  // namespace

ClassicalModel write_classical(const Model& model, const Version& version,
                               const PartWriter& write_part) {
  return PipelineWriter(model, version, write_part).write();
}

}  // namespace pippin::coreml
