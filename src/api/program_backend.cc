#include "api/backend.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/program/write/write.h"
#include "passes/interface.h"
#include "passes/legalise.h"
#include "passes/narrow.h"
#include "passes/precision.h"

namespace pippin {
namespace {

class ProgramBackend : public Backend {
 public:
  explicit ProgramBackend(const ConvertOptions& options) : options_(options) {
    if (options.target.empty()) return;
    version_ = &coreml::version_named(options.target);
    require(version_->spec >= coreml::kIos15,
            "a package needs ios15 or later; for {}, write a .mlmodel", options.target);
  }

  std::string format() const override { return "Core ML ML Program"; }
  std::string target() const override { return std::string(version_->ios); }
  std::string precision() const override {
    return options_.precision == Precision::kFp32 ? "fp32" : "fp16";
  }
  bool may_replace_folder(const std::string& path) const override {
    return coreml::is_package(path);
  }

  std::vector<Obstacle> prepare(Model& model) override {
    if (version_ == nullptr) version_ = &coreml::oldest_good_version(model);
    const coreml::ProgramTarget target(*version_);
    std::vector<Obstacle> obstacles =
        fit_interface(model, {.has_fp16 = version_->spec >= coreml::kIos16});
    for (const Obstacle& obstacle : coreml::check_interface(model.signature, *version_))
      obstacles.push_back(obstacle);
    if (options_.precision == Precision::kFp32) compute_in_fp32(model.graph);
    for (const Obstacle& obstacle : legalise(model.graph, target)) obstacles.push_back(obstacle);
    if (obstacles.empty()) obstacles = narrow_to_32_bits(model);
    if (!obstacles.empty()) return obstacles;
    if (options_.precision != Precision::kFp32) compute_in_fp16(model.graph);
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
  const ConvertOptions& options_;
  const coreml::Version* version_ = nullptr;
};

}  // namespace

std::unique_ptr<Backend> program_backend(const ConvertOptions& options) {
  return std::make_unique<ProgramBackend>(options);
}

}  // namespace pippin
