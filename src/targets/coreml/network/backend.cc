#include "targets/coreml/network/backend.h"

#include "base/lists.h"
#include "formats/coreml/program/write/write.h"
#include "ir/rewriter.h"
#include "ops/classical.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "targets/coreml/classifiers.h"
#include "targets/coreml/interface.h"
#include "targets/coreml/narrow.h"
#include "targets/coreml/network/classical.h"
#include "targets/coreml/network/crops.h"
#include "targets/coreml/network/custom_layers.h"
#include "targets/coreml/program/backend.h"
#include "targets/coreml/roles.h"
#include "tuning/compress.h"
#include "tuning/precision.h"

namespace pippin {
namespace {

using coreml::Version;
using coreml::version_of_spec;

Model copy_of(const Model& model) {
  return {model.format,
          Rewriter(folder()).run(model.graph),
          model.signature,
          model.metadata,
          {},
          model.op_counts,
          model.notices};
}

void drop_roles(Signature& signature) {
  for (Port& port : signature.inputs) port.role = Port::Role::kArray;
  for (Port& port : signature.outputs) port.role = Port::Role::kArray;
  signature.labels = {};
}

/// iOS 13, unless iOS 14 has a layer for what would otherwise be spelled out.
const Version& oldest_good_version(const Model& model) {
  const auto older = coreml::network_target(version_of_spec(coreml::kIos13));
  const auto newer = coreml::network_target(version_of_spec(coreml::kIos14));
  bool gains = false;
  for_each_node(model.graph, [&](const Node& node) {
    const auto is_known = [](Value value) { return !value || value.type().is_ranked(); };
    if (std::ranges::all_of(chain(node.inputs, node.outputs()), is_known))
      gains = gains || (older->check(node) && !newer->check(node));
  });
  return version_of_spec(gains ? coreml::kIos14 : coreml::kIos13);
}

Ints parse_axes(const std::string& name, const std::string& text) {
  Ints axes;
  for (size_t i = 0; i < text.size(); i += 2) {
    const bool is_axis =
        '0' <= text[i] && text[i] <= '4' && (i + 1 == text.size() || text[i + 1] == ',');
    require(is_axis && (axes.empty() || axes.back() < text[i] - '0'),
            "--axes {}={}: expected rising numbers from 0 to 4, such as 1,2,3,4", name, text);
    axes.push_back(text[i] - '0');
  }
  return axes;
}

bool has_integer_data(const Signature& signature) {
  const auto is_whole = [](const Port& port) {
    return port.type.is_tensor() && is_integer(port.type.dtype());
  };
  return std::ranges::any_of(chain(signature.inputs, signature.outputs), is_whole);
}

class NetworkBackend : public Backend {
 public:
  explicit NetworkBackend(const ConvertOptions& options) : options_(options) {
    // Later systems brought nothing to this format.
    if (!options.target.empty())
      version_ =
          &version_of_spec(std::min(coreml::version_named(options.target).spec, coreml::kIos14));
    settings_ = {.half_weights = options.precision != Precision::kFp32,
                 .is_regressor = options.app.regressor};
    for (const auto& [name, text] : options.app.axes) settings_.axes[name] = parse_axes(name, text);
    require(settings_.axes.empty() || (version_ != nullptr && version_->spec < coreml::kIos13),
            "--axes is for the targets ios11.2 and ios12");
  }

  std::string format() const override { return format_; }
  std::string target() const override { return std::string(version_->ios); }
  std::string precision() const override { return precision_; }
  bool compresses() const override { return true; }

  std::vector<Obstacle> prepare(Model& model) override {
    precision_ = settings_.half_weights ? "fp16 weights" : "fp32 weights";
    require_ports_for_axes(model.signature);
    recognise_classifier(model, /*has_classical_forms=*/true);
    if (is_classical(model.graph)) return prepare_classical(model);
    Compression compression;
    if (!options_.weights.empty()) {
      compression = compression_named(options_.weights);
      compression.for_network = true;
      precision_ = options_.weights + " weights";
    }
    hand_roles_to_core_ml(model, options_.app);
    if (delay_crops(model.graph)) optimise(model.graph);
    if (version_ == nullptr) version_ = &oldest_good_version(model);
    if (options_.app.custom_layers) add_custom_layers(model);
    const Model untouched = copy_of(model);
    coreml::Network network = build(model, *version_, settings_, compression);
    if (!network.obstacles.empty()) return chain(network.obstacles, way_out(untouched));
    refuse_unless(network.model.size() <= INT32_MAX,
                  "a .mlmodel holds at most 2 GiB, and this one needs {}; write a .mlpackage",
                  format_bytes(network.model.size()));
    message_ = std::move(network.model);
    model.signature = network.signature;
    if (has_integer_data(model.signature)) {
      model.notices.emplace_back(
          "a network computes in floats: integers are exact up to 16777216 on the CPU, and up to "
          "2048 elsewhere");
    }
    return {};
  }

  void write(const Model& /*model*/, const std::string& path) const override {
    message_.save(path);
  }

 private:
  static coreml::Network build(Model& model, const Version& version,
                               const coreml::NetworkOptions& settings,
                               Compression compression = {}) {
    const std::vector<Obstacle> obstacles = legalise_network(model, version);
    if (obstacles.empty()) compress_weights(model.graph, compression);
    return obstacles.empty() ? coreml::write_network(model, version, settings)
                             : coreml::Network{.obstacles = obstacles};
  }

  std::vector<Obstacle> prepare_classical(Model& model) {
    require(options_.weights.empty(), "--weights is for neural networks");
    if (version_ == nullptr) version_ = &version_of_spec(coreml::kIos13);
    if (!opaque_nodes(model.graph).empty()) return opaque_nodes(model.graph);
    try {
      coreml::ClassicalModel written = as_classical_model(model, *version_, options_.app);
      message_ = std::move(written.model);
      model.signature = written.signature;
      format_ = written.format;
      precision_.clear();
      return {};
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kUnsupported) throw;
      return {{"the model", error.what()}};
    }
  }

  void require_ports_for_axes(const Signature& signature) const {
    for (const auto& [name, axes] : settings_.axes) {
      const auto is_it = [&name = name](const Port& port) {
        return port.role == Port::Role::kArray && (port.name == name || port.source_name == name);
      };
      require(std::ranges::any_of(chain(signature.inputs, signature.outputs), is_it),
              "--axes: there is no array '{}' among the inputs and outputs", name);
    }
  }

  /// A node goes whole, not the pieces of it that are left after a failed attempt.
  void add_custom_layers(Model& model) const {
    make_custom_layers(model, [](const Node&) { return false; });
    Model trial = copy_of(model);
    const std::vector<Obstacle> obstacles = legalise_network(trial, *version_);
    if (obstacles.empty() || !opaque_nodes(model.graph).empty()) return;
    const auto target = coreml::network_target(*version_);
    make_custom_layers(model, [&](const Node& node) {
      const auto is_about_it = [&](const Obstacle& obstacle) {
        return obstacle.node == node.label();
      };
      return std::ranges::any_of(obstacles, is_about_it) && target->check(node);
    });
  }

  /// Names the oldest later target that takes the model, if there is one.
  std::vector<Obstacle> way_out(const Model& model) const {
    if (!opaque_nodes(model.graph).empty()) return {};
    for (int spec = version_->spec + 1; spec <= coreml::kIos15; ++spec) {
      const Version& later = version_of_spec(spec);
      const ConvertOptions as_package{
          .output = "", .target = std::string(later.ios), .precision = Precision::kFp32};
      Model trial = copy_of(model);
      const bool is_program = spec == coreml::kIos15;
      if (is_program) drop_roles(trial.signature);
      if (!(is_program ? program_backend(as_package)->prepare(trial)
                       : build(trial, later, {}).obstacles)
               .empty())
        continue;
      return {{"the model", fmt::format("the oldest target that takes it is {}{}", later.ios,
                                        is_program ? ", as a .mlpackage" : "")}};
    }
    return {};
  }

  const ConvertOptions& options_;
  const Version* version_ = nullptr;
  coreml::NetworkOptions settings_;
  std::string format_ = "Core ML NeuralNetwork";
  std::string precision_;
  wire::Writer message_;
};

}  // namespace

std::vector<Obstacle> legalise_network(Model& model, const Version& version) {
  const auto target = coreml::network_target(version);
  std::vector<Obstacle> obstacles = fit_interface(model, {.has_fp16 = false});
  obstacles = chain(obstacles, coreml::check_interface(model.signature, version));
  for (const Port& port : model.signature.inputs) {
    if (version.spec < coreml::kIos12 && port.type.is_ranked() && !port.type.is_static()) {
      obstacles.push_back({fmt::format("input '{}'", port.name), "a flexible shape needs ios12"});
    }
  }
  compute_in_fp32(model.graph);
  obstacles = chain(obstacles, legalise(model.graph, *target));
  if (obstacles.empty()) obstacles = narrow_to_32_bits(model);
  if (obstacles.empty()) obstacles = legalise(model.graph, *target);
  if (!obstacles.empty()) return obstacles;
  if (delay_crops(model.graph)) obstacles = legalise(model.graph, *target);
  coreml::make_names_legal(model.signature);
  for (size_t i = 0; i < model.graph.results.size(); ++i)
    model.signature.outputs[i].type = model.graph.results[i].type();
  return obstacles;
}

std::unique_ptr<Backend> network_backend(const ConvertOptions& options) {
  return std::make_unique<NetworkBackend>(options);
}

}  // namespace pippin
