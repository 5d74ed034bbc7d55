#include "api/job.h"

#include <utility>

#include "api/options.h"
#include "api/part_files.h"
#include "api/read_back.h"
#include "base/lists.h"
#include "base/option.h"
#include "edits/functions.h"
#include "verification/functions.h"

namespace pippin {

Job::Job(const ModelFile& source, Request request)
    : request_(std::move(request)), source_(with_meanings(source, request_.edits.roles)) {
  const OutputFormat& format = format_of_output(request_.target.path);
  check_features(request_, format.features);
  if ((format.features & kState) != 0) request_.edits.files.merge(files_carried_by(source));
  request_.target.output_size = [this](const Module& module) {
    return size_of_parts(*backend_, module, request_);
  };
  backend_ = format.backend(request_.target);
  notices_ = request_.notices;
}

ModelFile Job::whole_source() const {
  return pippin::whole_source(source_, request_.selection, request_.edits);
}

Module Job::load() {
  // What a back end adopts is one function, so it has none for prompts.
  std::optional<Model> adopted =
      request_.edits.last_logits
          ? std::nullopt
          : backend_->adopt(source_, request_.selection, request_.edits, notices_);
  if (adopted) return Module(std::move(*adopted));
  return load_functions(source_, request_.selection, request_.edits, backend_->holds_functions());
}

/// What can be checked only once the ports are settled.
Pass Job::check_request() const {
  return {"check-request", [this](const Module& module) {
            Outline outline{{}, module.manifest()};
            std::vector<Signature> signatures;
            for (const Model& model : module.functions) {
              outline.functions.push_back({model.function, "", model.signature.inputs});
              signatures.push_back(model.signature);
            }
            require_ports_of(request_.edits.roles, signatures);
            require_samples_fit(request_.samples(), outline);
            return Diagnostics();
          }};
}

Obstacles Job::compile() {
  module_ = load();
  for (Model& function : module_.functions) notices_.add(std::exchange(function.notices, {}));
  if (module_.functions.size() > 1 && !backend_->holds_functions()) {
    const std::string advice = request_.edits.state
                                   ? ", as state does"
                                   : fmt::format("; {} picks one", Option{"signature"});
    return {{"the model",
             "it has several functions, which need a package for ios18 or later" + advice}};
  }
  shipped_metadata_ = shipped_metadata(module_.main(), request_.edits);
  const Passes passes = chain({interface_pass(request_.edits, request_.selection), check_request()},
                              backend_->passes());
  const Diagnostics found = run_passes(module_, passes, request_.trace, request_.progress);
  notices_.add(found.notices);
  return found.obstacles.empty() ? Obstacles() : chain(found.obstacles, backend_->advice());
}

Conversion Job::write(const std::string& path, bool keeps_module) {
  const std::vector<std::string> parts = write_parts(*backend_, module_, request_, path, notices_);
  int64_t bytes = 0;
  for (const std::string& part : parts) bytes += size_on_disk(part);
  Conversion done{request_.target.path, backend_->facts(), bytes,
                  backend_->signature(module_.main()), notices_};
  done.shipped_metadata = shipped_metadata_;
  done.has_compressed_weights = !module_.manifest().applied.weights.empty();
  done.is_verbose = request_.listing.verbose;
  const int64_t most_bytes = request_.target.numerics.weights.max_bytes.value_or(done.bytes);
  refuse_unless(done.bytes <= most_bytes, "{}: the output came to {} bytes", Option{"max-size"},
                done.bytes);
  if (!keeps_module) module_ = {};
  read_back(path, backend_->writes_foreign_nodes(), done);
  for (const std::string& part : parts) {
    const std::optional<Placement> own = backend_->placement(part);
    if (!done.placement || own.value().able_share < done.placement->able_share)
      done.placement = own;
  }
  return done;
}

}  // namespace pippin
