#include "engines/engine.h"

#include <cstdlib>

#include "base/lists.h"
#include "data/feeds.h"
#include "engines/core_ml_engine.h"
#include "engines/hosted_engine.h"
#include "engines/row_engine.h"
#include "ops/opaque.h"
#include "sources/selection.h"

namespace pippin {
namespace {

std::vector<std::string> names_in(const Arrays& arrays) {
  std::vector<std::string> names;
  for (const Array& array : arrays) names.push_back(array.name);
  std::ranges::sort(names);
  return names;
}

/// Reads the model anew for each set of input shapes, so that all its shape arithmetic folds.
class OwnEngine : public Engine {
 public:
  OwnEngine(ModelFile file, EngineOptions options)
      : file_(std::move(file)), options_(std::move(options)) {}

  std::string description() const override { return "Pippin's executor"; }

  Arrays predict(const Arrays& given) override {
    const Arrays inputs = chain(given, state_);
    if (!executor_ || specialised_on_values_ || names_in(given) != given_ ||
        types_for(inputs) != types_) {
      given_ = names_in(given);
      prepare(inputs);
    } else {
      executor_->keep_weights();  // A model that runs twice is likely to run again.
    }
    Data data;
    for (const Port& port : signature_.inputs) data.push_back(feed(port, inputs));
    return keep_state(to_arrays(signature_.outputs, executor_->run(data, options_.hooks)), given);
  }

 private:
  /// Takes the next state out of the outputs, but for that which the caller passes as arrays.
  Arrays keep_state(Arrays outputs, const Arrays& given) {
    state_.clear();
    for (const Port& port : signature_.outputs) {
      if (port.role != Port::Role::kState || find_array(given, port.source_name) != nullptr)
        continue;
      state_.push_back({port.source_name, *find_array(outputs, port.name)});
      std::erase_if(outputs, [&](const Array& array) { return array.name == port.name; });
    }
    return outputs;
  }

  Datum feed(const Port& port, const Arrays& inputs) const {
    return feed_for(port, inputs, /*loose_rank=*/file_.format() == Format::kCoreMl);
  }

  Types types_for(const Arrays& inputs) const {
    require_all_used(declared_, inputs);
    Types types;
    for (const Port& port : declared_) types.push_back(type_of(feed(port, inputs), port.type));
    return types;
  }

  Model read_for(const Arrays& inputs, bool as_constants) {
    declared_.clear();
    const auto configure = [&](const Port& port) {
      declared_.push_back(port);
      const Datum datum = feed(port, inputs);
      return InputSetting{type_of(datum, port.type), as_constants ? datum.tensor : Tensor()};
    };
    Model model = file_.overriding(given_).read(
        {.configure = configure, .strict = options_.strict, .entry = options_.entry});
    if (!options_.outputs.empty()) cut_at(model, options_.outputs);
    tidy(model.graph);
    return model;
  }

  void prepare(const Arrays& inputs) {
    executor_.reset();
    Model model = read_for(inputs, /*as_constants=*/false);
    types_ = types_for(inputs);
    // Axes and the like must be constant in a graph. Here they can be, even if they are inputs.
    specialised_on_values_ = !opaque_nodes(model.graph).empty();
    if (specialised_on_values_) model = read_for(inputs, /*as_constants=*/true);
    signature_ = model.signature;
    executor_ = std::make_unique<Executor>(model.graph);
  }

  ModelFile file_;
  EngineOptions options_;
  std::vector<Port> declared_;
  std::vector<std::string> given_;  ///< The names of the arrays, which may override defaults.
  Types types_;
  Arrays state_;
  bool specialised_on_values_ = false;
  Signature signature_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

void require_engine_name(const std::string& name) {
  std::vector<std::string_view> names{"pippin", "coreml"};
  for (const HostedRuntime& runtime : hosted_runtimes()) names.push_back(runtime.name);
  require(contains(names, name), "the engine is one of {}, not '{}'", join(names), name);
}

std::unique_ptr<Engine> open_engine(const ModelFile& file, const EngineOptions& options) {
  const char* preferred = std::getenv("PIPPIN_ENGINE");
  const std::string name = !options.name.empty()  ? options.name
                           : preferred != nullptr ? preferred
                                                  : "pippin";
  require_engine_name(name);
  for (const HostedRuntime& runtime : hosted_runtimes()) {
    if (runtime.name == name && (runtime.format == file.format() || !options.name.empty()))
      return with_batches(hosted_engine(runtime, file, options), file);
  }
  if (name == "coreml" && file.format() == Format::kCoreMl)
    return with_batches(core_ml_engine(file, options), file);
  require(options.name != "coreml", "the coreml engine runs only Core ML models");
  return with_batches(std::make_unique<OwnEngine>(file, options), file);
}

}  // namespace pippin
