#include "formats/coreml/container/description.h"

#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/lists.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/container/versions.h"
#include "ir/trial.h"
#include "wire/utf8.h"

namespace pippin::coreml {
namespace {

using namespace proto;
using Role = Port::Role;
using wire::Message;
using wire::Writer;

constexpr int kNamesVersion = 1;
constexpr int64_t kNoUpperBound = -1;
constexpr size_t kMostListedShapes = 128;

struct ArrayType {
  int code;
  DType dtype;
  int since;
};
constexpr auto kArrayTypes = std::to_array<ArrayType>({
    {65568, DType::kFloat32, kIos11},
    {65600, DType::kFloat64, kIos11},
    {131104, DType::kInt32, kIos11},
    {65552, DType::kFloat16, kIos16},
    {131080, DType::kInt8, kIos26},
});

struct ColorSpace {
  int code;
  Role role;
  DType dtype;
  int64_t channels;
};
constexpr auto kColorSpaces = std::to_array<ColorSpace>({
    {10, Role::kGrayImage, DType::kUInt8, 1},
    {20, Role::kRgbImage, DType::kUInt8, 3},
    {30, Role::kBgrImage, DType::kUInt8, 3},
    {40, Role::kGrayImage, DType::kFloat16, 1},
});

const ArrayType& array_type(DType dtype) {
  for (const ArrayType& type : kArrayTypes) {
    if (type.dtype == dtype) return type;
  }
  refuse("Core ML has no arrays of {}", dtype);
}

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

int64_t smallest(const Dim& size) {
  return size.is_static() ? size.value() : std::max<int64_t>(size.lowest(), 1);
}

Shape default_shape(const Port& port) {
  if (!port.shapes.empty()) return port.shapes.front();
  if (admits(port.type, port.usual_shape)) return port.usual_shape;
  Shape shape;
  for (const Dim& size : port.type.shape()) shape.push_back(smallest(size));
  return shape;
}

Writer write_range(const Dim& size) {
  const int64_t upper = size.highest() >= Dim::kUnbounded ? kNoUpperBound : size.highest();
  return Writer()
      .integer(size_range::kLowerBound, smallest(size))
      .integer(size_range::kUpperBound, upper);
}

Writer write_array(const Port& port, bool is_input) {
  Writer array;
  if (is_input || port.type.is_static())
    array.integers(array_feature_type::kShape, default_shape(port));
  array.integer(array_feature_type::kDataType, array_type(port.type.dtype()).code);
  if (!is_input || port.type.is_static()) return array;
  Writer choices;
  if (port.shapes.empty()) {
    for (const Dim& size : port.type.shape())
      choices.message(shape_range::kSizeRanges, write_range(size));
    return array.message(array_feature_type::kShapeRange, choices);
  }
  for (const Shape& sizes : port.shapes) {
    choices.message(enumerated_shapes::kShapes, Writer().integers(shape::kShape, sizes));
  }
  return array.message(array_feature_type::kEnumeratedShapes, choices);
}

/// For an image output: with its exact ranges, Core ML has given an empty prediction.
Port with_any_image_size(Port port) {
  if (port.type.is_static() || port.type.rank() != 4) return port;
  const Dims& sizes = port.type.shape();
  port.type = port.type.with_shape({sizes[0], sizes[1], Dim::fresh(1), Dim::fresh(1)});
  port.shapes.clear();
  port.usual_shape.clear();
  return port;
}

Writer write_image(const Port& port) {
  const Dims& sizes = port.type.shape();
  const auto* space = std::find_if(kColorSpaces.begin(), kColorSpaces.end(), [&](const auto& s) {
    return s.role == port.role;  // A writer's graph has floats for the 8-bit pixels.
  });
  refuse_unless(space != kColorSpaces.end() && sizes.size() == 4 && sizes[0] == 1 &&
                    sizes[1] == space->channels,
                "{} is not the type of a {}", port.type, enum_name(port.role));
  const Shape usual = default_shape(port);
  Writer image;
  image.integer(image_feature_type::kWidth, usual[3])
      .integer(image_feature_type::kHeight, usual[2]);
  image.integer(image_feature_type::kColorSpace, space->code);
  if (port.type.is_static()) return image;
  Writer choices;
  if (port.shapes.empty()) {
    choices.message(image_size_range::kWidthRange, write_range(sizes[3]));
    choices.message(image_size_range::kHeightRange, write_range(sizes[2]));
    return image.message(image_feature_type::kImageSizeRange, choices);
  }
  for (const Shape& listed : port.shapes) {
    choices.message(enumerated_image_sizes::kSizes,
                    Writer()
                        .integer(image_size::kWidth, listed.at(3))
                        .integer(image_size::kHeight, listed.at(2)));
  }
  return image.message(image_feature_type::kEnumeratedSizes, choices);
}

Writer dictionary_of(bool has_string_keys) {
  return Writer().message(has_string_keys ? dictionary_feature_type::kStringKeyType
                                          : dictionary_feature_type::kInt64KeyType,
                          {});
}

Writer write_feature(const Port& port, bool is_input, const Tensor& labels) {
  const bool named_classes = labels && labels.dtype() == DType::kString;
  Writer type;
  in_context(fmt::format("'{}'", port.name), [&] {
    if (port.is_image()) {
      type.message(feature_type::kImageType,
                   write_image(is_input ? port : with_any_image_size(port)));
    } else if (port.role == Role::kState) {
      type.message(feature_type::kStateType,
                   Writer().message(state_feature_type::kArrayType, write_array(port, is_input)));
    } else if (port.role == Role::kLabel) {
      type.message(named_classes ? feature_type::kStringType : feature_type::kInt64Type, {});
    } else if (port.role == Role::kScores) {
      type.message(feature_type::kDictionaryType, dictionary_of(named_classes));
    } else if (port.type.kind() == Type::Kind::kMap) {
      type.message(feature_type::kDictionaryType,
                   dictionary_of(port.type.dtype() == DType::kString));
    } else if (port.type.rank() == 0) {
      const DType dtype = port.type.dtype();
      type.message(dtype == DType::kString ? feature_type::kStringType
                   : is_float(dtype)       ? feature_type::kDoubleType
                                           : feature_type::kInt64Type,
                   {});
    } else {
      type.message(feature_type::kMultiArrayType, write_array(port, is_input));
    }
  });
  Writer feature;
  feature.string(feature_description::kName, port.name);
  if (!port.description.empty())
    feature.string(feature_description::kShortDescription, port.description);
  return feature.message(feature_description::kType, type);
}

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

Dim size_between(const Port& port, size_t axis, int64_t lowest, int64_t highest) {
  if (highest < 0 || highest > Dim::kUnbounded) highest = Dim::kUnbounded;
  require(0 <= lowest && lowest <= highest, "axis {} has the empty range {}..{}", axis, lowest,
          highest);
  if (lowest == highest) return lowest;
  return Dim::symbol(fmt::format("{}_{}", port.name, axis), lowest, highest);
}

Dim read_range(const Port& port, size_t axis, const Message& range) {
  return size_between(port, axis, range.integer(size_range::kLowerBound),
                      range.integer(size_range::kUpperBound));
}

void set_listed_shapes(Port& port, DType dtype, const Shape& usual, std::vector<Shape> shapes) {
  require(!shapes.empty(), "its list of shapes is empty");
  std::stable_partition(shapes.begin(), shapes.end(), [&](const Shape& s) { return s == usual; });
  Shape lowest = shapes.front();
  Shape highest = lowest;
  for (const Shape& listed : shapes) {
    refuse_unless(listed.size() == lowest.size(), "its listed shapes differ in rank");
    element_count(listed);
    for (size_t axis = 0; axis < listed.size(); ++axis) {
      lowest[axis] = std::min(lowest[axis], listed[axis]);
      highest[axis] = std::max(highest[axis], listed[axis]);
    }
  }
  Dims sizes;
  for (size_t axis = 0; axis < lowest.size(); ++axis) {
    sizes.push_back(size_between(port, axis, lowest[axis], highest[axis]));
  }
  port.type = Type(dtype, sizes);
  port.shapes = std::move(shapes);
}

void read_array(const Message& array, Port& port) {
  const int64_t code = array.integer(array_feature_type::kDataType);
  const auto* type = std::find_if(kArrayTypes.begin(), kArrayTypes.end(),
                                  [&](const ArrayType& known) { return known.code == code; });
  require(type != kArrayTypes.end(), "{} is not the code of an array's element type", code);
  const Shape usual = array.integers(array_feature_type::kShape);
  if (array.has(array_feature_type::kEnumeratedShapes)) {
    std::vector<Shape> shapes;
    for (const Message& listed : array.message(array_feature_type::kEnumeratedShapes)
                                     .messages(enumerated_shapes::kShapes)) {
      shapes.push_back(listed.integers(shape::kShape));
    }
    set_listed_shapes(port, type->dtype, usual, shapes);
  } else if (array.has(array_feature_type::kShapeRange)) {
    Dims sizes;
    for (const Message& range :
         array.message(array_feature_type::kShapeRange).messages(shape_range::kSizeRanges)) {
      sizes.push_back(read_range(port, sizes.size(), range));
    }
    port.type = Type(type->dtype, sizes);
    port.usual_shape = usual;
  } else {
    element_count(usual);
    port.type = usual.empty() ? Type::unranked(type->dtype) : Type(type->dtype, to_dims(usual));
  }
}

void read_image(const Message& image, Port& port) {
  const int64_t code = image.integer(image_feature_type::kColorSpace);
  const auto* space = std::find_if(kColorSpaces.begin(), kColorSpaces.end(),
                                   [&](const ColorSpace& known) { return known.code == code; });
  require(space != kColorSpaces.end(), "{} is not the code of a colour space", code);
  port.role = space->role;
  const Shape usual = {1, space->channels, image.integer(image_feature_type::kHeight),
                       image.integer(image_feature_type::kWidth)};
  if (image.has(image_feature_type::kEnumeratedSizes)) {
    std::vector<Shape> shapes;
    for (const Message& size : image.message(image_feature_type::kEnumeratedSizes)
                                   .messages(enumerated_image_sizes::kSizes)) {
      shapes.push_back({1, space->channels, size.integer(image_size::kHeight),
                        size.integer(image_size::kWidth)});
    }
    set_listed_shapes(port, space->dtype, usual, shapes);
  } else if (image.has(image_feature_type::kImageSizeRange)) {
    const Message ranges = image.message(image_feature_type::kImageSizeRange);
    port.type =
        Type(space->dtype, {1, space->channels,
                            read_range(port, 2, ranges.message(image_size_range::kHeightRange)),
                            read_range(port, 3, ranges.message(image_size_range::kWidthRange))});
    port.usual_shape = usual;
  } else {
    element_count(usual);
    port.type = Type(space->dtype, to_dims(usual));
  }
}

Port read_feature(const Message& feature) {
  Port port{.name = feature.string(feature_description::kName),
            .description = feature.string(feature_description::kShortDescription)};
  require(!port.name.empty(), "an input or output has no name");
  const Message type = feature.message(feature_description::kType);
  in_context(fmt::format("'{}'", port.name), [&] {
    if (type.has(feature_type::kMultiArrayType)) {
      read_array(type.message(feature_type::kMultiArrayType), port);
    } else if (type.has(feature_type::kStateType)) {
      read_array(type.message(feature_type::kStateType).message(state_feature_type::kArrayType),
                 port);
    } else if (type.has(feature_type::kImageType)) {
      read_image(type.message(feature_type::kImageType), port);
    } else if (type.has(feature_type::kDictionaryType)) {
      const bool has_string_keys =
          type.message(feature_type::kDictionaryType).has(dictionary_feature_type::kStringKeyType);
      port.type =
          Type::map(has_string_keys ? DType::kString : DType::kInt64, Type(DType::kFloat64, {}));
    } else if (type.has(feature_type::kStringType)) {
      port.type = Type(DType::kString, {1});
    } else if (type.has(feature_type::kInt64Type)) {
      port.type = Type(DType::kInt64, {1});
    } else if (type.has(feature_type::kDoubleType)) {
      port.type = Type(DType::kFloat64, {1});
    } else {
      require(type.has(feature_type::kSequenceType), "has no type");
      refuse("sequences are not supported as inputs or outputs");
    }
  });
  return port;
}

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

void check_port(const Port& port, int spec) {
  if (port.role != Role::kArray && !port.is_image()) return;
  const DType dtype = port.type.dtype();
  for (const ArrayType& type : kArrayTypes) {
    require(type.dtype != dtype || spec >= type.since, "rule 5: '{}' is {}, which needs {}",
            port.name, dtype, version_of_spec(type.since).ios);
  }
  require(!port.type.is_ranked() || port.type.is_static() || spec >= kIos12,
          "'{}' has a flexible shape, which needs ios12", port.name);
  require(port.shapes.size() <= kMostListedShapes,
          "'{}' lists {} shapes, but at most {} are allowed", port.name, port.shapes.size(),
          kMostListedShapes);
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
  for (const Port& port : chain(signature.inputs, signature.outputs)) check_port(port, spec);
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
