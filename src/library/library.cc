#include <mutex>

#include "api/inspect.h"
#include "api/verify.h"
#include "base/lists.h"
#include "engines/engine.h"
#include "library/bridge.h"
#include "report/report.h"
#include "report/summary.h"

namespace pippin {
namespace {

Progress from_public(const v1::Progress& progress) {
  if (!progress) return {};
  return [progress](std::string_view stage, double done) { progress(std::string(stage), done); };
}

Selection from_public(const v1::Selection& given) {
  return {given.shapes, given.dims, given.bind, given.outputs, given.signature};
}

VerifyOptions from_public(const v1::Check& check) {
  VerifyOptions options{
      .min_snr = check.min_snr, .engine = check.engine, .by_layer = !check.report.empty()};
  for (const v1::Arrays& sample : check.samples)
    options.samples.push_back(pippin::from_public(sample));
  return options;
}

AppOptions app_options(const v1::ConvertOptions& given) {
  AppOptions app;
  app.images = given.images.names;
  app.color = given.images.color;
  app.layout = given.images.layout;
  app.scale = given.images.scale;
  app.bias = given.images.bias;
  app.mean = given.images.mean;
  app.deviation = given.images.std;
  app.labels = given.labels;
  app.predicted_name = given.predicted_name;
  app.detector = given.detector;
  app.regressor = given.regressor;
  app.custom_layers = given.custom_layers;
  app.axes = given.axes;
  return app;
}

steps::Pipeline pipeline_of(const v1::ConvertOptions& given) {
  require(given.pipeline.empty() || (given.pre.empty() && given.post.empty()),
          "a pipeline and steps in the short form cannot both be given");
  if (!given.pipeline.empty()) return steps::parse_pipeline(given.pipeline);
  steps::Pipeline pipeline;
  if (!given.pre.empty()) pipeline.pre = steps::parse_steps(given.pre);
  if (!given.post.empty()) pipeline.post = steps::parse_steps(given.post);
  return pipeline;
}

ConvertOptions from_public(const std::string& output, const v1::ConvertOptions& given) {
  ConvertOptions options{output, given.target, precision_named(given.precision),
                         from_public(given.selection), given.rename};
  options.metadata = {given.author, given.license, given.description, given.model_version, {}};
  options.pipeline = pipeline_of(given);
  options.app = app_options(given);
  options.opset = given.opset;
  options.weights = given.weights;
  options.state = given.state;
  options.report = given.check.report;
  options.reexport = given.reexport;
  options.verify = given.verify;
  options.verification = from_public(given.check);
  options.progress = from_public(given.progress);
  return options;
}

template <class Outcome>
v1::Result result_of(bool ok, const Outcome& outcome) {
  return {ok, to_text(outcome), to_json(outcome), outcome.notices};
}

}  // namespace

std::string v1::version() { return PIPPIN_VERSION; }

v1::Result v1::convert(const std::string& source, const std::string& output,
                       const ConvertOptions& options) {
  return with_public_errors([&] {
    const Conversion done = pippin::convert(ModelFile(source), from_public(output, options));
    return result_of(!done.verification || done.verification->passed(), done);
  });
}

v1::Result v1::verify(const std::string& source, const std::string& converted,
                      const VerifyOptions& options) {
  return with_public_errors([&] {
    pippin::VerifyOptions own = from_public(options.check);
    own.bindings = options.bind;
    own.entry = options.signature;
    own.progress = from_public(options.progress);
    const Verification done = pippin::verify(ModelFile(source), ModelFile(converted), own);
    if (own.by_layer) write_report(options.check.report, ModelFile(converted), done);
    return result_of(done.passed(), done);
  });
}

v1::Result v1::inspect(const std::string& model, const InspectOptions& options) {
  return with_public_errors([&] {
    const Inspection found =
        pippin::inspect(ModelFile(model), {.selection = from_public(options.selection),
                                           .target = options.target,
                                           .precision = precision_named(options.precision),
                                           .values = options.values,
                                           .optimised = options.optimized,
                                           .text = options.ir,
                                           .drawing = options.graph});
    return result_of(found.obstacles.empty(), found);
  });
}

struct v1::Model::Parts {
  ModelFile file;
  EngineOptions options;
  std::unique_ptr<Engine> engine = open_engine(file, options);
  std::mutex turn = {};
};

v1::Model::Model(const std::string& path, const LoadOptions& options) {
  const EngineOptions own{.name = options.engine,
                          .entry = options.signature,
                          .outputs = options.outputs,
                          .hooks = {from_public(options.progress)}};
  parts_ = with_public_errors([&] {
    return std::unique_ptr<Parts>(new Parts{ModelFile(path), own});
  });
}

v1::Model::Model(Model&& other) noexcept = default;
v1::Model& v1::Model::operator=(Model&& other) noexcept = default;
v1::Model::~Model() = default;

v1::Arrays v1::Model::predict(const Arrays& inputs) const {
  const std::scoped_lock lock(parts_->turn);
  return with_public_errors(
      [&] { return to_public(parts_->engine->predict(pippin::from_public(inputs))); });
}

void v1::Model::reset() {
  const std::scoped_lock lock(parts_->turn);
  parts_->engine = with_public_errors([&] { return open_engine(parts_->file, parts_->options); });
}

}  // namespace pippin
