// The commands that take their options as structs of text.
#include "pippin/request.h"

namespace pippin::v1 {
namespace {

/// Sets only what differs from the defaults, since an option that is set must suit the output.
class Filler {
 public:
  const Request& request() const { return request_; }

  void set(const char* option, const std::string& text) {
    if (!text.empty()) request_.set(option, text);
  }
  void set(const char* option, bool is_on) {
    if (is_on) request_.set(option);
  }
  template <class Number>
  void set(const char* option, const std::optional<Number>& number) {
    if (number) request_.set_numbers(option, {static_cast<double>(*number)});
  }
  void set(const char* option, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) request_.set(option, text);
  }
  void set(const char* option, const Settings& settings) {
    for (const auto& [key, text] : settings) request_.set(option, text, key);
  }

  void set_target(const std::string& target, const std::string& precision) {
    set("target", target);
    if (precision != "auto") request_.set("precision", precision);
  }

  void set_selection(const Selection& selection) {
    set("shape", selection.shapes);
    set("dim", selection.dims);
    set("bind", selection.bind);
    set("output", selection.outputs);
    set("signature", selection.signature);
  }

  void set_images(const Images& images) {
    set("image", images.names);
    set("color", images.color);
    set("layout", images.layout);
    set("scale", images.scale);
    set("bias", images.bias);
    set("mean", images.mean);
    set("std", images.std);
  }

  void set_steps(const ConvertOptions& options) {
    if (!options.pipeline.empty())
      request_.set_array("pipeline", {.dtype = "string", .strings = {options.pipeline}});
    set("pre", options.pre);
    set("post", options.post);
  }

  void set_check(const Check& check, const Progress& progress) {
    if (!check.samples.empty()) request_.samples(check.samples);
    set("min-snr", check.min_snr);
    set("engine", check.engine);
    set("report", check.report);
    request_.progress(progress);
  }

 private:
  Request request_;
};

}  // namespace

std::string version() { return PIPPIN_VERSION; }

Result convert(const std::string& source, const std::string& output,
               const ConvertOptions& options) {
  Filler filler;
  filler.set_target(options.target, options.precision);
  filler.set("weights", options.weights);
  filler.set_selection(options.selection);
  filler.set("rename", options.rename);
  filler.set("state", options.state);
  filler.set_images(options.images);
  filler.set("labels", options.labels);
  filler.set("predicted-name", options.predicted_name);
  filler.set("detector", options.detector);
  filler.set("regressor", options.regressor);
  filler.set("custom-layers", options.custom_layers);
  filler.set("axes", options.axes);
  filler.set_steps(options);
  filler.set("opset", options.opset);
  filler.set("reexport", options.reexport);
  filler.set("author", options.author);
  filler.set("license", options.license);
  filler.set("description", options.description);
  filler.set("model-version", options.model_version);
  filler.set("verify", options.verify);
  filler.set_check(options.check, options.progress);
  return filler.request().convert(source, output);
}

Result verify(const std::string& source, const std::string& converted,
              const VerifyOptions& options) {
  Filler filler;
  filler.set_selection({.bind = options.bind, .signature = options.signature});
  filler.set_check(options.check, options.progress);
  return filler.request().verify(source, converted);
}

Result inspect(const std::string& model, const InspectOptions& options) {
  Filler filler;
  filler.set_target(options.target, options.precision);
  filler.set_selection(options.selection);
  filler.set("values", options.values);
  filler.set("ir", options.ir);
  filler.set("optimized", options.optimized);
  filler.set("graph", options.graph);
  return filler.request().inspect(model);
}

}  // namespace pippin::v1
