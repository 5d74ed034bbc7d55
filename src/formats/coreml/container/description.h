// The ModelDescription message: a model's interface and metadata.
#pragma once

#include "ir/model.h"
#include "ir/module.h"
#include "wire/message.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// The metadata entry that maps the source model's names to this one's.
inline constexpr std::string_view kNamesKey = "com.pippin.names";

/// An input's default shape is the first of its list, its usual one, or else its smallest. An
/// output whose shape is not fixed declares none. A port of rank 0 is a number or a string. Refuses
/// an element type that Core ML's arrays lack.
wire::Writer write_description(const Signature& signature, const Metadata& metadata);

/// For a model of several functions.
wire::Writer write_description(const Module& module);

struct Description {
  /// A port that declares no shape has an unranked type. The labels are not set: the model has
  /// them.
  Signature signature;
  Metadata metadata;
  std::vector<Port> state = {};
  std::vector<std::string> optional_inputs = {};
  std::string function = {};  ///< Which one this describes. Empty in a model of one function.
  std::vector<std::string> functions = {};  ///< All of them, the default first.
};

/// `function` picks one of several functions, and is empty for the default.
Description read_description(const wire::Message& description, const std::string& function = {});

/// A classifier's classes, which `model` holds in one of two fields. Absent if in neither.
Tensor read_labels(const wire::Message& model, int strings_field, int integers_field);
void write_labels(wire::Writer& model, const Tensor& labels, int strings_field, int integers_field);

/// Fails unless the interface is one that specification version `spec` allows.
void check_description(const Description& description, int spec);

}  // namespace pippin::coreml
