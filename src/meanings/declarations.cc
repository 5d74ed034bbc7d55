#include "meanings/declarations.h"

#include "base/lists.h"
#include "meanings/inference.h"

namespace pippin {
namespace {

/// A conversion has its own manifest, and what its source declared may no longer hold.
bool is_conversion(const Model& model) { return !model.manifest.written_by.empty(); }

/// What is declared of the model's input does not hold for that of the steps before it.
bool feeds_step(const Model& model, Value input) {
  bool found = false;
  for_each_node(model.graph, [&](const Node& node) {
    found = found || (node.source && node.source->op == "step" && contains(node.inputs, input));
  });
  return found;
}

/// An export may leave even the number of channels free.
bool may_be_picture(const Port& port) {
  if (port.info.origin != Origin::kNone) return port.means(Meaning::kImage);
  return port.type.is_ranked() && port.type.rank() == 4 && is_float(port.type.dtype()) &&
         !port.type.shape()[1].is_static() && !port.is_state();
}

/// Nothing if it is for another number of channels.
std::optional<Normalisation> for_channels(Normalisation declared, const Type& type) {
  const bool is_last = picture_has_channels_last(type).value_or(false);
  const Dim channels = type.shape().end()[is_last ? -1 : -3];
  const int64_t count = channels.is_static() ? channels.value() : 3;
  if (declared.scale.size() == 1 && count <= 3) {
    declared.scale.resize(count, declared.scale.front());
    declared.bias.resize(count, declared.bias.front());
  }
  return std::ssize(declared.scale) == count ? std::optional(declared) : std::nullopt;
}

void describe_picture(const Declared& declared, Model& model) {
  std::vector<Port>& inputs = model.signature.inputs;
  if (!declared.normalisation && !declared.framing) return;
  if (std::ranges::count_if(inputs, may_be_picture) != 1) return;
  const auto port = std::ranges::find_if(inputs, may_be_picture);
  if (port->is_image() || !port->type.is_ranked() || port->type.rank() < 3 ||
      feeds_step(model, model.graph.parameters()[port - inputs.begin()]))
    return;
  PortInfo& info = port->info;
  info.meaning = Meaning::kImage;
  info.origin = std::max(info.origin, Origin::kSource);
  info.framing = declared.framing;
  if (declared.normalisation && is_float(port->type.dtype()))
    info.normalisation = for_channels(*declared.normalisation, port->type);
}

void add_special_tokens(const Ints& tokens, Port& port) {
  if (!port.means(Meaning::kTokens) || !port.info.special_tokens.empty()) return;
  for (const int64_t token : tokens) {
    const auto id = static_cast<double>(token);
    if (port.info.range.holds({id, id})) port.info.special_tokens.push_back(token);
  }
}

void set_sample_rates(int64_t rate, std::vector<Port>& ports) {
  for (Port& port : ports) {
    if (port.means(Meaning::kSound) && port.info.sample_rate == 0) port.info.sample_rate = rate;
  }
}

}  // namespace

void Declarations::apply(Model& model) const {
  for (Port& port : model.signature.inputs) add_special_tokens(beside_.special_tokens, port);
  if (is_conversion(model)) return;
  const Declared declared = with_metadata(beside_, model.metadata);
  describe_picture(declared, model);
  set_sample_rates(declared.input_rate, model.signature.inputs);
}

void Declarations::apply_to_outputs(Model& model) const {
  if (!is_conversion(model))
    set_sample_rates(with_metadata(beside_, model.metadata).output_rate, model.signature.outputs);
}

}  // namespace pippin
