#include "formats/coreml/network/write/layer_list.h"

#include <algorithm>
#include <unordered_set>

#include "formats/coreml/network/layers.h"
#include "formats/coreml/network/schema.h"
#include "formats/coreml/network/schema_nd.h"

namespace pippin::coreml::nn {
namespace {

using wire::Writer;
using Ids = std::unordered_set<size_t>;

void note_reads(const PlacedLayer& placed, Ids& read) {
  for (const Blob& blob : placed.inputs) read.insert(blob.id);
  for (const Blob& blob : placed.layer.condition) read.insert(blob.id);
  for (const Layer::Nested& network : placed.layer.networks) {
    for (const PlacedLayer& inner : network.layers) note_reads(inner, read);
  }
}

/// Returns whether any was dropped.
bool drop_unread(std::vector<PlacedLayer>& layers, const Ids& read) {
  const auto is_read = [&](const Blob& blob) { return read.contains(blob.id); };
  const auto is_idle = [&](const PlacedLayer& placed) {
    // A branch needs its copies, if only so as not to be empty.
    return placed.layer.networks.empty() && placed.layer.type != "copy" &&
           std::none_of(placed.outputs.begin(), placed.outputs.end(), is_read);
  };
  bool dropped = std::erase_if(layers, is_idle) > 0;
  for (PlacedLayer& placed : layers) {
    for (Layer::Nested& network : placed.layer.networks)
      dropped = drop_unread(network.layers, read) || dropped;
  }
  return dropped;
}

Writer tensor_of(const Blob& blob) {
  Ints sizes;
  for (const Dim& size : blob.shape) sizes.push_back(size.is_static() ? size.value() : -1);
  return Writer()
      .integer(pb::tensor::kRank, std::ssize(sizes))
      .integers(pb::tensor::kDimValue, sizes);
}

}  // namespace

Blob LayerList::new_blob(Dims shape, std::string_view hint) {
  names_.push_back({std::string(hint)});
  return {names_.size() - 1, std::move(shape)};
}

void LayerList::suggest_name(const Blob& blob, const std::string& name) {
  if (!name.empty() && !names_[blob.id].is_final) names_[blob.id].text = name;
}

bool LayerList::publish(const Blob& blob, const std::string& name) {
  if (names_[blob.id].is_final) return false;
  names_[blob.id] = {name, true};
  taken_.take(name);
  return true;
}

bool LayerList::is_read(const Blob& blob) const {
  Ids read;
  for (const PlacedLayer& placed : layers_) note_reads(placed, read);
  return read.contains(blob.id);
}

void LayerList::copy(const Blob& source, const Blob& target) {
  layers_.push_back({{"copy"}, {source}, {target}});
}

void LayerList::drop_unused() {
  Ids read;
  do {
    read.clear();
    for (size_t id = 0; id < names_.size(); ++id) {
      if (names_[id].is_final) read.insert(id);
    }
    for (const PlacedLayer& placed : layers_) note_reads(placed, read);
  } while (drop_unread(layers_, read));
}

const std::string& LayerList::name_of(const Blob& blob) {
  Name& name = names_[blob.id];
  if (!name.is_final) name = {taken_.fresh(name.text), true};
  return name.text;
}

Writer LayerList::encode(bool declares_shapes) { return encode(layers_, declares_shapes); }

Writer LayerList::encode(const std::vector<PlacedLayer>& layers, bool declares_shapes) {
  Writer network;
  for (const auto& [layer, inputs, outputs] : layers) {
    Writer message;
    const bool owns_its_result = !outputs.empty() && layer.type != "copy";
    message.string(pb::layer::kName, owns_its_result ? name_of(outputs.front())
                                                     : taken_.fresh(std::string(layer.type)));
    for (const Blob& blob : inputs) message.string(pb::layer::kInput, name_of(blob));
    for (const Blob& blob : outputs) message.string(pb::layer::kOutput, name_of(blob));
    if (declares_shapes && layer.type == "custom") {
      for (const Blob& blob : inputs) message.message(pb::layer::kInputTensor, tensor_of(blob));
      for (const Blob& blob : outputs) message.message(pb::layer::kOutputTensor, tensor_of(blob));
    }
    Writer parameters = layer.parameters;
    for (const Blob& blob : layer.condition)
      parameters.string(pb::loop::kConditionVar, name_of(blob));
    for (const Layer::Nested& nested : layer.networks)
      parameters.message(nested.field, encode(nested.layers, declares_shapes));
    network.message(pb::neural_network::kLayers,
                    message.message(layer_type(layer.type).field, parameters));
  }
  return network;
}

}  // namespace pippin::coreml::nn
