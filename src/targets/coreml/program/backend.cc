#include "targets/coreml/program/backend.h"

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/program/write/write.h"
#include "passes/attention.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "targets/coreml/interface.h"
#include "targets/coreml/narrow.h"
#include "targets/coreml/program/placement.h"
#include "targets/coreml/roles.h"
#include "tuning/tuner.h"
#include "targets/neural_engine/detours.h"
#include "targets/neural_engine/long_axes.h"
#include "passes/weights.h"

namespace pippin {
namespace {

int oldest_spec_for(const Compression& weights) {
  if (weights.kind == Compression::Kind::kNone) return coreml::kIos15;
  return weights.kind == Compression::Kind::kInt4 ? coreml::kIos18 : coreml::kIos16;
}

class ProgramBackend : public Backend {
 public:
  explicit ProgramBackend(const TargetOptions& options)
      : options_(options), tuner_(options.numerics, options.progress) {
    if (options.system.empty()) return;
    version_ = &coreml::version_named(options.system);
    require(version_->spec >= coreml::kIos15,
            "a package needs ios15 or later; for {}, write a .mlmodel", options.system);
    const int needed = oldest_spec_for(options.numerics.weights);
    refuse_unless(version_->spec >= needed, "{} needs {} or later",
                  Option{"weights", to_string(options.numerics.weights)},
                  coreml::version_of_spec(needed).ios);
  }

  Passes passes() override {
    const auto legalise_for_version = [this](Graph& graph) {
      return legalise(graph, coreml::ProgramTarget(*version_));
    };
    const auto stay_on_unit = [this](Graph& graph) {
      if (tuner_.uses_halves()) avoid_detours(graph, coreml::ProgramTarget(*version_));
    };
    const auto legalise_without_detours = [=](Graph& graph) {
      stay_on_unit(graph);
      const Obstacles obstacles = legalise_for_version(graph);
      if (!obstacles.empty()) return obstacles;
      stay_on_unit(graph);  // Spelling an op out makes further ones.
      return legalise_for_version(graph);
    };
    return {
        tuner_.survey(),
        tuner_.unquantise(),
        optimise_pass(),
        each_function("roles",
                      [this](Model& model) {
                        hand_roles_to_core_ml(model, options_.core_ml.predicted_name);
                      }),
        {"choose-target", [this](Module& module) { return choose_version(module); }},
        each_function("fit-ports", [this](Model& model) { return fit_ports(model); }),
        tolerant(tuner_.widen()),
        tolerant(each_function("legalise", legalise_without_detours)),
        each_function("narrow", narrow_to_32_bits),
        tuner_.lower_precision(),
        share_weights_pass(),
        tuner_.compress(),
        {"split-layers",
         [this](Module& module) {
           if (tuner_.uses_halves()) split_long_layers(module);
           return Obstacles();
         }},
        each_function("fuse-attention",
                      [this](Graph& graph) {
                        if (version_->spec >= coreml::kIos18) fuse_attention(graph);
                      }),
        each_function("legalise-again", legalise_for_version),
        each_function("name-ports",
                      [](Model& model) {
                        coreml::make_names_legal(model.signature);
                        update_output_types(model);
                      }),
    };
  }

  void write(const Module& module, const std::string& path) const override {
    coreml::write_program(module, *version_, path, options_.progress);
  }

  OutputFacts facts() const override {
    return {"Core ML ML Program", version_ != nullptr ? std::string(version_->ios) : "",
            tuner_.precision(), tuner_.report()};
  }
  std::optional<Placement> placement(const std::string& path) const override {
    return estimate_placement(path);
  }
  bool holds_functions() const override {
    return version_ == nullptr || version_->spec >= coreml::kIos18;
  }

  bool may_replace_folder(const std::string& path) const override {
    return coreml::is_package(path);
  }

 private:
  Obstacles choose_version(const Module& module) {
    int spec = oldest_spec_for(options_.numerics.weights);
    for (const Model& model : module.functions) spec = std::max(spec, coreml::oldest_good_version(model).spec);
    if (module.functions.size() > 1) spec = std::max(spec, coreml::kIos18);
    if (version_ == nullptr) version_ = &coreml::version_of_spec(spec);
    
    return {};
  }

  Obstacles fit_ports(Model& model) const {
    const auto has_range = [](const Port& port) {
      return port.type.is_ranked() && !port.type.is_static() && port.shapes.empty();
    };
    if (tuner_.uses_halves() && std::ranges::any_of(model.signature.inputs, has_range)) {
      model.notices.push_back(fmt::format(
          "a range of sizes keeps a model off the Neural Engine; a list such as {} does not",
          Option{"dim", "32,64,128", "NAME"}));
    }
    const Obstacles obstacles = fit_interface(model, {.has_fp16 = version_->spec >= coreml::kIos16});
    return chain(obstacles, coreml::check_interface(model.signature, *version_));
  }

  TargetOptions options_;
  Tuner tuner_;
  const coreml::Version* version_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> program_backend(const TargetOptions& options) {
  return std::make_unique<ProgramBackend>(options);
}

}  // namespace pippin
