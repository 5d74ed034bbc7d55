// Steps before and after a model. docs/steps.md has the reference.
#pragma once

#include <string_view>
#include <variant>

#include "ir/model.h"

namespace pippin::steps {

struct Argument {
  /// Empty for the parameter at this argument's position.
  std::string name;
  /// A number is a list of one.
  std::variant<bool, std::vector<double>, std::string> value;
};

struct Step {
  std::string name;
  std::vector<Argument> arguments = {};
  /// Names of earlier values. Empty for the outputs of the step before.
  std::vector<std::string> inputs = {};
  /// Names for its results. Empty for the step's own.
  std::vector<std::string> outputs = {};
};

/// A list of values flows through the steps. Each step, and the model too, replaces those that it
/// takes by its results, and the others pass by.
struct Pipeline {
  /// Empty to work them out backward from the model's.
  std::vector<Port> inputs = {};
  std::vector<Step> pre = {};
  std::vector<Step> post = {};
  /// Empty for all the values that are left.
  std::vector<std::string> outputs = {};

  bool empty() const { return inputs.empty() && pre.empty() && post.empty() && outputs.empty(); }
};

/// The short form, such as "resize(256),center_crop(224)".
std::vector<Step> parse_steps(std::string_view text);
/// The JSON form.
Pipeline parse_pipeline(std::string_view json);
/// The same text without its comments and spaces.
std::string compact_pipeline(std::string_view json);

/// Adds the model's nodes for these inputs. Gives its results, and their ports.
using ModelCall = std::function<std::pair<Values, std::vector<Port>>(const Values& inputs)>;

/// Builds the steps around a model that declares `model_inputs`, with the ports of the whole.
void build(const Pipeline& pipeline, const std::vector<Port>& model_inputs, const ModelCall& call,
           ModelBuilder& whole);

}  // namespace pippin::steps
