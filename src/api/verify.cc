#include "api/verify.h"

#include "api/options.h"
#include "api/texts.h"
#include "base/lists.h"
#include "base/output.h"
#include "compression/texts/own_texts.h"
#include "decoders/generation/tokenizer.h"
#include "report/report.h"

namespace pippin {
namespace {

std::vector<Signature> signatures_of(const ModelFile& converted) {
  std::vector<Signature> all;
  for (const Function& function : converted.outline().functions)
    all.push_back({function.inputs, function.outputs});
  if (all.empty()) all.push_back(converted.read({}).signature);
  return all;
}

bool are_outputs(const std::vector<std::string>& names, const ModelFile& source,
                 const std::string& entry) {
  if (names.empty()) return true;
  const std::vector<Port> outputs = source.read({.entry = entry}).signature.outputs;
  return std::ranges::all_of(names, [&](const std::string& name) {
    return std::ranges::count(outputs, name, &Port::name) > 0;
  });
}

Applied applied_to(const ModelFile& model) {
  const Outline& outline = model.outline();
  return outline.functions.empty() ? model.read({}).manifest.applied : outline.manifest.applied;
}

/// The source gets the steps of the converted model, unless it was converted with them itself.
Request with_steps_of(const ModelFile& converted, const ModelFile& source, Request request) {
  const std::optional<Applied::Steps> given = applied_to(converted).steps;
  if (!given || applied_to(source).steps == given) return request;
  steps::Pipeline& pipeline = request.edits.pipeline;
  in_context("the steps in the converted model's manifest", [&] {
    if (!given->pipeline.empty()) pipeline = steps::parse_pipeline(given->pipeline);
    for (const std::string& text : given->pre)
      pipeline.pre = chain(pipeline.pre, steps::parse_steps(text));
    for (const std::string& text : given->post)
      pipeline.post = chain(pipeline.post, steps::parse_steps(text));
  });
  request.selection.outputs = given->cuts;
  return request;
}

/// None if the model gives values from inside the export's graph, which the original does not.
std::optional<OriginalSource> original_of(const ModelFile& source, const ModelFile& converted,
                                          const Request& request) {
  const std::optional<Original>& original = request.check.original;
  const auto cuts = chain(request.selection.outputs, converted.outline().manifest.applied.cuts);
  if (!original || !are_outputs(cuts, source, request.selection.entry)) return {};
  const ModelFile calling = run_by(*original, with_meanings(source, request.edits.roles));
  return OriginalSource{*original, whole_source(calling, request.selection, request.edits)};
}

}  // namespace

VerifyOptions verify_options(const ModelFile& source, const ModelFile& converted,
                             const Request& request, Effort effort) {
  return {.effort = effort,
          .samples = request.samples(),
          .text = request.check.text,
          .min_snr = request.target.numerics.min_snr,
          .bindings = request.selection.bindings,
          .engine = request.check.engine,
          .original =
              effort == Effort::kThorough ? original_of(source, converted, request) : std::nullopt,
          .is_for_report = !request.check.report.empty(),
          .progress = request.progress};
}

void add_seeded_text(const ModelFile& whole_source, Request& request) {
  if (!request.samples().empty() || !request.target.numerics.own_texts.kept_back.empty()) return;
  try {
    tokenizer_folder(whole_source);
    request.check.text = write_long_text(whole_source, request.selection, request.progress);
  } catch (const Error&) {
    return;  // Without a tokenizer, or if it cannot write, the tokens are all random.
  }
}

Verification verify(const ModelFile& source, const ModelFile& converted, const Request& asked) {
  Request request = settled(with_tokens(source, asked, converted.outline()), kVerify);
  request = with_steps_of(converted, source, request);
  const std::string& report = request.check.report;
  if (!report.empty())
    require_writable(report,
                     chain(source.files().paths(), converted.files().paths(), request.files_read));
  if (const auto check = converted.format().check_integrity) check(converted.path());
  if (!request.edits.roles.empty()) require_ports_of(request.edits.roles, signatures_of(converted));

  const ModelFile whole =
      whole_source(with_meanings(source, request.edits.roles), request.selection, request.edits);
  if (converted.outline().manifest.decoding) add_seeded_text(whole, request);
  Verification done = compare_models(whole, converted, request.selection.entry,
                                     verify_options(source, converted, request, Effort::kThorough));
  done.notices.add(request.notices);
  done.is_verbose = request.listing.verbose;
  source.files().require_unchanged();
  converted.files().require_unchanged();
  if (!report.empty()) write_report(report, converted, done, request.sample_names);
  return done;
}

}  // namespace pippin
