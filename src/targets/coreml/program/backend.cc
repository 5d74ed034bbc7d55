#include "targets/coreml/program/backend.h"

#include "base/lists.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/program/write/write.h"
#include "measure/samples.h"
#include "ops/classical.h"
#include "passes/attention.h"
#include "passes/legalise.h"
#include "targets/coreml/interface.h"
#include "targets/coreml/narrow.h"
#include "targets/coreml/roles.h"
#include "tuning/compress.h"
#include "tuning/precision.h"

namespace pippin {
namespace {

class ProgramBackend : public Backend {
 public:
  explicit ProgramBackend(const ConvertOptions& options) : options_(options) {
    if (!options.weights.empty()) {
      compression_ = compression_named(options.weights);
      oldest_spec_ =
          compression_.kind == Compression::Kind::kInt4 ? coreml::kIos18 : coreml::kIos16;
    }
    if (options.target.empty()) return;
    version_ = &coreml::version_named(options.target);
    require(version_->spec >= coreml::kIos15,
            "a package needs ios15 or later; for {}, write a .mlmodel", options.target);
    refuse_unless(version_->spec >= oldest_spec_, "--weights {} needs {} or later", options.weights,
                  coreml::version_of_spec(oldest_spec_).ios);
  }

  std::string format() const override { return "Core ML ML Program"; }
  std::string target() const override { return std::string(version_->ios); }
  std::string precision() const override {
    return !report_ ? "fp32" : report_->kept.empty() ? "fp16" : "mixed";
  }
  bool may_replace_folder(const std::string& path) const override {
    return coreml::is_package(path);
  }

  std::optional<PrecisionReport> precision_report() const override { return report_; }
  bool compresses() const override { return true; }

  std::vector<Obstacle> prepare(Model& model) override {
    make_samples(model);  // While an image is still pixels.
    hand_roles_to_core_ml(model, options_.app);
    if (is_classical(model.graph) && options_.precision != Precision::kFp32) {
      options_.precision = Precision::kFp32;
      model.notices.emplace_back(
          "a classical model's thresholds and features need fp32, so it is kept; a .mlmodel has "
          "Core ML's own forms for it");
    }
    if (options_.app.regressor) {
      model.notices.emplace_back("an ML Program has no form for regressors, and needs none");
    }
    if (version_ == nullptr) {
      version_ =
          &coreml::version_of_spec(std::max(coreml::oldest_good_version(model).spec, oldest_spec_));
    }

    const coreml::ProgramTarget target(*version_);

    std::vector<Obstacle> obstacles =
        fit_interface(model, {.has_fp16 = version_->spec >= coreml::kIos16});
    obstacles = chain(obstacles, coreml::check_interface(model.signature, *version_));
    if (options_.precision == Precision::kFp32) compute_in_fp32(model.graph);
    obstacles = chain(obstacles, legalise(model.graph, target));
    if (obstacles.empty()) obstacles = narrow_to_32_bits(model);
    if (!obstacles.empty()) return obstacles;

    lower_precision(model);
    compress_weights(model.graph, compression_);
    if (version_->spec >= coreml::kIos18) fuse_attention(model.graph);
    coreml::make_names_legal(model.signature);
    obstacles = legalise(model.graph, target);
    for (size_t i = 0; i < model.graph.results.size(); ++i) {
      model.signature.outputs[i].type = model.graph.results[i].type();
    }
    return obstacles;
  }

  void write(const Model& model, const std::string& path) const override {
    coreml::write_program(model, *version_, path, options_.progress);
  }

 private:
  /// Seeded ones follow the source's types, so they are made before the interface changes.
  void make_samples(const Model& model) {
    samples_ = options_.verification.samples;
    if (options_.state && !samples_.empty()) samples_.resize(1);  // The others are later steps.
    if (options_.state && samples_.empty())
      samples_ = {seeded_step(model, 0, std::min<int64_t>(*options_.state, 8))};
    if (options_.precision != Precision::kAuto || !samples_.empty()) return;
    try {
      samples_ = {seeded_sample(model, /*positive=*/false)};
      spare_sample_ = seeded_sample(model, /*positive=*/true);
    } catch (const Error&) {
      samples_ = {{}};  // Such an input is an obstacle too, and is reported as one.
    }
  }

  void lower_precision(Model& model) {
    if (options_.precision == Precision::kFp16) report_ = lower_by_guards(model);
    if (options_.precision != Precision::kAuto) return;
    const double min_snr = options_.verification.min_snr.value_or(kDefaultAutoSnr);
    report_ = lower_by_search(model, samples_, spare_sample_, min_snr, options_.progress);
    if (report_->snr && options_.verification.samples.empty()) {
      model.notices.emplace_back(
          "fp16 was checked on seeded inputs; real ones, given with --inputs, are a better test");
    }
  }

  ConvertOptions options_;
  Compression compression_;
  int oldest_spec_ = coreml::kIos15;
  std::vector<Arrays> samples_;
  Arrays spare_sample_;
  std::optional<PrecisionReport> report_;
  const coreml::Version* version_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> program_backend(const ConvertOptions& options) {
  return std::make_unique<ProgramBackend>(options);
}

}  // namespace pippin
