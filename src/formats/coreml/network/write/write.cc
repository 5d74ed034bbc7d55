#include "formats/coreml/network/write/write.h"

#include <unordered_set>

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/write/classic.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/recurrent.h"

namespace pippin::coreml {
namespace {

using nn::Blob;
using nn::Emitter;
using nn::Frame;
using nn::without_ones;
using wire::Writer;
using Role = Port::Role;
namespace field = nn::pb::neural_network_classifier;  // The other two forms have its first fields.

std::unique_ptr<Emitter> emitter_for(const Emitter::Settings& settings) {
  return settings.spec >= kIos13 ? nn::exact_emitter(settings) : nn::rank5_emitter(settings);
}

class NetworkTarget : public Target {
 public:
  explicit NetworkTarget(const Version& version) : version_(version) {}
  std::string name() const override { return std::string(version_.ios); }
  Legality check(const Node& node) const override {
    return emitter_for({.spec = version_.spec, .is_trial = true})->write(node);
  }

 private:
  const Version& version_;
};

/// The first node that reads the value. Null if there is none.
const Node* first_reader(const Graph& graph, Value x) {
  for (const auto& node : graph.nodes) {
    if (contains(node->inputs, x)) return node.get();
  }
  return nullptr;
}

/// Which of the five axes those of an input become, judging by what reads it.
Ints usual_positions(const Graph& graph, Value input) {
  if (input.rank() != 3)
    return input.rank() == 1 ? Ints{2} : input.rank() == 2 ? Ints{1, 2} : iota(5 - input.rank(), 5);
  for (const auto& node : graph.nodes) {
    if (node->as<Recurrent>() != nullptr && node->input(0).type() == input.type()) return {0, 1, 2};
  }
  const Node* reader = first_reader(graph, input);
  while (reader != nullptr && reader->op.has(kElementwise))
    reader = first_reader(graph, reader->output());
  if (reader == nullptr) return {2, 3, 4};

  const std::vector<const OpInfo*> on_channels{&kOpInfo<Conv>,         &kOpInfo<ConvTranspose>,
                                               &kOpInfo<Pool>,         &kOpInfo<BatchNorm>,
                                               &kOpInfo<InstanceNorm>, &kOpInfo<Lrn>};
  return contains(on_channels, &reader->op.info()) ? Ints{1, 2, 4} : Ints{2, 3, 4};
}

class NetworkWriter {
 public:
  NetworkWriter(const Model& model, const Version& version, const NetworkOptions& options)
      : model_(model),
        options_(options),
        spec_(version.spec),
        out_(emitter_for({version.spec, options.half_weights})),
        signature_(model.signature),
        metadata_(model.metadata) {}

  Network write() {
    const Values parameters = model_.graph.parameters();
    for (size_t i = 0; i < parameters.size(); ++i) add_input(signature_.inputs[i], parameters[i]);
    for (const auto& node : model_.graph.nodes) {
      if (absorbed_.contains(node.get())) continue;
      const Legality verdict = out_->write(*node);
      if (verdict) return {.obstacles = {{node->label(), verdict->reason}}};
    }
    for (size_t i = 0; i < signature_.outputs.size(); ++i) {
      Port& port = signature_.outputs[i];
      try {
        if (port.role != Role::kLabel) add_output(port, model_.graph.results[i]);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kUnsupported) throw;
        return {.obstacles = {{fmt::format("output '{}'", port.name), error.what()}}};
      }
    }
    out_->layers().drop_unused();
    for (size_t i = 0; i < inputs_.size(); ++i) {  // Core ML needs a reader for each input.
      if (!out_->layers().is_read(inputs_[i]))
        out_->add(nn::linear_activation(1, 0), {inputs_[i]}, inputs_[i].shape);
    }
    return {encode(), signature_};
  }

 private:
  bool has_exact_ranks() const { return spec_ >= kIos13; }

  std::optional<Frame> chosen_frame(const Port& port) const {
    const auto given =
        options_.axes.find(options_.axes.contains(port.name) ? port.name : port.source_name);
    if (given == options_.axes.end()) return std::nullopt;
    require(std::ssize(given->second) == port.type.rank(), "{} gives {} axes for '{}', which is {}",
            Option{"axes"}, given->second.size(), port.name, port.type);
    return Frame{given->second, 5};
  }

  /// A port declares the last three axes of its blob, or the channels alone if it has no others.
  static void declare_mapped(Port& port, const Frame& frame, const Dims& blob) {
    const bool is_vector =
        all_equal(sublist(blob, 3), 1) && (frame.positions.empty() || frame.positions.back() <= 2);
    const int64_t last = is_vector ? 3 : 5;
    port.description += fmt::format("{}{} is mapped to [sequence,batch,C,H,W] = {}.",
                                    port.description.empty() ? "" : " ", port.type.shape(), blob);
    port.type = port.type.with_shape(sublist(blob, 2, last));
    for (Shape& listed : port.shapes)
      listed = to_ints(sublist(frame.embed(to_dims(listed)), 2, last));
    if (port.type.is_static()) port.shapes.clear();
  }

  void add_input(Port& port, Value x) {
    const Frame frame =
        has_exact_ranks() ? out_->usual_frame(x)
                          : chosen_frame(port).value_or(Frame{usual_positions(model_.graph, x), 5});
    const Blob blob = out_->layers().new_blob(frame.embed(x.shape()), port.name);
    out_->layers().publish(blob, port.name);
    inputs_.push_back(blob);
    out_->bind(port.is_image() ? absorb_scaling(port, x) : x, blob);
    if (has_exact_ranks() || port.is_image()) return;
    declare_mapped(port, frame, blob.shape);
    if (blob.shape[0] == 1 && blob.shape[1] == 1) return;
    const auto fixed = [](const Dim& size) { return size.is_static() ? size.value() : 0; };
    metadata_.custom[std::string(nn::kLeadingSizesKey) + port.name] =
        fmt::format("{}x{}", fixed(blob.shape[0]), fixed(blob.shape[1]));
  }

  /// If all that reads x is one node of this kind with a constant operand, that node.
  const Node* sole_step(Value x, Binary::Kind kind) const {
    const Node* node = x.has_one_use() ? first_reader(model_.graph, x) : nullptr;
    const bool fits =
        node != nullptr && node->as<Binary>() != nullptr && node->as<Binary>()->kind == kind;
    return fits && node->input(1).constant() != nullptr && node->output().type() == x.type()
               ? node
               : nullptr;
  }

  /// Moves an image's scale and bias into the preprocessing. Gives the value that then results.
  Value absorb_scaling(const Port& port, Value image) {
    namespace f = nn::pb::image_scaler;
    const auto absorb = [&](const Node* node) {
      absorbed_.insert(node);
      return node->output();
    };
    Value x = image;
    double scale = 1;
    if (const Node* node = sole_step(x, Binary::Kind::kMul);
        node != nullptr && node->input(1).scalar().value_or(0) != 0) {
      scale = node->input(1).scalar().value_or(0);
      x = absorb(node);
    }
    Writer scaler;
    scaler.float32(f::kChannelScale, scale);
    const auto is_per_channel = [&](Value bias) {
      return bias.size() == 1 || (bias.rank() >= 3 && bias.dim(-3) == bias.size());
    };
    if (const Node* node = sole_step(x, Binary::Kind::kAdd);
        node != nullptr && is_per_channel(node->input(1))) {
      std::vector<double> bias = node->input(1).tensor("the bias").to_doubles();
      bias.resize(3, bias.front());
      const bool is_bgr = port.role == Role::kBgrImage;
      if (port.role == Role::kGrayImage) {
        scaler.float32(f::kGrayBias, bias[0]);
      } else {
        scaler.float32(f::kBlueBias, bias[is_bgr ? 0 : 2])
            .float32(f::kGreenBias, bias[1])
            .float32(f::kRedBias, bias[is_bgr ? 2 : 0]);
      }
      x = absorb(node);
    }
    settings_.message(field::kPreprocessing,
                      Writer()
                          .string(nn::pb::preprocessing::kFeatureName, port.name)
                          .message(nn::pb::preprocessing::kScaler, scaler));
    return x;
  }

  void add_output(Port& port, Value y) {
    const Frame frame = has_exact_ranks() ? out_->usual_frame(y)
                                          : chosen_frame(port).value_or(out_->usual_frame(y));
    // No layer moves the batch, and where it lies the axes of size 1 may have no place.
    const bool stays = !has_exact_ranks() && !chosen_frame(port) && y.constant() == nullptr &&
                       frame.embed(y.shape())[1] != out_->any(y).shape[1] &&
                       without_ones(y.shape()) == without_ones(out_->any(y).shape);
    const Blob blob = stays ? out_->any(y) : out_->framed(y, frame);
    if (!out_->layers().publish(blob, port.name)) {
      out_->layers().publish(out_->add(nn::linear_activation(1, 0), {blob}, blob.shape), port.name);
    }
    if (port.role == Role::kScores) settings_.string(field::kLabelProbabilityLayerName, port.name);
    if (!has_exact_ranks() && port.role == Role::kArray) declare_mapped(port, frame, blob.shape);
  }

  Writer encode() {
    Writer network = out_->layers().encode(has_exact_ranks());
    network.fields(settings_);
    if (has_exact_ranks())
      network.integer(field::kArrayInputShapeMapping, 1).integer(field::kImageInputShapeMapping, 1);
    Writer description = write_description(signature_, metadata_);
    int form = proto::model::kNeuralNetwork;
    if (signature_.labels) {
      form = proto::model::kNeuralNetworkClassifier;
      write_labels(network, signature_.labels, field::kStringClassLabels, field::kInt64ClassLabels);
    } else if (options_.is_regressor) {
      form = proto::model::kNeuralNetworkRegressor;
      description.string(proto::model_description::kPredictedFeatureName,
                         signature_.outputs.front().name);
    }
    return Writer()
        .integer(proto::model::kSpecificationVersion, spec_)
        .message(proto::model::kDescription, description)
        .message(form, network);
  }

  const Model& model_;
  const NetworkOptions& options_;
  int spec_;
  std::unique_ptr<Emitter> out_;
  Signature signature_;
  Metadata metadata_;
  Writer settings_;  ///< The network's fields beside its layers.
  nn::Blobs inputs_;
  std::unordered_set<const Node*> absorbed_;
};

}  // namespace

std::unique_ptr<Target> network_target(const Version& version) {
  return std::make_unique<NetworkTarget>(version);
}

Network write_network(const Model& model, const Version& version, const NetworkOptions& options) {
  return NetworkWriter(model, version, options).write();
}

}  // namespace pippin::coreml
