#include "targets/coreai/backend.h"

#include "base/lists.h"
#include "base/option.h"
#include "formats/coreai/read/read.h"
#include "formats/coreai/write/write.h"
#include "ir/spelling.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "passes/weights.h"
#include "targets/coreai/interface.h"
#include "targets/coreai/language.h"
#include "targets/coreai/narrow.h"
#include "targets/coreai/sizes.h"
#include "targets/overflow.h"
#include "tuning/tuner.h"

namespace pippin {
namespace {

Obstacles legalise_for_core_ai(Graph& graph) { return legalise(graph, coreai::CoreAiTarget()); }

Passes passes_after_compression(const CoreAiOptions& options) {
  return {options.cpu_only ? each_function("legalise-again", legalise_for_core_ai)
                           : each_function("narrow-again", narrow_for_core_ai),
          each_function("name-ports", make_port_names_distinct), manifest_pass(),
          each_function("language-runtime", fit_language_runtime)};
}

int64_t weigh(Module module, const TargetOptions& options) {
  const Obstacles obstacles =
      run_passes(module, passes_after_compression(options.core_ai)).obstacles;
  refuse_unless(obstacles.empty(), "cannot convert for Core AI:\n{}", describe(obstacles));
  return options.output_size(module);
}

class CoreAiBackend : public Backend {
 public:
  explicit CoreAiBackend(const TargetOptions& options)
      : options_(options), tuner_(options.numerics, options.progress) {
    require(options.system.empty() || has_core_ai(options.system),
            "an .aimodel is for ios27 (macos27); for {}, write a .mlpackage", options.system);
    refuse_unless(!options.core_ml.detector,
                  "{} makes a pipeline for Vision, which is Core ML's; for an .aimodel, suppress "
                  "boxes with {}",
                  Option{"detector"}, Option{"post"});
  }

  std::optional<Model> adopt(const ModelFile& source, const Selection& selection,
                             const Edits& edits, Notices& notices) override {
    // Apple's language runtime takes one file, and integers of 32 bits.
    if (options_.max_part || options_.core_ai.cpu_only) return {};
    return read_for_language_runtime(source, selection, edits, notices);
  }

  Passes passes() override {
    const auto fit_ports = [this](Model& model) {
      return fit_core_ai_interface(model, options_.core_ml.predicted_name, options_.core_ai);
    };
    const bool keeps_64_bits = options_.core_ai.cpu_only;
    const auto narrow = [keeps_64_bits](Model& model) {
      return keeps_64_bits ? Obstacles() : narrow_for_core_ai(model);
    };
    const auto check_integers = [keeps_64_bits](Model& model) {
      return keeps_64_bits ? Obstacles() : find_overflow(model);
    };
    const auto weigh_file = [this](Module module) { return weigh(std::move(module), options_); };
    const Passes before{
        tuner_.survey(),
        tuner_.unquantise(),
        optimise_pass(),
        each_function("fit-ports", fit_ports),
        tolerant(each_function("check-integers", check_integers)),
        tolerant(tuner_.widen()),
        tolerant(each_function("legalise",
                               keeps_64_bits ? legalise_for_core_ai : legalise_before_narrowing)),
        each_function("shapes-from-inputs", compute_shapes_from_inputs),
        each_function("narrow", narrow),
        tuner_.lower_precision(),
        share_weights_pass(),
        tuner_.compress([=] { return WeightStorage{.has_3_bits = true, .weigh = weigh_file}; }),
    };
    return chain(before, passes_after_compression(options_.core_ai));
  }

  void write(const Module& module, const std::string& path) const override {
    coreai::write(module, path, options_.progress);
  }

  int64_t size_of(const Module& module) const override { return coreai::size_at_most(module); }

  OutputFacts facts() const override {
    return {"Core AI", coreai::CoreAiTarget().name(), tuner_.precision(), tuner_.report(),
            tuner_.compression()};
  }
  bool holds_functions() const override { return true; }
  bool may_replace_folder(const std::string& path) const override { return coreai::is_model(path); }

 private:
  TargetOptions options_;
  Tuner tuner_;
};

}  // namespace

bool has_core_ai(std::string_view system) { return system == "ios27" || system == "macos27"; }

std::unique_ptr<Backend> core_ai_backend(const TargetOptions& options) {
  return std::make_unique<CoreAiBackend>(options);
}

}  // namespace pippin
