#include "formats/coreml/container/description.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/lists.h"
#include "formats/coreml/container/features.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/container/versions.h"
#include "wire/utf8.h"

namespace pippin::coreml {
namespace {

using namespace proto;
using Role = Port::Role;
using wire::Message;
using wire::Writer;

constexpr int kNamesVersion = 1;

/// A model's and a function's descriptions have the same parts under other numbers.
struct InterfaceFields {
  int input;
  int output;
  int state;
  int predicted;
  int probabilities;
};

constexpr InterfaceFields kModelFields{
    model_description::kInput, model_description::kOutput, model_description::kState,
    model_description::kPredictedFeatureName, model_description::kPredictedProbabilitiesName};
constexpr InterfaceFields kFunctionFields{
    function_description::kInput, function_description::kOutput, function_description::kState,
    function_description::kPredictedFeatureName, function_description::kPredictedProbabilitiesName};

// Writing.

Writer write_interface(const Signature& signature, const InterfaceFields& fields) {
  Writer message;
  for (const Port& port : signature.inputs)
    message.message(port.is_state() ? fields.state : fields.input,
                    write_feature(port, true, signature.labels));
  for (const Port& port : signature.outputs) {
    if (!port.is_state())
      message.message(fields.output, write_feature(port, false, signature.labels));
  }
  for (const Port& port : signature.outputs) {
    if (port.role == Role::kLabel) message.string(fields.predicted, port.name);
    if (port.role == Role::kScores) message.string(fields.probabilities, port.name);
  }
  return message;
}

nlohmann::json name_map(const std::vector<Port>& ports) {
  nlohmann::json names = nlohmann::json::object();
  for (const Port& port : ports) {
    if (!port.source_name.empty())
      names[wire::as_utf8(port.source_name)] = wire::as_utf8(port.name);
  }
  return names;
}

Writer write_metadata(const Signature& signature, const Metadata& given) {
  Writer message;
  const auto write_text = [&](int field, const std::string& text) {
    if (!text.empty()) message.string(field, text);
  };
  write_text(metadata::kShortDescription, given.description);
  write_text(metadata::kVersionString, given.version);
  write_text(metadata::kAuthor, given.author);
  write_text(metadata::kLicense, given.license);
  const nlohmann::json names = {{"version", kNamesVersion},
                                {"inputs", name_map(signature.inputs)},
                                {"outputs", name_map(signature.outputs)}};
  std::map<std::string, std::string> custom = given.custom;
  custom[std::string(kNamesKey)] = names.dump();
  for (const auto& [key, text] : custom) message.entry(metadata::kUserDefined, key, text);
  return message;
}

// Reading.

std::vector<Port> read_features(const std::vector<Message>& features) {
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const Message& feature : features) {
    ports.push_back(read_feature(feature));
    require(names.insert(ports.back().name).second, "'{}' is declared twice", ports.back().name);
  }
  return ports;
}

/// Other tools may edit metadata, so a map that cannot be read is ignored.
void restore_names(const nlohmann::json& stored, const char* side, std::vector<Port>& ports) {
  if (!stored.is_object() || !stored.contains("version") || stored["version"] != kNamesVersion)
    return;
  if (!stored.contains(side) || !stored[side].is_object()) return;
  std::map<std::string, std::string> source_names;
  for (const auto& entry : stored[side].items()) {
    if (entry.value().is_string()) source_names[entry.value().get<std::string>()] = entry.key();
  }
  for (Port& port : ports) {
    if (source_names.contains(port.name)) port.source_name = source_names[port.name];
  }
}

void read_metadata(const Message& message, Description& result) {
  result.metadata = {.author = message.string(metadata::kAuthor),
                     .license = message.string(metadata::kLicense),
                     .description = message.string(metadata::kShortDescription),
                     .version = message.string(metadata::kVersionString)};
  for (const auto& [key, text] : message.string_map(metadata::kUserDefined)) {
    if (key != kNamesKey) {
      result.metadata.custom[key] = text;
      continue;
    }
    const nlohmann::json stored = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    restore_names(stored, "inputs", result.signature.inputs);
    restore_names(stored, "outputs", result.signature.outputs);
  }
}

Description read_interface(const Message& message, const InterfaceFields& fields) {
  Description result;
  const std::vector<Message> inputs = message.messages(fields.input);
  result.signature.inputs = read_features(inputs);
  result.signature.outputs = read_features(message.messages(fields.output));
  result.state = read_features(message.messages(fields.state));
  for (const Message& input : inputs) {
    if (input.message(feature_description::kType).boolean(feature_type::kIsOptional)) {
      result.optional_inputs.push_back(input.string(feature_description::kName));
    }
  }
  for (Port& port : result.signature.outputs) {
    if (port.type.kind() == Type::Kind::kMap) {
      port.role = Role::kScores;
      port.type = Type::unranked(DType::kFloat32);
    }
    const bool can_name_a_class =
        port.type.dtype() == DType::kString || port.type.dtype() == DType::kInt64;
    if (can_name_a_class && port.name == message.string(fields.predicted)) port.role = Role::kLabel;
  }
  return result;
}

Description read_function(const Message& description, const std::string& asked) {
  const std::string usual = description.string(model_description::kDefaultFunctionName);
  const std::string& wanted = asked.empty() ? usual : asked;
  std::optional<Description> result;
  std::vector<std::string> names;
  for (const Message& function : description.messages(model_description::kFunctions)) {
    const std::string name = function.string(function_description::kName);
    names.insert(name == usual ? names.begin() : names.end(), name);
    if (name == wanted) result = read_interface(function, kFunctionFields);
  }
  if (!result) fail("the model has no function '{}'; it has {}", wanted, join(names));
  result->function = wanted;
  result->functions = names;
  return *result;
}

}  // namespace

Writer write_description(const Signature& signature, const Metadata& metadata) {
  return write_interface(signature, kModelFields)
      .message(model_description::kMetadata, write_metadata(signature, metadata));
}

Writer write_description(const Module& module) {
  Writer description;
  Signature all;
  for (const Model& model : module.functions) {
    description.message(model_description::kFunctions,
                        Writer()
                            .string(function_description::kName, model.function)
                            .fields(write_interface(model.signature, kFunctionFields)));
    all = {chain(all.inputs, model.signature.inputs), chain(all.outputs, model.signature.outputs)};
  }
  return description.string(model_description::kDefaultFunctionName, module.main().function)
      .message(model_description::kMetadata, write_metadata(all, module.main().metadata));
}

Description read_description(const Message& description, const std::string& function) {
  const bool has_functions = description.has(model_description::kFunctions);
  require(has_functions || function.empty() || function == "main",
          "the model has no function '{}', only main", function);
  Description result = has_functions ? read_function(description, function)
                                     : read_interface(description, kModelFields);
  require(!result.signature.outputs.empty(), "the model has no outputs");
  read_metadata(description.message(model_description::kMetadata), result);
  return result;
}

Tensor read_labels(const Message& model, int strings_field, int integers_field) {
  if (model.has(integers_field))
    return Tensor::vector(model.message(integers_field).integers(int64_vector::kVector));
  if (!model.has(strings_field)) return {};
  const std::vector<std::string> names =
      model.message(strings_field).strings(string_vector::kVector);
  return Tensor::from_strings({std::ssize(names)}, names);
}

void write_labels(Writer& model, const Tensor& labels, int strings_field, int integers_field) {
  if (labels.dtype() != DType::kString) {
    model.message(integers_field, Writer().integers(int64_vector::kVector, labels.to_ints()));
    return;
  }
  Writer names;
  for (const std::string& name : labels.to_strings())
    names.string(string_vector::kVector, wire::exact_utf8(name));
  model.message(strings_field, names);
}

void check_description(const Description& description, int spec) {
  const Signature& signature = description.signature;
  require(!signature.inputs.empty() || spec >= kIos18, "rule 7: the model has no input");
  require((description.state.empty() && description.function.empty()) || spec >= kIos18,
          "state and several functions need ios18");
  for (const Port& port : chain(signature.inputs, signature.outputs)) check_feature(port, spec);
  for (const Port& port : signature.outputs) {
    if (spec < kIos15 || !port.is_image() || port.type.is_static()) continue;
    const auto is_any = [](const Dim& size) {
      return size.lowest() <= 1 && size.highest() >= Dim::kUnbounded;
    };
    require(std::ranges::all_of(sublist(port.type.shape(), 2), is_any),
            "rule 33: the image '{}' has a flexible size, so its ranges must be 1 or more",
            port.name);
  }
  for (const Port& port : signature.inputs) {
    if (!port.type.is_tensor()) continue;
    require(port.type.is_ranked(), "rule 3: input '{}' declares no shape", port.name);
    require(port.type.rank() <= 5, "rule 2: input '{}' has rank {}", port.name, port.type.rank());
    require(!contains(port.type.shape(), Dim(0)), "rule 4: input '{}' is empty", port.name);
  }
}

}  // namespace pippin::coreml
