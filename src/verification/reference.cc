#include "verification/reference.h"

#include "base/by_name.h"
#include "base/option.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/generation/stepping.h"
#include "edits/edits.h"
#include "ir/ports.h"
#include "verification/judge/unrounded.h"

namespace pippin {
namespace {

/// For a format that adds and drops axes of size 1: the free sizes are those that `given` has left.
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

const Port* twin_of(const std::string& name, const std::vector<Port>& converted) {
  const auto twin = std::ranges::find(converted, name, &Port::name_in_source);
  return twin != converted.end() ? &*twin : nullptr;
}

/// What the user said of a port at the conversion still holds.
void inherit_meanings(std::vector<Port>& ports, const std::vector<Port>& converted) {
  const ByName<Port> twins(converted, &Port::name_in_source);
  for (Port& port : ports) {
    const Port* twin = twins.find(port.name);
    if (twin == nullptr) continue;
    PortInfo& info = port.info;
    if (info.origin < Origin::kUser && twin->info.origin >= Origin::kSource) {
      std::tie(info.meaning, info.origin, info.sample_rate) =
          std::tuple(twin->info.meaning, twin->info.origin, twin->info.sample_rate);
    }
    if (info.range_origin < Origin::kUser && twin->info.range_origin >= Origin::kSource)
      std::tie(info.range, info.range_origin) =
          std::tuple(twin->info.range, twin->info.range_origin);
  }
}

}  // namespace

Reference::Reference(const ModelFile& source, const Model& written, EngineOptions options,
                     const std::map<std::string, Binding>& bindings)
    : file_(with_edits_of(source, written)), options_(std::move(options)) {
  const auto configure = [&](const Port& port) { return setting_for(port, written, bindings); };
  model_ = file_.read({.configure = configure, .entry = options_.entry});
  model_.values.clear();
  tidy(model_.graph);
  std::vector<Port>& inputs = model_.signature.inputs;
  // It may itself have been converted, but here it is the source.
  for (Port& port : inputs) port.source_name.clear();
  inherit_meanings(inputs, written.signature.inputs);
  inherit_meanings(model_.signature.outputs, written.signature.outputs);

  const ByName<Port> own(inputs);
  for (const Port& port : without_state(written.signature.inputs)) {
    if (written.manifest.applied.detector && !port.type.is_tensor()) continue;  // A threshold.
    require(own.contains(port.name_in_source()) || port.means(Meaning::kPastLength) ||
                port.means(Meaning::kNewLength),
            "the source has no input '{}', so the other model was not converted from it",
            port.name_in_source());
  }
  const std::vector<OutputTraits> traits = traits_of_outputs(model_);
  for (size_t i = 0; i < traits.size(); ++i) traits_[model_.signature.outputs[i].name] = traits[i];

  options_.name = "pippin";
  options_.hooks.fixes_draws = true;
  EngineOptions watched = options_;
  if (past_length_input(written.signature.inputs) == nullptr)
    watched.prepare = [this](Model& model) { exposure_ = Exposure(model); };
  branches_.note(model_.graph);
  if (Branches::are_in(model_.graph))
    watched.hooks.timed = [this](const Node& node, double /*seconds*/) { branches_.see(node); };
  engine_ = open(file_, written, watched);
}

std::unique_ptr<Engine> Reference::open(const ModelFile& file, const Model& written,
                                        const EngineOptions& options) const {
  const bool passes_caches = past_length_input(written.signature.inputs) != nullptr &&
                             past_length_input(model_.signature.inputs) == nullptr;
  std::unique_ptr<Engine> engine = open_engine(file, options);
  return passes_caches ? stepping(model_, written, std::move(engine)) : std::move(engine);
}

void Reference::defer_to(const OriginalSource& source, const Model& written,
                         std::shared_ptr<State> state) {
  EngineOptions options = options_;
  options.state = std::move(state);
  original_.emplace(source.original, open(with_edits_of(source.file, written), written, options));
}

Arrays Reference::run(const Arrays& inputs) {
  const Arrays feeds = with_constants(inputs);
  Arrays results = engine_->predict(feeds);
  if (original_) original_->replace(results, feeds);
  return results;
}

/// The converted model's type, or a constant for an input that it lacks.
InputSetting Reference::setting_for(const Port& declared, const Model& written,
                                    const std::map<std::string, Binding>& bindings) {
  const std::vector<Port>& inputs = written.signature.inputs;
  const Type& type =
      declared.type.kind() == Type::Kind::kOptional ? declared.type.element() : declared.type;
  const Applied& applied = written.manifest.applied;
  const auto constant = [&](const Tensor& value) {
    return InputSetting{type, constants_.emplace_back(Array{declared.name, value}).tensor};
  };
  if (const Port* twin = twin_of(declared.name, inputs)) {
    const bool is_cache = twin->is_state() && !declared.is_state();
    if (is_cache || !type.is_tensor() || !twin->type.is_ranked()) return {type};
    Dims shape = twin->type.shape();
    if (type.is_ranked() && !std::ranges::equal(shape, type.shape(), may_equal)) return {type};
    const std::optional<Chunking> chunking = Chunking::of(inputs, written.manifest);
    if (chunking && twin == &inputs.front())
      shape[chunking->axis] = type.is_ranked() ? type.shape()[chunking->axis] : Dim::fresh(1);
    return {Type(type.dtype(), shape)};
  }
  if (bindings.contains(declared.name))
    return constant(bindings.at(declared.name).value_for(declared));
  if (applied.bound.contains(declared.name))
    return constant(Binding::of_list(applied.bound.at(declared.name)).value_for(declared));
  const bool is_unread =
      !applied.cuts.empty() && !keeps_state(written.signature) && type.is_ranked();
  return is_unread ? constant(Binding::of_list("0").value_for(declared)) : InputSetting{type};
}

InputShapes Reference::shapes_for(const std::vector<Port>& inputs,
                                  const InputShapes& shapes) const {
  const ByName<Port> twins(inputs, &Port::name_in_source);
  InputShapes own;
  for (const Port& port : model_.signature.inputs) {
    Shape& shape = own.emplace_back();
    const Port* twin = twins.find(port.name);
    if (!port.type.is_ranked()) continue;
    if (twin != nullptr) {
      shape = with_sizes_of(port.type.shape(), shapes[twin - inputs.data()]);
      continue;
    }
    // The conversion left it out for being empty.
    for (const Dim& size : port.type.shape()) shape.push_back(size.is_static() ? size.value() : 0);
    require(
        port.is_state() || contains(shape, 0) || past_length_input(inputs) != nullptr,
        "the converted model has no input '{}'; if it was made a constant, give its value with {}",
        port.name, Option{"bind"});
  }
  return own;
}

OutputTraits Reference::traits_of(const std::string& output) const {
  const auto known = traits_.find(output);
  return known != traits_.end() ? known->second : OutputTraits{.depends_on_inputs = false};
}

OutputValues Reference::run_unrounded(const Arrays& inputs) {
  if (!unrounded_) {
    EngineOptions options = options_;
    options.state = std::make_shared<State>();
    options.prepare = [this](Model& model) {
      model.graph = without_rounding(model.graph);
      unrounded_exposure_ = Exposure(model);
    };
    unrounded_ = open_engine(file_, options);
  }
  return unrounded_exposure_.gather(unrounded_->predict(with_constants(inputs)));
}

void Reference::observe(const Arrays& inputs, const RunHooks& hooks) const {
  open_engine(file_, {.name = options_.name, .entry = options_.entry, .hooks = hooks})
      ->predict(with_constants(inputs));
}

}  // namespace pippin
