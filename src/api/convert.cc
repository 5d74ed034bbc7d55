#include "api/convert.h"

#include <filesystem>
#include <utility>

#include "api/verify.h"
#include "base/lists.h"
#include "base/output.h"
#include "edits/state.h"
#include "edits/with_steps.h"
#include "formats/coreml/container/package.h"
#include "passes/optimise.h"
#include "report/report.h"
#include "targets/backend.h"
#include "targets/caffe2/backend.h"
#include "targets/coreml/detector.h"
#include "targets/coreml/network/backend.h"
#include "targets/coreml/program/backend.h"
#include "targets/onnx/backend.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<Backend> format_backend(const ConvertOptions& options) {
  fs::path output = options.output;
  if (!output.has_filename()) output = output.parent_path();
  const std::string extension = output.extension();
  require(extension == ".mlmodel" || (!options.app.custom_layers && options.app.axes.empty()),
          "--custom-layers and --axes are for an output that ends in .mlmodel");
  require(extension == ".mlmodel" || extension == ".mlpackage" ||
              (options.app.images.empty() && options.app.labels.empty()),
          "--image and --labels are for Core ML; for other formats there are --pre and --post");
  require(extension == ".mlpackage" || !options.state,
          "--state is for an output that ends in .mlpackage");

  if (extension == ".onnx") return onnx_backend(options);
  require(!options.opset, "--opset is for an output that ends in .onnx");
  if (extension == ".mlpackage") return program_backend(options);
  if (extension == ".mlmodel") return network_backend(options);
  if (extension == ".caffe2") return caffe2_backend(options);
  fail("cannot tell the format from '{}'; end it in .mlpackage, .mlmodel, .onnx or .caffe2",
       options.output);
}

std::unique_ptr<Backend> backend_for(const ConvertOptions& options) {
  if (options.app.detector.empty()) return format_backend(options);
  return detector_backend(format_backend(options), options);
}

void rename_ports(Signature& signature, const std::map<std::string, std::string>& renames) {
  std::vector<std::string> old_names;
  std::map<std::string, std::string> old_by_new;
  for (std::vector<Port>* ports : {&signature.inputs, &signature.outputs}) {
    for (Port& port : *ports) {
      old_names.push_back(port.name);
      port.source_name = port.name;
      if (const auto renamed = renames.find(port.name); renamed != renames.end())
        port.name = renamed->second;
      const std::string& holder = old_by_new.emplace(port.name, port.source_name).first->second;
      require(holder == port.source_name, "--rename gives '{}' and '{}' the same name", holder,
              port.source_name);
    }
  }
  for (const auto& [name, replacement] : renames) {
    require(contains(old_names, name), "--rename: there is no input or output '{}'; there are: {}",
            name, join(old_names));
  }
}

void set_metadata(Metadata& metadata, const ConvertOptions& options) {
  for (const auto field :
       {&Metadata::author, &Metadata::license, &Metadata::description, &Metadata::version}) {
    if (!(options.metadata.*field).empty()) metadata.*field = options.metadata.*field;
  }
  for (const auto& [key, value] : options.metadata.custom) metadata.custom[key] = value;
  metadata.custom["com.pippin.version"] = PIPPIN_VERSION;
  if (!options.weights.empty()) metadata.custom[std::string(kWeightsKey)] = options.weights;
  for (const auto& [name, text] : options.selection.bindings) {
    if (!text.ends_with(".npy")) metadata.custom[std::string(kBindingKeyPrefix) + name] = text;
  }
}

std::vector<Obstacle> prepare(Model& model, Backend& backend, const ConvertOptions& options) {
  require(options.weights.empty() || backend.compresses(), "--weights is for Core ML outputs");
  add_app_interface(model, options.app);
  rename_ports(model.signature, options.renames);
  set_metadata(model.metadata, options);
  model.values.clear();
  tidy(model.graph);
  if (options.progress) options.progress("optimising", 0);
  optimise(model.graph);
  return backend.prepare(model);
}

int64_t size_on_disk(const fs::path& path) {
  if (!fs::is_directory(path)) return static_cast<int64_t>(fs::file_size(path));
  int64_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    total += size_on_disk(entry);
  return total;
}

/// `before_commit` sees the written file while it is still beside its place.
Conversion write(Model model, const std::unique_ptr<Backend>& backend,
                 const ConvertOptions& options,
                 const std::function<void(const std::string&, Conversion&)>& before_commit) {
  std::error_code absent;
  require(!fs::is_directory(options.output, absent) || fs::is_empty(options.output) ||
              backend->may_replace_folder(options.output),
          "{} is a folder that is not a model, so it is not replaced", options.output);
  const std::vector<Obstacle> obstacles = prepare(model, *backend, options);
  refuse_unless(obstacles.empty(), "cannot convert for {}:\n{}", backend->target(),
                describe(obstacles));

  StagedOutput staged(options.output);
  backend->write(model, staged.path());
  Conversion done{options.output,       backend->format(),           backend->target(),
                  backend->precision(), size_on_disk(staged.path()), model.signature,
                  model.notices};
  done.precision_report = backend->precision_report();
  const GraphFacts facts =
      options.report.empty() ? GraphFacts() : facts_of(model, coreml::is_package(staged.path()));
  model = {};  // Frees what folding made, before verification needs the memory.
  if (before_commit) before_commit(staged.path(), done);
  if (!options.report.empty()) write_report(options.report, done, facts);
  staged.commit();
  return done;
}

}  // namespace

Conversion convert(const ModelFile& source, const ConvertOptions& options) {
  const std::unique_ptr<Backend> backend =
      backend_for(options);  // Mistakes in the options come first.
  std::error_code absent;
  require(!fs::equivalent(source.path(), options.output, absent),
          "the output would replace its own source");
  Selection selection = options.selection;
  const ModelFile whole =
      options.pipeline.empty()
          ? source
          : with_steps(source, options.pipeline, std::exchange(selection.outputs, {}));
  const auto verify_written = [&](const std::string& path, Conversion& done) {
    if (!options.verify && options.report.empty()) return;
    VerifyOptions verification = options.verification;
    verification.bindings = options.selection.bindings;
    verification.entry = options.selection.entry;
    verification.progress = options.progress;
    verification.by_layer = !options.report.empty();
    done.verification = verify(whole, ModelFile(path), verification);
  };
  Splice splice = plan_splice(source, options);
  if (splice.backend)
    return write(std::move(splice.model), splice.backend, options, verify_written);
  Model model = options.state ? load_with_state(whole, selection, *options.state)
                              : load(whole, selection, FreeSizes::kSettle);
  model.notices = chain(splice.notices, model.notices);
  return write(std::move(model), backend, options, verify_written);
}

Conversion convert(Model model, const ConvertOptions& options) {
  return write(std::move(model), backend_for(options), options, {});
}

Outlook try_conversion(Model model, const ConvertOptions& options) {
  const std::unique_ptr<Backend> backend = backend_for(options);
  std::vector<Obstacle> obstacles = prepare(model, *backend, options);
  return {backend->target(), std::move(model), std::move(obstacles)};
}

}  // namespace pippin
