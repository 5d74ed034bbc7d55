#include "api/convert.h"

#include <filesystem>

#include "api/options.h"
#include "api/read_back.h"
#include "api/verify.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "edits/functions.h"
#include "report/report.h"
#include "sources/old_output.h"
#include "verification/inputs/samples.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

int64_t size_on_disk(const fs::path& path) {
  if (!fs::is_directory(path)) return static_cast<int64_t>(fs::file_size(path));
  int64_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(path))
    total += size_on_disk(entry);
  return total;
}

/// One conversion, from the source to a file that has been read back.
class Job {
 public:
  Job(const ModelFile& source, Request request) : source_(source), request_(std::move(request)) {
    const OutputFormat& format = format_of_output(request_.target.path);
    check_features(request_, format.features);
    backend_ = format.backend(request_.target);
    notices_ = request_.notices;
  }

  const Backend& backend() const { return *backend_; }
  const Notices& notices() const { return notices_; }
  Module& module() { return module_; }

  Obstacles compile() {
    std::optional<Model> adopted =
        backend_->adopt(source_, request_.selection, request_.edits, notices_);
    module_ = adopted ? Module(std::move(*adopted))
                      : load_functions(source_, request_.selection, request_.edits,
                                       backend_->holds_functions());
    if (module_.functions.size() > 1 && !backend_->holds_functions()) return {too_many_functions()};
    std::vector<Function> functions;
    const Pass check_samples{
        "check-samples", [&](const Module& module) {
          for (const Model& model : module.functions)
            functions.push_back({model.function, "", model.signature.inputs});
          require_samples_fit(request_.probes().samples, {functions, module.manifest()});
          return Obstacles();
        }};
    const Passes passes =
        chain({interface_pass(request_.edits), check_samples}, backend_->passes());
    const Obstacles obstacles = run_passes(module_, passes, request_.trace, request_.progress);
    for (const Model& function : module_.functions) notices_.add(function.notices);
    return obstacles.empty() ? obstacles : chain(obstacles, backend_->advice());
  }

  /// With `keeps_module` false, it frees what folding made, before reading needs the memory.
  Conversion write(const std::string& path, bool keeps_module) {
    backend_->write(module_, path);
    Conversion done{request_.target.path, backend_->facts(), size_on_disk(path),
                    backend_->signature(module_.main()), notices_};
    const int64_t most_bytes = request_.target.numerics.weights.max_bytes.value_or(done.bytes);
    refuse_unless(done.bytes <= most_bytes, "{}: the output came to {} bytes", Option{"max-size"},
                  done.bytes);
    if (!keeps_module) module_ = {};
    too_large_to_run_ = read_back(path, backend_->writes_foreign_nodes(), done);
    done.placement = backend_->placement(path);
    return done;
  }

  /// Verifies, or else measures what fp16 and compression have cost.
  void check(const std::string& path, Conversion& done) const {
    const ModelFile whole = whole_source(source_, request_.selection, request_.edits);
    if (verifies()) {
      done.verification = compare_models(whole, ModelFile(path), request_, Effort::kThorough);
      return;
    }
    const bool was_searched = done.facts.precision_report && done.facts.precision_report->runs > 0;
    if (!was_searched && !compresses()) return tell_of_unused_checks(done);
    try {
      refuse_unless(backend_->is_comparable(), "its outputs are not the source's");
      refuse_unless(too_large_to_run_.empty(), "{}", too_large_to_run_);
      done.measurement = compare_models(whole, ModelFile(path), request_, Effort::kGlance);
      tell_of_measurement(*done.measurement, done);
    } catch (const Error& error) {
      done.notices.add("not_measured", "the written file's accuracy was not measured: {}",
                       error.what());
    }
  }

  /// A bar that was given holds for the written file, wherever that can be measured.
  bool verifies() const {
    const bool has_bar =
        request_.target.numerics.min_snr && (backend_->is_comparable() || compresses());
    return request_.check.verify || !request_.check.report.empty() || has_bar;
  }

 private:
  Obstacle too_many_functions() const {
    const std::string advice = request_.edits.state
                                   ? ", as state does"
                                   : fmt::format("; {} picks one", Option{"signature"});
    return {"the model",
            "it has several functions, which need a package for ios18 or later" + advice};
  }

  bool compresses() const { return !to_string(request_.target.numerics.weights).empty(); }

  void tell_of_unused_checks(Conversion& done) const {
    for (const char* name : {"engine", "input", "inputs", "range"}) {
      if (request_.given.contains(name))
        done.notices.add("option_unused", "nothing was run, so {} is not used; add {}",
                         Option{name}, Option{"verify"});
    }
  }

  static void tell_of_measurement(const Verification& measured, Conversion& done) {
    if (!measured.passed()) {
      done.notices.add("not_measured",
                       "the written file does NOT agree with the source: {}; {} tells more",
                       measured.first_problem(), Option{"verify"});
    } else if (measured.seeded) {
      done.notices.add(
          "seeded_inputs",
          "accuracy was measured on seeded inputs; real ones, given with {}, are a better test",
          Option{"inputs"});
    }
  }

  const ModelFile& source_;
  Request request_;
  std::unique_ptr<Backend> backend_;
  Module module_;
  Notices notices_;
  std::string too_large_to_run_;
};

}  // namespace

Conversion convert(const ModelFile& source, const Request& asked) {
  const Request request = settled(asked, kConvert);
  const std::string& output = request.target.path;
  const std::string& report = request.check.report;
  Job job(source, request);
  require(!job.verifies() || job.backend().is_comparable(),
          "a detector's pipeline gives other outputs than its source; use {} without {}",
          Option{"verify"}, Option{"detector"});
  const auto inputs = [&] { return chain(source.files().paths(), request.files_read); };
  require_writable(output, inputs());
  if (!report.empty()) require_writable(report, inputs());
  std::error_code absent;
  require(!fs::is_directory(output, absent) || fs::is_empty(output) ||
              job.backend().may_replace_folder(output),
          "{} is a folder that is not a model, so it is not replaced", output);
  require_nothing_lost(output, report);

  const Obstacles obstacles = job.compile();
  refuse_unless(obstacles.empty(), "cannot convert for {}:\n{}", job.backend().facts().target,
                describe(obstacles));
  const std::vector<StoredWeight> weights =
      report.empty() ? std::vector<StoredWeight>() : weights_of(job.module().main());
  StagedOutput staged(output);
  Conversion done = job.write(staged.path(), /*keeps_module=*/false);
  job.check(staged.path(), done);
  source.files().require_unchanged();
  if (!report.empty()) write_report(report, done, weights);
  require_nothing_lost(output, report);
  staged.commit(inputs());
  return done;
}

Outlook try_conversion(const ModelFile& source, const Request& request) {
  Job job(source, request);
  Outlook outlook{request.target.system};
  try {
    outlook.obstacles = job.compile();
    outlook.notices = job.notices();
    if (!job.backend().facts().target.empty()) outlook.target = job.backend().facts().target;
    if (!outlook.obstacles.empty()) return outlook;
    if (request.trace.stop_after.empty()) {
      const StagedOutput staged(fs::temp_directory_path() / request.target.path);
      const Conversion done = job.write(staged.path(), /*keeps_module=*/true);
      outlook.notices = done.notices;
      outlook.placement = done.placement;
    }
    outlook.model = std::move(job.module().main());
  } catch (const Error& error) {
    outlook.obstacles = {{"the model", error.what()}};
  }
  return outlook;
}

}  // namespace pippin
