#include "targets/coreml/network/backend.h"

#include "base/lists.h"
#include "base/option.h"
#include "compression/compress.h"
#include "formats/coreml/network/write/compressed.h"
#include "manifest/storage.h"
#include "ops/classical.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "targets/classifiers.h"
#include "targets/coreml/network/classical.h"
#include "targets/coreml/network/crops.h"
#include "targets/coreml/network/custom_layers.h"
#include "targets/coreml/network/legalise.h"
#include "targets/coreml/program/backend.h"
#include "targets/coreml/roles.h"

namespace pippin {
namespace {

using coreml::Version;
using coreml::version_of_spec;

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

bool has_integer_data(const Signature& signature) {
  const auto is_whole = [](const Port& port) {
    return port.type.is_tensor() && is_integer(port.type.dtype());
  };
  return std::ranges::any_of(chain(signature.inputs, signature.outputs), is_whole);
}

bool takes_as_network(const Model& model, const Version& version) {
  Model trial = model.clone(folder());
  return legalise_network(trial, version).empty() &&
         coreml::write_network(trial, version, {}).obstacles.empty();
}

bool takes_as_program(const Model& model, const Version& version) {
  Module trial(model.clone(folder()));
  drop_roles(trial.main().signature);
  const auto backend =
      program_backend({.system = std::string(version.ios), .numerics = {Precision::kFp32}});
  return run_passes(trial, backend->passes()).obstacles.empty();
}

/// A node goes whole, not the pieces of it that are left after a failed attempt.
void add_custom_layers(Model& model, const Version& version) {
  make_custom_layers(model, [](const Node&) { return false; });
  Model trial = model.clone(folder());
  const Obstacles obstacles = legalise_network(trial, version);
  if (obstacles.empty() || !opaque_nodes(model.graph).empty()) return;
  const auto target = coreml::network_target(version);
  make_custom_layers(model, [&](const Node& node) {
    return std::ranges::count(obstacles, node.source, &Obstacle::source) > 0 && target->check(node);
  });
}

/// A network has one table a tensor, or one scale a channel.
Compression for_network(Compression how) {
  const auto fit = [](WeightForm& form) {
    const bool has_usual_blocks = form == weight_form_named("int4");
    refuse_unless(has_usual_blocks || (form.block == 0 && form.group == 0 && !form.is_asymmetric &&
                                       !form.is_scaled),
                  "{} needs an output that ends in .mlpackage", Option{"weights", to_string(form)});
    form.block = 0;
  };
  refuse_unless(!how.chooses_forms, "{} needs an output that ends in .mlpackage",
                Option{"weights", "auto"});
  fit(how.form);
  for (auto& [pattern, form] : how.exceptions) fit(form);
  return how;
}

class NetworkBackend : public Backend {
 public:
  explicit NetworkBackend(const TargetOptions& options)
      : options_(options.core_ml), weights_(for_network(options.numerics.weights)) {
    // Later systems brought nothing to this format.
    if (!options.system.empty())
      version_ =
          &version_of_spec(std::min(coreml::version_named(options.system).spec, coreml::kIos14));
    settings_ = {.half_weights = options.numerics.precision != Precision::kFp32,
                 .is_regressor = options_.regressor};
    settings_.axes = options_.axes;
    require(settings_.axes.empty() || (version_ != nullptr && version_->spec < coreml::kIos13),
            "{} is for the targets ios11.2 and ios12", Option{"axes"});
    const std::string form = to_string(options.numerics.weights);
    precision_ = (!form.empty() ? form : settings_.half_weights ? "fp16" : "fp32") + " weights";
  }

  Passes passes() override {
    const Passes front{
        each_function(
            "roles",
            [this](Model& model) { hand_roles_to_core_ml(model, options_.predicted_name); }),
        each_function("delay-crops",
                      [](Graph& graph) {
                        if (delay_crops(graph)) optimise(graph);
                      }),
        each_function("choose-target", [this](Model& model) { choose_version(model); }),
    };
    const Passes back{
        {"compress",
         [this](Module& module) {
           if (!to_string(weights_).empty())
             compress(module, weights_, {.takes = coreml::nn::takes_compressed_weights});
           return Diagnostics();
         }},
        manifest_pass(),
        each_function("lay-out", [this](Model& model) { return lay_out_network(model); }),
    };
    Passes all{optimise_pass(), {"classical", [this](Module& module) {
                                   const Obstacles obstacles = lay_out_if_classical(module);
                                   return Diagnostics{obstacles, module.main().notices};
                                 }}};
    for (Pass pass :
         chain(front, network_passes([this]() -> const Version& { return *version_; }), back)) {
      pass.run = [this, run = pass.run](Module& module) {
        return is_classical_ ? Diagnostics() : run(module);
      };
      all.push_back(pass);
    }
    return all;
  }

  /// Names the oldest later target that takes the model, if there is one.
  Obstacles advice() const override {
    if (!before_legalising_ || !opaque_nodes(before_legalising_->graph).empty()) return {};
    for (int spec = version_->spec + 1; spec <= coreml::kIos15; ++spec) {
      const Version& later = version_of_spec(spec);
      const bool is_program = spec == coreml::kIos15;
      if (!(is_program ? takes_as_program : takes_as_network)(*before_legalising_, later)) continue;
      return {{"the model", fmt::format("the oldest target that takes it is {}{}", later.ios,
                                        is_program ? ", as a .mlpackage" : "")}};
    }
    return {};
  }

  void write(const Module& /*module*/, const std::string& path) const override {
    message_.save(path);
  }

  OutputFacts facts() const override {
    return {format_, version_ != nullptr ? std::string(version_->ios) : "", precision_};
  }
  bool writes_foreign_nodes() const override { return options_.custom_layers; }

 private:
  void choose_version(Model& model) {
    if (version_ == nullptr) version_ = &oldest_good_version(model);
    if (options_.custom_layers) add_custom_layers(model, *version_);
    before_legalising_ = model.clone(folder());
  }

  Obstacles lay_out_network(Model& model) {
    coreml::Network network = coreml::write_network(model, *version_, settings_);
    if (!network.obstacles.empty()) return network.obstacles;
    refuse_unless(network.model.size() <= INT32_MAX,
                  "a .mlmodel holds at most 2 GiB, and this one needs {}; write a .mlpackage",
                  format_bytes(network.model.size()));
    message_ = std::move(network.model);
    model.signature = network.signature;
    if (has_integer_data(model.signature)) {
      model.notices.add(
          "integers_as_floats",
          "a network computes in floats: integers are exact up to 16777216 on the CPU, and up to "
          "2048 elsewhere");
    }
    return {};
  }

  Obstacles lay_out_if_classical(Module& module) {
    Model& model = module.main();
    require_ports_for_axes(model.signature);
    recognise_classifier(model, /*has_classical_forms=*/true);
    is_classical_ = is_classical(model.graph);
    if (!is_classical_) return {};
    require(to_string(weights_).empty(), "{} is for neural networks", Option{"weights"});
    if (version_ == nullptr) version_ = &version_of_spec(coreml::kIos13);
    if (!opaque_nodes(model.graph).empty()) return opaque_nodes(model.graph);
    store_manifest(module);
    try {
      coreml::ClassicalModel written =
          as_classical_model(model, *version_, options_.predicted_name);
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
              "{}: there is no array '{}' among the inputs and outputs", Option{"axes"}, name);
    }
  }

  CoreMlOptions options_;
  Compression weights_;
  const Version* version_ = nullptr;
  coreml::NetworkOptions settings_;
  std::string format_ = "Core ML NeuralNetwork";
  std::string precision_;
  bool is_classical_ = false;
  std::optional<Model> before_legalising_;
  wire::Writer message_;
};

}  // namespace

std::unique_ptr<Backend> network_backend(const TargetOptions& options) {
  return std::make_unique<NetworkBackend>(options);
}

}  // namespace pippin
