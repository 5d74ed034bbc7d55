#include "targets/coreml/program/backend.h"

#include "base/lists.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "decoders/stacking.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/program/read/faults.h"
#include "formats/coreml/program/write/write.h"
#include "passes/attention.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "passes/weights.h"
#include "targets/coreml/interface.h"
#include "targets/coreml/program/attention_forms.h"
#include "targets/coreml/program/placement.h"
#include "targets/coreml/program/states.h"
#include "targets/coreml/roles.h"
#include "targets/narrow.h"
#include "targets/neural_engine/detours.h"
#include "targets/neural_engine/long_axes.h"
#include "targets/overflow.h"
#include "tuning/tuner.h"

namespace pippin {
namespace {

int oldest_spec_for(const Compression& weights) {
  int spec = weights.quantises_activations ? coreml::kIos17
             : weights.chooses_forms       ? coreml::kIos16
                                           : coreml::kIos15;
  for (const WeightForm& form : weights.named_forms()) {
    const bool is_plain = form.kind == WeightForm::Kind::kPalette
                              ? form.bits != 3 && form.group == 0
                              : form.bits == 8 && form.block == 0;
    spec = std::max(spec, is_plain ? coreml::kIos16 : coreml::kIos18);
  }
  return spec;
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
                  needed == coreml::kIos17 ? Option{"activations", "int8"}
                                           : Option{"weights", to_string(options.numerics.weights)},
                  coreml::version_of_spec(needed).ios);
  }

  Passes passes() override {
    const Passes before{
        tuner_.survey(),
        tuner_.unquantise(),
        optimise_pass(),
        each_function("group-queries", group_queries),
        each_function("roles",
                      [this](Model& model) {
                        hand_roles_to_core_ml(model, options_.core_ml.predicted_name);
                      }),
        {"choose-target", [this](Module& module) { return choose_version(module); }},
        each_function("fit-ports", [this](Model& model) { return fit_ports(model); }),
        tolerant(each_function("check-integers", find_overflow)),
        tolerant(tuner_.widen()),
        tolerant(each_function("legalise",
                               [this](Graph& graph) { return legalise_without_detours(graph); })),
        each_function("narrow", narrow_to_32_bits),
        tuner_.lower_precision(),
        share_weights_pass(),
        tuner_.compress([this] { return storage(); }),
    };
    return chain(before, passes_after_compression());
  }

  void write(const Module& module, const std::string& path) const override {
    // A stack cannot span the parts of a split model, so each file stacks its own states.
    const std::optional<Module> stacked = with_stacked_states(module);
    coreml::write_program(stacked ? *stacked : module, *version_, path, options_.progress);
    coreml::check_new_package(path);
  }

  int64_t size_of(const Module& module) const override {
    const std::optional<Module> stacked = with_stacked_states(module);
    return coreml::program_size(stacked ? *stacked : module, *version_);
  }

  OutputFacts facts() const override {
    return {"Core ML ML Program", version_ != nullptr ? std::string(version_->ios) : "",
            tuner_.precision(), tuner_.report(), tuner_.compression()};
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
  Passes passes_after_compression() const {
    const auto split_layers = [this](Module& module) {
      if (tuner_.uses_halves()) split_long_layers(module);
      return Diagnostics();
    };
    return {
        {"split-layers", split_layers},
        each_function("pad-states",
                      [this](Model& model) {
                        if (tuner_.uses_halves()) pad_states(model);
                      }),
        each_function("untranspose-attention", untranspose_attention),
        each_function("fuse-attention",
                      [this](Graph& graph) {
                        if (version_->spec >= coreml::kIos18) fuse_attention(graph);
                      }),
        each_function("legalise-again", [this](Graph& graph) { return legalise(graph, target()); }),
        each_function("interrupt-attention", interrupt_batched_attention),
        each_function("name-ports",
                      [](Model& model) {
                        coreml::make_names_legal(model.signature);
                        update_output_types(model);
                      }),
        manifest_pass(),
    };
  }

  coreml::ProgramTarget target() const { return coreml::ProgramTarget(*version_); }

  WeightStorage storage() const {
    const auto weigh = [this](Module module) {
      const Obstacles obstacles = run_passes(module, passes_after_compression()).obstacles;
      refuse_unless(obstacles.empty(), "cannot convert for {}:\n{}", version_->ios,
                    describe(obstacles));
      return options_.output_size(module);
    };
    return {.has_3_bits = version_->spec >= coreml::kIos18, .weigh = weigh};
  }

  Obstacles legalise_without_detours(Graph& graph) const {
    if (!tuner_.uses_halves()) return legalise(graph, target());
    avoid_detours(graph, target());
    if (is_legal(graph, target())) return {};
    Obstacles obstacles = legalise(graph, target());
    if (!obstacles.empty()) return obstacles;
    avoid_detours(graph, target());  // Spelling an op out makes further ones.
    return legalise(graph, target());
  }

  Diagnostics choose_version(const Module& module) {
    int spec = oldest_spec_for(options_.numerics.weights);
    for (const Model& model : module.functions) {
      spec = std::max(spec, coreml::oldest_good_version(model).spec);
      // Fusing it is the one cure that has been seen to work on the GPU.
      if (has_transposed_attention(model.graph)) spec = std::max(spec, coreml::kIos18);
    }
    if (module.functions.size() > 1) spec = std::max(spec, coreml::kIos18);
    if (version_ == nullptr) version_ = &coreml::version_of_spec(spec);

    return {};
  }

  Obstacles fit_ports(Model& model) const {
    const auto has_range = [](const Port& port) {
      return port.type.is_ranked() && !port.type.is_static() && port.shapes.empty();
    };
    if (tuner_.uses_halves() && std::ranges::any_of(model.signature.inputs, has_range)) {
      model.notices.add(
          "range_of_sizes",
          "a range of sizes keeps a model off the Neural Engine; a list such as {} does not",
          keeps_state(model.signature) ? Option{"chunk", "1,64"}
                                       : Option{"dim", "32,64,128", "NAME"});
    }
    const Obstacles obstacles =
        fit_interface(model, {.has_fp16 = version_->spec >= coreml::kIos16});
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
