#include "api/pairing.h"

#include <set>

#include "base/lists.h"
#include "base/words.h"
#include "data/feeds.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/generation/stepping.h"
#include "edits/carry.h"
#include "ir/ports.h"
#include "ops/random.h"

namespace pippin {
namespace {

/// Names the source's further output for the scores behind a decision.
std::string scores_name(const std::string& decision) { return "the scores behind " + decision; }

void expose_scores(Model& model) {
  const std::vector<OutputTraits> traits = traits_of_outputs(model.graph);
  for (size_t i = 0; i < traits.size(); ++i) {
    const std::optional<Decision>& decision = traits[i].decision;
    if (!decision) continue;
    model.signature.outputs.push_back(
        {scores_name(model.signature.outputs[i].name), decision->scores.type()});
    model.graph.results.push_back(decision->scores);
  }
}

std::set<Random::Kind> kinds_of_draws(const Graph& graph) {
  std::set<Random::Kind> kinds;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Random>()) kinds.insert(op->kind);
  });
  return kinds;
}

/// For such a format: the free sizes are those that `given` has left.
Shape with_sizes_of(const Dims& declared, const Shape& given) {
  if (std::ranges::equal(declared, given, may_equal)) return given;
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

}  // namespace

Pairing::Pairing(const ModelFile& plain_source, const ModelFile& converted, Counterparts functions,
                 const Request& request)
    : request_(request),
      functions_(std::move(functions)),
      is_core_ml_(converted.format().has_no_empty_shapes) {
  Model written = converted.read({.strict = true, .entry = functions_.converted});
  manifest_ = written.manifest;
  all_inputs_ = written.signature.inputs;
  inputs_ = without_state(written.signature.inputs);
  outputs_ = without_state(written.signature.outputs);
  outputs_by_name_ = ByName<Port>(outputs_);
  is_stateful_ = keeps_state(written.signature);
  const bool takes_steps = is_stateful_ && index_of(inputs_, kPastLength) < inputs_.size();
  is_decoder_ = takes_steps && plain_source.outline().functions.empty();
  has_exact_ranks_ = written.has_exact_ranks;
  if (const std::optional<Chunking> chunking = Chunking::of(inputs_, manifest_)) {
    Dims shape = inputs_.front().type.shape();
    shape[chunking->axis] = Dim::fresh(1);
    written.signature.inputs.front().type = inputs_.front().type.with_shape(shape);
  }
  if (is_decoder_) step_seeder_.emplace(written, request.probes().ranges);

  std::vector<std::string> kept;
  for (const Port& port : written.signature.inputs) kept.push_back(port.name_in_source());
  const ModelFile chosen = with_chosen_inputs(plain_source, request.selection).overriding(kept);
  const bool carries_already =
      !request.edits.carried.empty() || !plain_source.outline().functions.empty();
  const ModelFile source = with_interface_of(
      with_carried_state(chosen, carries_already ? Carried() : manifest_.applied.carried), written);
  Model original = read_source(source);
  const std::vector<std::string> names = cuts(original);
  if (!names.empty()) cut_at(original, names);
  tidy(original.graph);
  seeder_.emplace(original, request.probes().ranges);
  bar_ = bar_for(original, written, request.target.numerics.min_snr);
  for (const Port& port : original.signature.inputs) source_inputs_[port.name] = port.type;
  const std::vector<OutputTraits> traits = traits_of_outputs(original.graph);
  for (size_t i = 0; i < traits.size(); ++i)
    traits_[original.signature.outputs[i].name] = traits[i];

  source_file_ = source.read_through([source, names](const ReadOptions& options) {
    Model model = source.read(options);
    if (!names.empty()) cut_at(model, names);
    expose_scores(model);
    return model;
  });
  const auto watch = [this, record = layers_.source_hook()](Value value, const Tensor& tensor) {
    work_ += work_of(value, tensor);
    record(value, tensor);
  };
  source_ = open_source(*source_file_, {request.progress, watch});
  if (is_decoder_) source_ = stepping(original, std::move(source_));
  for (const Cache& cache : is_decoder_ ? find_caches(original.graph) : std::vector<Cache>()) {
    const Dim& step = original.graph.results[cache.output].operand(1).dim(cache.axis);
    if (step.is_static()) fixed_step_ = step.value();
  }
  converted_ = open_engine(converted, {.name = request.check.engine,
                                       .entry = functions_.entry,
                                       .strict = true,
                                       .hooks = {.progress = request.progress,
                                                 .observe = layers_.converted_hook(),
                                                 .fixes_draws = true},
                                       .state = functions_.converted_state});

  const std::set<Random::Kind> draws = kinds_of_draws(original.graph);
  draws_alike_ =
      draws == kinds_of_draws(written.graph) && converted_->description() == source_->description();
  if (draws.empty()) return;
  notices_.add(
      "random_draws",
      draws_alike_
          ? "the model draws random numbers; both models were given the same"
          : "the model draws random numbers, so the values that depend on them are not compared");
}

std::unique_ptr<Engine> Pairing::open_source(const ModelFile& file, const RunHooks& hooks) const {
  EngineOptions options{.name = "pippin",
                        .entry = functions_.source,
                        .hooks = hooks,
                        .state = functions_.source_state};
  options.hooks.fixes_draws = true;
  return open_engine(file, options);
}

/// At the converted model's shapes, with the inputs that it lacks made constant.
Model Pairing::read_source(const ModelFile& source) {
  std::map<std::string, const Port*> twins;
  for (const Port& twin : inputs_) twins[twin.name_in_source()] = &twin;
  const auto configure = [&](const Port& port) -> InputSetting {
    const Type& type = port.type.kind() == Type::Kind::kOptional ? port.type.element() : port.type;
    if (twins.contains(port.name)) {
      const Type& twin = twins.at(port.name)->type;
      const bool has_same_axes =
          twin.is_ranked() &&
          (!type.is_ranked() || std::ranges::equal(twin.shape(), type.shape(), may_equal));
      return {type.is_tensor() && has_same_axes ? twin.with_dtype(type.dtype()) : type};
    }
    const std::map<std::string, Binding>& given = request_.selection.bindings;
    const auto recorded = manifest_.applied.bound.find(port.name);
    if (!given.contains(port.name) && recorded == manifest_.applied.bound.end()) return {type};
    const Binding binding =
        given.contains(port.name) ? given.at(port.name) : Binding::of_list(recorded->second);
    return {type, bound_.emplace_back(Array{port.name, binding.value_for(port)}).tensor};
  };
  Model model = source.read({.configure = configure, .entry = functions_.source});
  for (Port& port : model.signature.inputs) {
    twins.erase(port.name);
    port.source_name.clear();  // It may itself have been converted, but here it is the source.
  }
  if (is_decoder_) twins.erase(std::string(kPastLength));
  if (!twins.empty())
    fail("the source has no input '{}', so the other model was not converted from it",
         twins.begin()->first);
  return model;
}

/// The source's values behind the converted outputs, unless those are the source's own outputs.
std::vector<std::string> Pairing::cuts(const Model& source) {
  const std::vector<Port> own = without_state(source.signature.outputs);
  const ByName<Port> own_by_name(own);
  std::vector<std::string> names;
  std::vector<bool> is_compared(own.size());
  bool is_inner = false;
  for (const Port& port : outputs_) {
    const std::string& name = port.name_in_source();
    const Port* origin = owner_of(name, own_by_name);
    if (origin != nullptr) is_compared[origin - own.data()] = true;
    const bool is_classifiers = port.role == Port::Role::kScores || port.role == Port::Role::kLabel;
    if (origin == nullptr && is_classifiers && outputs_.size() > added_outputs_.size() + 1) {
      added_outputs_.push_back(port.name);  // Core ML wants both, and the source has one.
      continue;
    }
    names.push_back(name);
    is_inner = is_inner || origin == nullptr;
  }
  std::vector<std::string> left_out;
  for (size_t i = 0; i < own.size(); ++i) {
    if (!is_compared[i]) left_out.push_back(own[i].name);
  }
  if (!left_out.empty() && !is_stateful_ && request_.selection.outputs.empty())
    notices_.add("outputs_left_out", "the converted model lacks the source's {}", join(left_out));
  return is_inner ? names : std::vector<std::string>();
}

Arrays Pairing::draw(const InputShapes& shapes, int64_t number) const {
  Arrays arrays;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string& name = inputs_[i].name_in_source();
    const Type& type = source_inputs_.at(name);
    arrays.push_back(
        {name,
         seeder_->draw(name, type.is_tensor() ? with_sizes_of(type.shape(), shapes[i]) : Shape(),
                       number)});
  }
  if (arrays.size() == source_inputs_.size()) return arrays;
  for (const auto& [name, type] : source_inputs_) {  // Those that were left out for being empty.
    if (find_array(arrays, name) != nullptr || !type.is_ranked()) continue;
    Shape shape;
    for (const Dim& size : type.shape()) shape.push_back(size.is_static() ? size.value() : 0);
    if (contains(shape, 0)) arrays.push_back({name, Tensor(type.dtype(), shape)});
  }
  return arrays;
}

bool Pairing::takes_texts() const { return Chunking::of(inputs_, manifest_).has_value(); }

std::vector<Arrays> Pairing::draw_steps() const {
  constexpr int64_t kPrompt = 4;
  const Seeder& seeder = step_seeder_.value();
  if (const std::optional<Chunking> chunking = Chunking::of(inputs_, manifest_))
    return examples_of(
        seeder.step(0, std::min(chunking->chunk_of(inputs_) + kPrompt + 1, chunking->capacity)));
  std::vector<Arrays> steps;
  int64_t past = 0;
  for (const int64_t usual : {kPrompt, int64_t{1}, int64_t{1}}) {
    const int64_t count = fixed_step_.value_or(usual);
    steps.push_back(seeder.step(std::exchange(past, past + count), count));
  }
  return steps;
}

std::string Pairing::describe_draws(int64_t count) const {
  return is_decoder_ ? "a prompt, then single positions" : seeder_->describe(count);
}

std::vector<Arrays> Pairing::examples_of(Arrays sample) const {
  name_pictures(sample, inputs_);
  const ByName<Port> ports(inputs_);
  for (Array& array : sample) {
    if (source_inputs_.contains(array.name)) continue;
    if (const Port* port = ports.find(array.name)) array.name = port->name_in_source();
  }
  std::erase_if(sample,
                [&](const Array& array) { return find_array(bound_, array.name) != nullptr; });
  return converted_->splits_batches() ? std::vector<Arrays>{sample}
                                      : examples_for(sample, all_inputs_, manifest_, /*singles=*/2);
}

Arrays Pairing::run_source(const Arrays& inputs) {
  work_ = 0;
  return source_->predict(chain(inputs, bound_));
}

Arrays Pairing::run_unrounded_source(const Arrays& inputs) {
  const auto read_unrounded = [source = source_file_.value()](const ReadOptions& options) {
    Model model = source.read(options);
    model.values.clear();
    tidy(model.graph);
    model.graph = without_rounding(model.graph);
    return model;
  };
  if (!unrounded_)
    unrounded_ =
        open_source(source_file_.value().read_through(read_unrounded), {request_.progress});
  return unrounded_->predict(chain(inputs, bound_));
}

Arrays Pairing::run_converted(const Arrays& inputs) {
  const ByName<Port> ports(inputs_, &Port::name_in_source);
  Arrays feeds;
  for (const Array& array : inputs) {
    const Port* port = owner_of(array.name, ports);
    if (port == nullptr) continue;
    const std::string item = array.name.substr(port->name_in_source().size());
    feeds.push_back({port->name + item, array.tensor, array.is_picture});
  }
  return converted_->predict(feeds);
}

std::vector<LayerCheck> Pairing::compare_layers(const Arrays& inputs) {
  layers_.start();
  run_source(inputs);
  run_converted(inputs);
  return layers_.finish();
}

std::string Pairing::name_in_source(const std::string& output) const {
  const Port* port = outputs_by_name_.find(output);
  return port != nullptr ? port->name_in_source() : output;
}

bool Pairing::may_differ_in_ones(const std::string& name, const Tensor& want) const {
  const Port* port = outputs_by_name_.find(name);
  return !has_exact_ranks_ ||
         (is_core_ml_ &&
          (want.rank() == 0 || (port != nullptr && port->role != Port::Role::kArray)));
}

Outcome Pairing::expectation_for(const std::string& output, const ByName<Array>& expected) const {
  const Array* want = expected.find(name_in_source(output));
  require(want != nullptr, "the source has no output '{}'", name_in_source(output));
  const Array* scores = expected.find(scores_name(want->name));
  return {want->tensor, Tensor(), scores != nullptr ? scores->tensor : Tensor()};
}

Outcome Pairing::outcome_for(const std::string& name, const Arrays& expected,
                             const Arrays& others) const {
  Outcome outcome = expectation_for(name, ByName<Array>(expected));
  if (const Tensor* got = find_array(others, name_in_source(name))) outcome.got = *got;
  return outcome;
}

std::vector<Pairing::Match> Pairing::match(const Arrays& expected, const Arrays& results) const {
  const ByName<Array> wanted(expected);
  std::vector<Match> matches;
  for (const Array& result : results) {
    if (contains(added_outputs_, result.name)) continue;
    Outcome outcome = expectation_for(result.name, wanted);
    const bool lines_up = may_differ_in_ones(result.name, outcome.want) &&
                          without_ones(outcome.want.shape()) == without_ones(result.tensor.shape());
    outcome.got = lines_up ? result.tensor.reshaped(outcome.want.shape()) : result.tensor;
    const Port* port = outputs_by_name_.find(result.name);
    const auto known = traits_.find(name_in_source(result.name));
    OutputTraits traits = known != traits_.end() ? known->second : OutputTraits();
    if (port != nullptr && port->is_image()) traits.zero_level = 0;
    matches.push_back({result.name, outcome, traits, traits.depends_on_draws && !draws_alike_});
  }
  return matches;
}

}  // namespace pippin
