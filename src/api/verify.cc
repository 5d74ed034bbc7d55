#include "api/verify.h"

#include <cmath>
#include <utility>

#include "base/lists.h"
#include "edits/app.h"
#include "engines/engine.h"
#include "engines/stepping.h"
#include "measure/layers.h"
#include "measure/samples.h"
#include "ops/opaque.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "passes/caches.h"
#include "sources/selection.h"

namespace pippin {
namespace {

constexpr double kFp32Snr = 60;
constexpr double kFp16Snr = 30;
/// A last-digit difference can move a value to the next level, in any two correct runtimes.
constexpr double kQuantisedSnr = 20;
/// Compression was asked for, and has a cost. Below this, though, little of the signal is left.
constexpr double kCompressedSnr = 10;

bool is_state(const Port& port) { return port.role == Port::Role::kState; }

bool any_node(const Graph& graph, const std::function<bool(const Node&)>& holds) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) { found = found || holds(node); });
  return found;
}

double default_min_snr(const Model& source, const Model& converted) {
  const auto quantises = [](const Node& node) { return node.as<Quantize>() != nullptr; };
  const auto is_half = [](const Node& node) {
    const Type& type = node.output().type();
    return type.is_tensor() && is_float(type.dtype()) && bit_width(type.dtype()) <= 16;
  };
  if (converted.metadata.custom.contains(std::string(kWeightsKey))) return kCompressedSnr;
  if (any_node(source.graph, quantises)) return kQuantisedSnr;
  return any_node(source.graph, is_half) || any_node(converted.graph, is_half) ? kFp16Snr
                                                                               : kFp32Snr;
}

/// For a format that adds or drops axes of size 1: the free sizes are those that `given` has left.
Shape with_sizes_of(const Dims& declared, const Shape& given) {
  Shape left = without_ones(given);
  Shape shape(declared.size(), 1);
  for (int64_t axis = std::ssize(declared) - 1; axis >= 0; --axis) {
    if (declared[axis] == 1) continue;
    shape[axis] = declared[axis].is_static() ? declared[axis].value()
                  : left.empty()             ? 1
                                             : left.back();
    if (!left.empty()) left.pop_back();
  }
  return shape;
}

bool all_finite(const Arrays& arrays) {
  return std::all_of(arrays.begin(), arrays.end(),
                     [](const Array& array) { return is_finite(array.tensor); });
}

/// A short prompt, and then two single positions.
std::vector<Arrays> seeded_steps(const Model& stateful) {
  std::vector<Arrays> steps;
  int64_t past = 0;
  for (const int64_t count : {4, 1, 1})
    steps.push_back(seeded_step(stateful, std::exchange(past, past + count), count));
  return steps;
}

class Verifier {
 public:
  Verifier(const ModelFile& plain_source, const ModelFile& converted, const VerifyOptions& options)
      : options_(options) {
    const Model written = converted.read({.strict = true});
    signature_ = written.signature;
    std::erase_if(signature_.inputs, is_state);
    std::erase_if(signature_.outputs, is_state);
    is_stateful_ = keeps_state(written.signature);
    gained_state_ = is_stateful_ && plain_source.format() != Format::kCoreMl;
    const ModelFile source = with_interface_of(plain_source, written);
    Model original = read_source(source, written.metadata);

    EngineOptions for_source{.name = "pippin",
                             .entry = options.entry,
                             .hooks = {options.progress, layers_.source_hook()}};
    for_source.outputs = cuts(original);
    if (!for_source.outputs.empty()) cut_at(original, for_source.outputs);
    tidy(original.graph);
    source_ = open_engine(source, for_source);
    if (gained_state_) {
      source_ = stepping(original, std::move(source_));
      if (options.samples.empty()) steps_ = seeded_steps(written);
    }
    converted_ = open_engine(converted, {.name = options.engine,
                                         .strict = true,
                                         .hooks = {options.progress, layers_.converted_hook()}});
    result_ = {converted_->description(),
               options.min_snr.value_or(default_min_snr(original, written)),
               options.samples.empty()};
    draws_randomly_ =
        any_node(original.graph, [](const Node& node) { return node.as<Random>() != nullptr; });
    if (draws_randomly_)
      result_.notices.emplace_back("the model draws random numbers, so only shapes are compared");
    for (size_t i = 0; i < original.signature.inputs.size(); ++i) {
      const Port& port = original.signature.inputs[i];
      const Value input = original.graph.parameters()[i];
      const bool whole = port.type.is_tensor() && !is_float(input.dtype());
      source_inputs_[port.name] = {
          port.type, whole ? suitable_range(original.graph, input, port.name) : IntegerRange{}};
    }
  }

  Verification run() {
    for (const Arrays& sample : options_.samples)
      result_.trials.push_back(trial(by_source_names(sample)));
    for (const Arrays& step : steps_) result_.trials.push_back(trial(step));
    if (result_.trials.empty()) {
      for (const std::vector<Shape>& shapes : trial_shapes(signature_.inputs)) {
        result_.trials.push_back(seeded_trial(shapes));
      }
    }
    const auto ran = [](const Trial& trial) { return trial.skipped.empty(); };
    require(std::any_of(result_.trials.begin(), result_.trials.end(), ran),
            "the source rejects the seeded inputs ({}); give real ones with --inputs",
            result_.trials[0].skipped);
    return result_;
  }

 private:
  struct SourceInput {
    Type type;
    IntegerRange range;
  };

  /// At the converted model's shapes, with the inputs that it lacks made constant.
  Model read_source(const ModelFile& source, const Metadata& converted) {
    const auto configure = [&](const Port& port) -> InputSetting {
      const auto recorded = converted.custom.find(std::string(kBindingKeyPrefix) + port.name);
      Tensor value;
      if (const auto given = options_.bindings.find(port.name); given != options_.bindings.end()) {
        value = bound_value(port, given->second);
      } else if (recorded != converted.custom.end()) {
        value = bound_value(port, recorded->second);
      }
      if (value) bound_.push_back({port.name, value});
      const Type& type =
          port.type.kind() == Type::Kind::kOptional ? port.type.element() : port.type;
      for (const Port& twin : signature_.inputs) {
        const bool same_axes =
            !type.is_ranked() || (twin.type.is_ranked() &&
                                  std::ranges::equal(twin.type.shape(), type.shape(), may_equal));
        if (twin.name_in_source() == port.name && type.is_tensor() && same_axes) {
          return {twin.type.with_dtype(type.dtype())};
        }
      }
      return {type, value};
    };
    Model model = source.read({.configure = configure, .entry = options_.entry});
    for (const Port& twin : signature_.inputs) {
      if (gained_state_ && twin.name == kPastLength) continue;
      const std::vector<Port>& ports = model.signature.inputs;
      require(std::any_of(ports.begin(), ports.end(),
                          [&](const Port& p) { return p.name == twin.name_in_source(); }),
              "the source has no input '{}', so the other model was not converted from it",
              twin.name_in_source());
    }
    return model;
  }

  /// The source's values behind the converted outputs, unless those are the source's own outputs.
  std::vector<std::string> cuts(const Model& source) const {
    std::vector<std::string> names;
    bool inner = false;
    for (const Port& port : signature_.outputs) {
      const std::string& name = names.emplace_back(port.name_in_source());
      const auto gives = [&](const Port& output) {
        return output.name == name ||
               (!output.type.is_tensor() && name.starts_with(output.name + "."));
      };
      inner = inner ||
              std::none_of(source.signature.outputs.begin(), source.signature.outputs.end(), gives);
    }
    return inner ? names : std::vector<std::string>();
  }

  Arrays by_source_names(Arrays sample) const {
    for (Array& array : sample) {
      if (source_inputs_.contains(array.name)) continue;
      for (const Port& port : signature_.inputs) {
        if (port.name == array.name) array.name = port.name_in_source();
      }
    }
    std::erase_if(sample,
                  [&](const Array& array) { return find_array(bound_, array.name) != nullptr; });
    return sample;
  }

  Arrays seeded_inputs(const std::vector<Shape>& shapes, bool positive) const {
    Arrays inputs;
    for (size_t i = 0; i < shapes.size(); ++i) {
      const std::string& name = signature_.inputs[i].name_in_source();
      const auto& [type, range] = source_inputs_.at(name);
      const Shape shape = std::ranges::equal(type.shape(), shapes[i], may_equal)
                              ? shapes[i]
                              : with_sizes_of(type.shape(), shapes[i]);
      inputs.push_back({name, seeded_tensor(type.dtype(), shape, range, positive, i)});
    }
    for (const auto& [name, input] : source_inputs_) {  // Those that were left out for being empty.
      if (find_array(inputs, name) != nullptr || !input.type.is_ranked()) continue;
      Shape shape;
      for (const Dim& size : input.type.shape())
        shape.push_back(size.is_static() ? size.value() : 0);
      if (contains(shape, 0)) inputs.push_back({name, Tensor(input.type.dtype(), shape)});
    }
    return inputs;
  }

  Trial seeded_trial(const std::vector<Shape>& shapes) {
    Arrays inputs = seeded_inputs(shapes, /*positive=*/false);
    Arrays expected;
    try {
      expected = source_->predict(chain(inputs, bound_));
      // As from a logarithm. Outputs that are all NaN would prove little.
      if (!all_finite(expected)) {
        inputs = seeded_inputs(shapes, /*positive=*/true);
        expected = source_->predict(chain(inputs, bound_));
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBadInput) throw;
      return {.inputs = summary(inputs), .skipped = error.what()};
    }
    return judge(inputs, expected);
  }

  Trial trial(const Arrays& inputs) {
    return judge(inputs, source_->predict(chain(inputs, bound_)));
  }

  Trial judge(const Arrays& inputs, const Arrays& expected) {
    Trial trial = compare_outputs(inputs, expected);
    const bool is_first_failure = !trial.passed() && result_.passed();
    const bool is_wanted = is_first_failure || (options_.by_layer && result_.layers.empty());
    if (is_wanted && trial.failure.empty() &&
        !is_stateful_) {  // A further run would be a further step.
      layers_.start();
      source_->predict(chain(inputs, bound_));
      compare_outputs(inputs, expected);
      result_.layers = layers_.finish();
    }
    return trial;
  }

  Trial compare_outputs(const Arrays& inputs, const Arrays& expected) {
    Trial trial{summary(inputs)};
    Arrays feeds;
    for (const Port& port : signature_.inputs) {
      const auto given = std::ranges::find(inputs, port.name_in_source(), &Array::name);
      if (given != inputs.end()) feeds.push_back({port.name, given->tensor, given->is_picture});
    }
    Arrays results;
    try {
      results = converted_->predict(feeds);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBadInput) throw;
      trial.failure = error.what();
      return trial;
    }
    for (const Array& result : results) {
      std::string name = result.name;
      for (const Port& port : signature_.outputs) {
        if (port.name == result.name) name = port.name_in_source();
      }
      const Tensor* want = find_array(expected, name);
      require(want, "the source has no output '{}'", name);
      OutputCheck check = compare(result.name, *want, result.tensor, result_.min_snr);
      if (draws_randomly_ && want->size() == result.tensor.size()) check.problem.clear();
      trial.outputs.push_back(check);
    }
    return trial;
  }

  static std::string summary(const Arrays& inputs) {
    std::vector<std::string> parts;
    for (const Array& input : inputs)
      parts.push_back(fmt::format("{} {}", input.name, input.tensor.shape()));
    return join(parts);
  }

  const VerifyOptions& options_;
  Signature signature_;
  std::map<std::string, SourceInput> source_inputs_;
  Arrays bound_;
  bool is_stateful_ = false;
  bool gained_state_ = false;
  std::vector<Arrays> steps_;
  LayerRecorder layers_;
  std::unique_ptr<Engine> source_;
  std::unique_ptr<Engine> converted_;
  bool draws_randomly_ = false;
  Verification result_;
};

}  // namespace

Verification verify(const ModelFile& source, const ModelFile& converted,
                    const VerifyOptions& options) {
  return Verifier(source, converted, options).run();
}

}  // namespace pippin
