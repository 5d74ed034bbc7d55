#include "api/convert.h"

#include <filesystem>

#include "api/job.h"
#include "api/options.h"
#include "api/tasks.h"
#include "api/verify.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "compression/texts/own_texts.h"
#include "report/report.h"
#include "sources/old_output.h"

namespace pippin {
namespace {

namespace fs = std::filesystem;

/// A bar that was given holds for the written file.
bool asks_for_verdict(const Request& request) {
  return request.check.verify || !request.check.report.empty() || request.target.numerics.min_snr;
}

bool was_compressed(const Conversion& done) {
  return done.has_compressed_weights ||
         (done.facts.compression && done.facts.compression->int8_share);
}

bool was_searched(const Conversion& done) {
  const std::optional<PrecisionReport>& report = done.facts.precision_report;
  return report && report->runs > 0 && !report->is_all_fp32;
}

/// Verifies, or else measures what fp16 and compression have cost.
void check(const ModelFile& source, const Job& job, const std::string& path, Conversion& done) {
  const Request& request = job.request();
  done.was_verified = asks_for_verdict(request);
  if (!done.was_verified && !was_searched(done) && !was_compressed(done)) {
    for (const char* name : {"engine", "input", "inputs"}) {
      if (request.given.contains(name))
        done.notices.add("option_unused", "nothing was compared, so {} is not used; add {}",
                         Option{name}, Option{"verify"});
    }
    return;
  }
  try {
    const ModelFile written(path);
    VerifyOptions options = verify_options(source, written, request,
                                           done.was_verified ? Effort::kThorough : Effort::kQuick);
    options.is_calibrated =
        done.facts.compression && done.facts.compression->is_calibrated && was_compressed(done);
    options.own_texts = request.target.numerics.own_texts.kept_back;
    done.verification =
        compare_models(job.whole_source(), written, request.selection.entry, options);
  } catch (const Error& error) {
    done.verification = Verification::impossible(error.what());
  }
  Verification& found = *done.verification;
  // The search has had evidence enough for each output, or it would have kept fp32.
  const bool may_leave_gaps = !done.was_verified && !was_compressed(done) && !found.outputs.empty();
  if (may_leave_gaps) found.untested.clear();
  found.is_verbose = request.listing.verbose;
  done.notices.add(found.notices);
}

/// Rounding to bytes loses too little to be worth the samples.
bool needs_calibration(const Compression& how) {
  const auto is_narrow = [](const WeightForm& form) { return form.bits < 8; };
  return how.chooses_forms || std::ranges::any_of(how.named_forms(), is_narrow);
}

/// A decoder that is to be compressed writes samples of its own.
void add_own_texts(const ModelFile& whole_source, Request& request) {
  constexpr int64_t kUsualLength = 128;
  Numerics& numerics = request.target.numerics;
  const Edits& edits = request.edits;
  if (!edits.state || !needs_calibration(numerics.weights)) return;
  const int64_t chunk = edits.chunks.empty() ? 1 : std::ranges::max(edits.chunks);
  const int64_t length = std::min((kUsualLength + chunk - 1) / chunk * chunk, *edits.state);
  try {
    numerics.own_texts =
        write_own_texts(whole_source, request.selection, length, request.progress, request.notices);
  } catch (const Error& error) {
    request.notices.add("no_own_texts", "the model could not write samples of its own: {}",
                        error.what());
  }
}

/// A model that has been written beside its place, and checked.
struct Attempt {
  std::unique_ptr<StagedOutput> staged;
  Conversion done;
  std::vector<StoredWeight> weights;
};

Attempt attempt(const ModelFile& source, const Request& request) {
  Job job(source, request);
  const Obstacles obstacles = job.compile();
  refuse_unless(obstacles.empty(), "cannot convert for {}:\n{}", job.backend().facts().target,
                describe(obstacles));
  Attempt made{std::make_unique<StagedOutput>(request.target.path)};
  if (!request.check.report.empty()) made.weights = weights_of(job.module().main());
  made.done = job.write(made.staged->path(), /*keeps_module=*/false);
  check(source, job, made.staged->path(), made.done);
  return made;
}

/// If the precision that was chosen fails, the search goes on with the inputs of a verification,
/// and at last gives way to fp32.
Attempt best_attempt(const ModelFile& source, Request request) {
  Numerics& numerics = request.target.numerics;
  const auto blames_fp16 = [&](const Conversion& done) {
    return done.status() == Status::kDiffers && was_searched(done) && !was_compressed(done) &&
           request.check.engine.empty();
  };
  Attempt made = attempt(source, request);
  if (!blames_fp16(made.done)) return made;
  numerics.effort = Effort::kThorough;
  made = attempt(source, request);
  if (!blames_fp16(made.done)) return made;
  numerics.precision = Precision::kFp32;
  request.check.verify = true;
  request.notices.add("fp32_kept",
                      "the model stays in fp32, since with fp16 it differed from the source in {}",
                      made.done.verification.value().first_problem());
  return attempt(source, request);
}

void require_replaceable(const std::string& output, const Backend& backend,
                         const std::string& report) {
  std::error_code absent;
  require(!fs::is_directory(output, absent) || fs::is_empty(output) ||
              backend.may_replace_folder(output),
          "{} is a folder that is not a model, so it is not replaced", output);
  require_nothing_lost(output, report);
}

/// Takes a model that did not pass to NAME.failed.EXT. One with files beside it holds their names,
/// and so is written anew.
void set_aside(Attempt& made, const ModelFile& source, Request request) {
  fs::path failed = request.target.path;
  if (!failed.has_filename()) failed = failed.parent_path();
  request.target.path = made.done.output =
      failed.replace_extension(".failed" + failed.extension().string());
  Job job(source, request);
  require_replaceable(failed, job.backend(), request.check.report);
  auto staged = std::make_unique<StagedOutput>(failed);
  if (made.staged->has_companions()) {
    job.compile();
    job.write(staged->path(), /*keeps_module=*/false);
  } else {
    fs::rename(made.staged->path(), staged->path());
  }
  made.staged = std::move(staged);
}

}  // namespace

Conversion convert(const ModelFile& source, const Request& asked) {
  Request request = settled(with_task(source, asked), kConvert);
  const std::string& output = request.target.path;
  const std::string& report = request.check.report;
  const Job job(source, request);
  const auto inputs = [&] { return chain(source.files().paths(), request.files_read); };
  require_writable(output, inputs());
  if (!report.empty()) require_writable(report, inputs());
  require_replaceable(output, job.backend(), report);

  add_own_texts(job.whole_source(), request);
  if (request.edits.state && asks_for_verdict(request))
    add_seeded_text(job.whole_source(), request);
  Attempt made = best_attempt(source, request);
  source.files().require_unchanged();
  if (made.done.status() != Status::kAgrees && fs::exists(output)) set_aside(made, source, request);
  if (!report.empty()) write_report(report, made.done, made.weights, request.sample_names);
  require_nothing_lost(made.done.output, report);
  made.staged->commit(inputs());
  return made.done;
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
