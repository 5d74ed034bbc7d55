#include "verification/subject.h"

#include "base/lists.h"
#include "data/feeds.h"
#include "decoders/caches.h"
#include "ir/ports.h"

namespace pippin {

Subject::Subject(const ModelFile& file, const std::string& function, EngineOptions options)
    : file_(file),
      options_(std::move(options)),
      model_(file.read({.strict = true, .entry = function})),
      inputs_(without_state(model_.signature.inputs)),
      outputs_(model_.signature.outputs) {
  if (model_.manifest.applied.detector)
    std::erase_if(inputs_, [](const Port& port) { return !port.type.is_tensor(); });
  options_.strict = options_.hooks.fixes_draws = true;
  EngineOptions exposing = options_;
  if (past_length_input(inputs_) == nullptr)
    exposing.prepare = [this](Model& model) { exposure_ = Exposure(model); };
  engine_ = open_engine(file_, exposing);
}

Arrays Subject::feeds_from(const Arrays& inputs) const {
  const ByName<Port> ports(inputs_, &Port::name_in_source);
  Arrays feeds;
  for (const Array& array : inputs) {
    const Port* port = owner_of(array.name, ports);
    if (port == nullptr) continue;
    feeds.push_back(array);
    feeds.back().name = port->name + array.name.substr(port->name_in_source().size());
  }
  return feeds;
}

OutputValues Subject::run(const Arrays& inputs) {
  return exposure_.gather(engine_->predict(feeds_from(inputs)));
}

void Subject::observe(const Arrays& inputs, const RunHooks& hooks) const {
  open_engine(file_, {.name = "pippin", .entry = options_.entry, .hooks = hooks})
      ->predict(feeds_from(inputs));
}

OutputValues Subject::counterparts(OutputValues& results, const OutputValues& expected) const {
  const ByName<OutputValue> wanted(expected);
  const auto counterpart = [&](const OutputValue& result) {
    const Port* port = outputs_.find(result.name);
    return wanted.find(port != nullptr ? port->name_in_source() : result.name);
  };
  // Core ML wants both a label and scores, where the source may have one.
  std::erase_if(results, [&](const OutputValue& result) {
    const Port* port = outputs_.find(result.name);
    return port != nullptr && is_of_classifier(*port) && counterpart(result) == nullptr &&
           results.size() > 1;
  });

  OutputValues found;
  for (OutputValue& result : results) {
    require(counterpart(result) != nullptr, "the source has no output for '{}'", result.name);
    const Tensor& want = found.emplace_back(*counterpart(result)).tensor;
    const Port* port = outputs_.find(result.name);
    const bool is_reshaped =
        want.rank() == 0 || (port != nullptr && port->role != Port::Role::kArray);
    const bool may_differ_in_ones =
        !model_.has_exact_ranks || (file_.format().has_no_empty_shapes && is_reshaped);
    if (may_differ_in_ones && without_ones(want.shape()) == without_ones(result.tensor.shape()))
      result.tensor = result.tensor.reshaped(want.shape());
  }
  return found;
}

}  // namespace pippin
