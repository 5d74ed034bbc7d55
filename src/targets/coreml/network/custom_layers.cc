#include "targets/coreml/network/custom_layers.h"

#include "base/lists.h"
#include "formats/onnx/schema.h"
#include "ir/rewriter.h"
#include "ops/custom.h"
#include "runtime/evaluate.h"
#include "wire/message.h"

namespace pippin {
namespace {

/// A custom layer's parameters are single numbers or texts, so a list is a text with commas.
struct Parameters {
  std::map<std::string, int64_t> integers;
  std::map<std::string, double> reals;
  std::map<std::string, std::string> texts;

  void store_in(CustomLayer& layer) const {
    const auto store = [&](const auto& entries, auto& values) {
      for (const auto& [key, value] : entries) {
        layer.keys.push_back(key);
        values.push_back(value);
      }
    };
    store(integers, layer.integers);
    store(reals, layer.reals);
    store(texts, layer.texts);
  }
};

Parameters onnx_attributes(const std::string& encoded_node) {
  using enum onnx::AttributeType;
  namespace f = onnx::attribute_proto;
  Parameters found;
  for (const wire::Message& attribute :
       wire::Message(as_bytes(encoded_node)).messages(onnx::node_proto::kAttribute)) {
    const std::string key = attribute.string(f::kName);
    switch (static_cast<onnx::AttributeType>(attribute.integer(f::kType))) {
      case kInt: found.integers[key] = attribute.integer(f::kI); break;
      case kFloat: found.reals[key] = attribute.float32(f::kF); break;
      case kString: found.texts[key] = attribute.string(f::kS); break;
      case kInts: found.texts[key] = join(attribute.integers(f::kInts), ","); break;
      case kFloats: found.texts[key] = join(attribute.floats(f::kFloats), ","); break;
      case kStrings: found.texts[key] = join(attribute.strings(f::kStrings), ","); break;
      default: refuse("a custom layer cannot hold its attribute '{}'", key);
    }
  }
  return found;
}

Parameters raw_options(const std::string& bytes) {
  Parameters found;
  for (const char byte : bytes)
    found.texts["options"] += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return found;
}

Parameters own_attributes(const Op& op) {
  Parameters found;
  for (const FieldRef& field : op.fields()) {
    const std::string key(field.name);
    if (const auto* flag = std::get_if<bool*>(&field.target)) found.integers[key] = **flag ? 1 : 0;
    if (const auto* number = std::get_if<int64_t*>(&field.target)) found.integers[key] = **number;
    if (const auto* number = std::get_if<double*>(&field.target)) found.reals[key] = **number;
    if (const auto* list = std::get_if<Ints*>(&field.target)) found.texts[key] = join(**list, ",");
    if (const auto* list = std::get_if<std::vector<double>*>(&field.target))
      found.texts[key] = join(**list, ",");
    if (const auto* dtype = std::get_if<DType*>(&field.target))
      found.texts[key] = to_string(**dtype);
    if (const auto* choice = std::get_if<EnumRef>(&field.target))
      found.texts[key] = choice->names->at(*choice->value);
  }
  return found;
}

CustomLayer custom_layer(const Node& node, bool is_from_onnx) {
  const auto* opaque = node.as<Opaque>();
  CustomLayer layer{opaque != nullptr ? opaque->name : fmt::format("pippin_{}", node.op.name())};
  for (const Value result : node.outputs()) {
    refuse_unless(
        result.type().is_ranked(),
        "a custom layer needs the shapes of its results, which the model does not declare");
    layer.results.push_back(result.type());
  }
  if (opaque == nullptr) {
    own_attributes(node.op).store_in(layer);
  } else {
    (is_from_onnx ? onnx_attributes(opaque->attributes) : raw_options(opaque->attributes))
        .store_in(layer);
  }
  return layer;
}

std::string notice_of(const CustomLayer& layer, const Node& node) {
  Types inputs;
  Types weights;
  for (const Value input : node.inputs) {
    if (input) (input.constant() != nullptr ? weights : inputs).push_back(input.type());
  }
  return fmt::format(
      "the app must implement the custom layer '{}' for {}: inputs {}; weights {}; parameters {}; "
      "outputs {}",
      layer.name, node.label(), join(inputs), weights.empty() ? "none" : join(weights),
      layer.keys.empty() ? "none" : join(layer.keys), join(layer.results));
}

}  // namespace

void make_custom_layers(Model& model, const std::function<bool(const Node&)>& must_go) {
  const auto replace = [&](const Node& node) -> Values {
    const auto* opaque = node.as<Opaque>();
    if (opaque != nullptr ? opaque->reason.empty() : !node.regions.empty() || !must_go(node))
      return {};
    try {
      const CustomLayer layer = custom_layer(node, model.format.starts_with("ONNX"));
      model.notices.add({"custom_layer", notice_of(layer, node)});
      return node.builder().add_node(layer, node.inputs);
    } catch (const Error& error) {
      if (opaque == nullptr) return {};
      Opaque explained = *opaque;
      explained.reason += fmt::format(", and {}", error.what());
      return node.builder().add_node(explained, node.inputs);
    }
  };
  apply_rule(model.graph, folder(), replace);
}

}  // namespace pippin
