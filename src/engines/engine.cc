#include "engines/engine.h"

#include <cstdlib>

#include "base/lists.h"
#include "base/option.h"
#include "data/feeds.h"
#include "decoders/chunking.h"
#include "decoders/last_logits.h"
#include "engines/core_ml_engine.h"
#include "engines/hosted_engine.h"
#include "engines/row_engine.h"
#include "engines/variants.h"
#include "ir/ports.h"
#include "ir/trial.h"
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

bool covers(const Type& type, const Type& given) {
  return type == given || (given.is_static() && type.is_ranked() && type.dtype() == given.dtype() &&
                           admits(type, to_ints(given.shape())));
}

int64_t bytes_of_constants(const Graph& graph) {
  int64_t bits = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const Constant* constant = node.output().constant())
      bits += constant->size() * bit_width(constant->dtype());
  });
  return bits / 8;
}

/// Reads the model for the first input shapes, so that all its shape arithmetic folds. Sizes that
/// then change are left free, so that further shapes need no reading.
class OwnEngine : public Engine {
 public:
  OwnEngine(ModelFile file, EngineOptions options)
      : file_(std::move(file)), options_(std::move(options)) {}

  std::string description() const override { return kOwnEngine; }

  bool keeps_own_state() const override { return false; }

  Arrays predict(const Arrays& inputs) override {
    const bool is_ready = executor_ && !specialised_on_values_ && names_in(inputs) == given_;
    if (is_ready && std::ranges::equal(types_, types_for(inputs), covers)) {
      // A model that runs twice is likely to run again.
      if (weight_bytes_ <= options_.most_kept_bytes) executor_->keep_weights();
    } else if (!is_ready || !prepare_with_free_sizes(inputs)) {
      prepare(inputs);
    }
    try {
      return run(inputs);
    } catch (const Error&) {
      if (!has_free_sizes_) throw;
    }
    prepare(inputs);  // Known sizes may get around the failure, or else name it better.
    return run(inputs);
  }

 private:
  Arrays run(const Arrays& inputs) {
    const Feeds feeds = feeds_from(inputs);
    Data data;
    for (const Port& port : signature_.inputs) data.push_back(feed(port, feeds));
    return keep_state(executor_->run(std::move(data), options_.hooks), feeds);
  }

  /// Takes the next state out of the results, but for that which the caller passes as arrays.
  Arrays keep_state(const Data& results, const Feeds& given) {
    const std::vector<Port>& inputs = signature_.inputs;
    size_t state = without_state(inputs).size();
    Arrays outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      const Port& port = signature_.outputs[i];
      if (port.is_state() && !given.has(inputs.at(state++))) {
        options_.state->tensors[inputs[state - 1].name_in_source()] = results[i].tensor;
        continue;
      }
      const Datum result =
          port.is_state() ? given.as_given(inputs[state - 1], results[i].tensor) : results[i];
      for (Array& array : to_arrays({port}, {result})) outputs.push_back(std::move(array));
    }
    return outputs;
  }

  Feeds feeds_from(const Arrays& inputs) const {
    return {inputs, /*loose_rank=*/file_.format().has_no_empty_shapes};
  }

  /// State is lent and not handed over, so that a run that fails leaves it whole.
  Datum feed(const Port& port, const Feeds& feeds) const {
    if (port.is_state() && !feeds.has(port)) {
      const auto kept = options_.state->tensors.find(port.name_in_source());
      if (kept != options_.state->tensors.end() && admits(port.type, kept->second.shape()))
        return kept->second;
    }
    return feeds.of(port);
  }

  Types types_for(const Arrays& inputs) const {
    require_all_used(chain(declared_, signature_.inputs), inputs);
    const Feeds feeds = feeds_from(inputs);
    Types types;
    for (const Port& port : declared_) types.push_back(type_of(feed(port, feeds), port.type));
    return types;
  }

  Model read_for(const Arrays& inputs, bool as_constants) {
    declared_.clear();
    const Feeds feeds = feeds_from(inputs);
    const auto configure = [&](const Port& port) {
      declared_.push_back(port);
      const Datum datum = feed(port, feeds);
      return InputSetting{type_of(datum, port.type),
                          as_constants && !port.is_state() ? datum.tensor : Tensor()};
    };
    return read(configure);
  }

  Model read(const std::function<InputSetting(const Port&)>& configure) const {
    Model model = file_.overriding(given_).read(
        {.configure = configure, .strict = options_.strict, .entry = options_.entry});
    if (!options_.outputs.empty()) cut_at(model, options_.outputs);
    tidy(model.graph);
    if (options_.prepare) options_.prepare(model);
    return model;
  }

  /// Returns false if the model needs its sizes, or is to be judged at them.
  bool prepare_with_free_sizes(const Arrays& inputs) {
    if (needs_sizes_ || options_.strict || options_.hooks.observe) return false;
    Types types = types_for(inputs);
    try {
      for (size_t i = 0; i < types.size(); ++i) types[i] = either(types_[i], types[i]);
      size_t next = 0;
      const Model model =
          read([&](const Port& /*port*/) { return InputSetting{types.at(next++)}; });
      executor_ = std::make_unique<Executor>(model.graph);
      signature_ = model.signature;
    } catch (const Error&) {
      needs_sizes_ = true;
      return false;
    }
    types_ = types;
    has_free_sizes_ = true;
    return true;
  }

  void prepare(const Arrays& inputs) {
    executor_.reset();
    has_free_sizes_ = false;
    given_ = names_in(inputs);
    Model model = read_for(inputs, /*as_constants=*/false);
    signature_ = model.signature;
    types_ = types_for(inputs);
    // Axes and the like must be constant in a graph. Here they can be, even if they are inputs.
    specialised_on_values_ = !opaque_nodes(model.graph).empty();
    if (specialised_on_values_) model = read_for(inputs, /*as_constants=*/true);
    signature_ = model.signature;
    weight_bytes_ = bytes_of_constants(model.graph);
    executor_ = std::make_unique<Executor>(model.graph);
  }

  ModelFile file_;
  EngineOptions options_;
  int64_t weight_bytes_ = 0;
  std::vector<Port> declared_;
  std::vector<std::string> given_;  ///< The names of the arrays, which may override defaults.
  Types types_;
  bool specialised_on_values_ = false;
  bool has_free_sizes_ = false;
  bool needs_sizes_ = false;
  Signature signature_;
  std::unique_ptr<Executor> executor_;
};

std::unique_ptr<Engine> open_function(const ModelFile& file, const EngineOptions& options) {
  const char* preferred = std::getenv("PIPPIN_ENGINE");
  const std::string name = !options.name.empty()  ? options.name
                           : preferred != nullptr ? preferred
                                                  : "pippin";
  require_engine_name(name);
  for (const HostedRuntime& runtime : hosted_runtimes()) {
    if (runtime.name == name && (runtime.format == file.format().name || !options.name.empty()))
      return with_batches(hosted_engine(runtime, file, options), file);
  }
  if (name == "coreml" && file.format().name == "Core ML")
    return with_batches(core_ml_engine(file, options), file);
  require(options.name != "coreml", "the coreml engine runs only Core ML models");
  return with_batches(std::make_unique<OwnEngine>(file, options), file);
}

}  // namespace

void require_engine_name(const std::string& name) {
  std::vector<std::string_view> names{"pippin", "coreml"};
  for (const HostedRuntime& runtime : hosted_runtimes()) names.push_back(runtime.name);
  require(contains(names, name), "the engine is one of {}, not '{}'", join(names), name);
}

std::unique_ptr<Engine> open_engine(const ModelFile& file, const EngineOptions& options) {
  const Outline& outline = file.outline();
  std::vector<Function> variants = outline.variants_of(options.entry);
  const auto open = [file, options](const std::string& function) {
    EngineOptions own = options;
    own.entry = function;
    return open_function(file, own);
  };
  if (variants.empty()) return open(options.entry);
  if (const Function* prompt = prompt_function(outline, variants.front().source)) {
    // The other chunks take over near the end of the state, where its own does not fit.
    if (prompt->name == options.entry)
      return among_variants(outline.variants_of(prompt->source), outline.manifest, open, prompt);
    std::erase_if(variants, [&](const Function& other) { return other.name == prompt->name; });
  }
  if (variants.size() == 1 && !Chunking::of(variants.front().inputs, outline.manifest))
    return open(variants.front().name);
  return among_variants(variants, outline.manifest, open);
}

}  // namespace pippin
