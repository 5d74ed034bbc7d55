#include "delegate/backend.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/lists.h"
#include "engines/core_ml_engine.h"
#include "ops/elementwise.h"
#include "targets/coreml/network/backend.h"
#include "targets/coreml/program/backend.h"

namespace pippin::delegate {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<Backend> backend_for(const Settings& settings) {
  TargetOptions options{
      .numerics = {settings.precision == "fp16" ? Precision::kFp16 : Precision::kFp32}};
  if (settings.coreml_version == 0) return program_backend(options);
  options.system = settings.coreml_version == 2 ? "ios12" : "ios13";
  return network_backend(options);
}

/// Refuses with the first obstacle.
Module compiled(Model model, Backend& backend) {
  const Edits none;
  Module module(std::move(model));
  const Obstacles obstacles =
      run_passes(module, chain({interface_pass(none)}, backend.passes())).obstacles;
  if (!obstacles.empty()) refuse("{}", obstacles.front().reason);
  return module;
}

/// Core ML where the build has it, unless the environment chooses.
std::string engine_name() {
  return has_core_ml() && std::getenv("PIPPIN_ENGINE") == nullptr ? "coreml" : "";
}

}  // namespace

void check_settings(const Settings& settings) {
  const ReadOptions options;
  ModelBuilder smallest(options);
  smallest.add_output({"y", {}}, relu(smallest.add_input({"x", Type(DType::kFloat32, {1})})));
  in_context(fmt::format("coreml_version {}", settings.coreml_version),
             [&] { check_convertible(smallest.finish(), settings); });
}

void check_convertible(Model model, const Settings& settings) {
  compiled(std::move(model), *backend_for(settings));
}

/// A new folder among the system's temporary files, for as long as the object lives.
class CompiledModel::ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "pippin-XXXXXX") {
    require(mkdtemp(path_.data()) != nullptr, "cannot make the folder {}", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

CompiledModel::CompiledModel(Model model, const Settings& settings, const std::string& name)
    : scratch_(std::make_unique<ScratchFolder>()) {
  for (const Port& port : model.signature.inputs) input_names_.push_back(port.name);
  // It runs from a private file, as another delegate may write the same name in the kept folder.
  const fs::path written =
      scratch_->path() + "/" + name + (settings.coreml_version == 0 ? ".mlpackage" : ".mlmodel");
  const std::unique_ptr<Backend> backend = backend_for(settings);
  backend->write(compiled(std::move(model), *backend), written);
  if (!settings.model_folder.empty()) {
    const fs::path kept = settings.model_folder / written.filename();
    fs::create_directories(settings.model_folder);
    fs::copy(written, kept, fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }
  engine_ = open_engine(ModelFile(written), {.name = engine_name()});
}

CompiledModel::~CompiledModel() = default;

Tensors CompiledModel::run(const Tensors& inputs) const {
  Arrays feeds;
  for (size_t i = 0; i < inputs.size(); ++i) feeds.push_back({input_names_[i], inputs[i]});
  Tensors results;
  for (const Array& output : engine_->predict(feeds)) results.push_back(output.tensor);
  return results;
}

}  // namespace pippin::delegate
