#include "formats/coreml/program/write/emitter.h"

#include <algorithm>

#include "base/lists.h"
#include "formats/coreml/program/schema.h"
#include "formats/coreml/program/write/encode.h"
#include "formats/coreml/program/write/names.h"
#include "formats/coreml/program/write/table.h"
#include "ops/transformer.h"

namespace pippin::coreml {
namespace {

using wire::Writer;

/// For sizes and the bounds of slices, where saturating changes nothing.
Tensor as_int32(Shape shape, Ints numbers) {
  for (int64_t& number : numbers) number = std::clamp<int64_t>(number, INT32_MIN, INT32_MAX);
  return Tensor::of(std::move(shape), numbers).cast(DType::kInt32);
}

Writer& add_binding(Writer& argument, const std::string& name) {
  return argument.message(mil::argument::kArguments, Writer().string(mil::binding::kName, name));
}

/// The nodes that the last `count` results are computed from.
std::unordered_set<const Node*> nodes_behind(const Graph& graph, size_t count) {
  std::unordered_set<const Node*> behind;
  if (count == 0) return behind;
  for (const Value result : std::span(graph.results).last(count)) behind.insert(result.producer());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!behind.contains(node->get())) continue;
    for (const Value input : dependencies(**node)) behind.insert(input.producer());
  }
  return behind;
}

/// Whether the file has the value as a constant, plain or compressed.
bool is_stored(Value x) {
  return x.constant() != nullptr ||
         (x.producer() != nullptr && x.producer()->op.has(kNeverFolded) &&
          x.operand(0).constant() != nullptr);
}

/// Apple's tools write a state after each update of a part of it, and then read it again.
Values versions_between(Value current, Value next) {
  Values updates;
  Value earlier = next;
  for (; earlier.produced_by<SliceUpdate>() != nullptr; earlier = earlier.operand(0))
    updates.push_back(earlier);
  return earlier == current ? updates : Values{next};
}

}  // namespace

Argument::Argument(std::string_view name, Value value)
    : Argument(name, value ? Values{value} : Values{}) {}
Argument::Argument(std::string_view name, Values values) : name(name), values(std::move(values)) {}
Argument::Argument(std::string_view name, const Constant& value) : name(name), constant(value) {}
Argument::Argument(std::string_view name, const Tensor& value) : name(name), constant(value) {}
Argument::Argument(std::string_view name, bool flag)
    : Argument(name, Tensor::scalar(flag ? 1 : 0, DType::kBool)) {}
Argument::Argument(std::string_view name, const std::vector<bool>& flags)
    : Argument(name, Tensor::vector(Ints(flags.begin(), flags.end())).cast(DType::kBool)) {}
Argument::Argument(std::string_view name, int64_t number)
    : Argument(name, as_int32({}, {number})) {}
Argument::Argument(std::string_view name, const Ints& numbers)
    : Argument(name, as_int32({std::ssize(numbers)}, numbers)) {}
Argument::Argument(std::string_view name, const char* text)
    : Argument(name, Tensor::from_strings({}, {text})) {}

Writer Emitter::function(const Model& model, std::string_view opset) {
  Writer function;
  const Values parameters = model.graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = model.signature.inputs[i].name;
    names_.take(name);
    const bool is_state = model.signature.inputs[i].role == Port::Role::kState;
    const Values& results = model.graph.results;
    if (is_state) {
      const Value next = results[results.size() + i - parameters.size()];
      states_.push_back({name, parameters[i], versions_between(parameters[i], next)});
    }
    if (!is_state) value_names_[parameters[i]] = name;
    function.message(mil::function::kInputs, (is_state ? encode_named_state : encode_named_type)(
                                                 name, parameters[i].type()));
  }
  for (const Port& port : model.signature.outputs) names_.take(port.name);
  function.string(mil::function::kOpset, opset);
  return function.entry(mil::function::kBlockSpecializations, opset,
                        block(model.graph, model.signature));
}

Writer Emitter::block(const Graph& graph, const Signature& signature) {
  const bool is_region = signature.outputs.empty();
  Writer block;
  for (const Value parameter : is_region ? graph.parameters() : Values()) {
    block.message(mil::block::kInputs,
                  encode_named_type(define(parameter, "loop_var"), parameter.type()));
  }
  // Each output comes from an op of its own in this block, or else from a copy. Core ML is
  // reported to crash while loading a model in which that op also feeds a state.
  std::vector<std::pair<Value, std::string>> copies;
  const size_t state_count = is_region ? 0 : states_.size();
  const std::unordered_set<const Node*> feeding_state = nodes_behind(graph, state_count);
  for (size_t i = 0; i + state_count < graph.results.size(); ++i) {
    const Value result = graph.results[i];
    const std::string name = is_region ? names_.fresh("result") : signature.outputs[i].name;
    block.string(mil::block::kOutputs, name);
    if (!is_region && signature.outputs[i].role >= Port::Role::kLabel) continue;
    if (result.constant() != nullptr || value_names_.contains(result) ||
        feeding_state.contains(result.producer())) {
      copies.emplace_back(result, name);
    } else {
      value_names_[result] = name;
    }
  }

  blocks_.emplace_back();
  const Values inputs = is_region ? Values() : graph.parameters();
  for (size_t i = 0; i < state_count; ++i) read_state(states_[i].current, states_[i].name);
  for (const Value input : inputs) update_states(input);
  for (const auto& node : graph.nodes) {
    if (node->as<Const>() == nullptr) lowering_of(node->op)->write(*this, *node);
    for (const Value result : state_count > 0 ? node->outputs() : Values()) update_states(result);
  }
  for (const auto& [value, name] : copies) copy(value, name);
  for (const Value input :
       sublist(inputs, 0, std::ssize(inputs) - static_cast<int64_t>(state_count))) {
    if (!read_parameters_.contains(input))
      copy(input, names_.fresh("unused"));  // Core ML needs a reader.
  }
  if (signature.labels) classify(graph, signature);  // Apple's tools take it to be the last op.
  block.fields(blocks_.back().operations);
  blocks_.pop_back();
  return block;
}

void Emitter::classify(const Graph& graph, const Signature& signature) {
  const auto label = std::ranges::find(signature.outputs, Port::Role::kLabel, &Port::role);
  const auto scores = std::ranges::find(signature.outputs, Port::Role::kScores, &Port::role);
  const DType dtype = signature.labels.dtype();
  Writer operation = start_operation(
      "classify", {{"probabilities", graph.results[scores - signature.outputs.begin()]}});
  const Writer classes = Writer().message(mil::binding::kValue, encode_classes(signature.labels));
  operation.entry(mil::operation::kInputs, "classes",
                  Writer().message(mil::argument::kArguments, classes));
  operation.message(mil::operation::kOutputs, encode_named_type(label->name, Type(dtype, {})));
  operation.message(mil::operation::kOutputs,
                    Writer()
                        .string(mil::named_value_type::kName, scores->name)
                        .message(mil::named_value_type::kType, encode_scores_type(dtype)));
  finish_operation(operation, label->name);
}

void Emitter::emit(std::string_view type, const Arguments& arguments, const Node& node) {
  Writer operation = start_operation(type, arguments);
  for (const Graph& region : node.regions)
    operation.message(mil::operation::kBlocks, block(region, {}));
  finish_operation(operation, type, node.outputs());
}

void Emitter::emit(std::string_view type, const Arguments& arguments, Value result) {
  Writer operation = start_operation(type, arguments);
  finish_operation(operation, type, {result});
}

void Emitter::emit_with_attributes(std::string_view type, const Arguments& constants,
                                   Value result) {
  Writer operation = start_operation(type, {});
  for (const Argument& argument : constants) {
    operation.entry(mil::operation::kAttributes, argument.name,
                    encode_value(*argument.constant, spec_, weights_));
  }
  finish_operation(operation, "weight", {result});
}

void Emitter::emit_with_inline_inputs(std::string_view type, const Arguments& constants,
                                      Value result) {
  Writer operation = start_operation(type, {});
  for (const Argument& argument : constants) {
    const Writer binding = Writer().message(
        mil::binding::kValue, encode_value(*argument.constant, spec_, weights_, argument.bits));
    operation.entry(mil::operation::kInputs, argument.name,
                    Writer().message(mil::argument::kArguments, binding));
  }
  finish_operation(operation, "weight", {result});
}

Writer Emitter::start_operation(std::string_view type, const Arguments& arguments) {
  Writer operation;
  operation.string(mil::operation::kType, type);
  for (const Argument& argument : arguments) {
    Writer bindings;
    if (argument.constant) add_binding(bindings, name_of(*argument.constant, argument.name));
    for (const Value value : argument.values) add_binding(bindings, name_of(value));
    if (bindings.size() > 0) operation.entry(mil::operation::kInputs, argument.name, bindings);
  }
  return operation;
}

void Emitter::finish_operation(Writer& operation, const std::string& name) {
  operation.entry(mil::operation::kAttributes, "name", encode_text(name));
  blocks_.back().operations.message(mil::block::kOperations, operation);
}

void Emitter::finish_operation(Writer& operation, std::string_view type, const Values& results) {
  for (const Value result : results) {
    refuse_unless(bit_width(result.dtype()) <= 32, "Core ML cannot compute {}", result.type());
    operation.message(mil::operation::kOutputs,
                      encode_named_type(define(result, type), result.type()));
  }
  finish_operation(operation, value_names_.at(results.front()));
}

void Emitter::read_state(Value value, const std::string& state) {
  Writer input;
  Writer operation = start_operation("read_state", {});
  operation.entry(mil::operation::kInputs, "input", add_binding(input, state));
  finish_operation(operation, "read_state", {value});
}

void Emitter::update_states(Value value) {
  for (const State& state : states_) {
    if (!contains(state.versions, value)) continue;
    Writer input;
    Writer data;
    add_binding(data, is_stored(value) ? computed_copy(value, state.current) : name_of(value));
    Writer operation = start_operation("write_state", {});
    operation.entry(mil::operation::kInputs, "data", data);
    operation.entry(mil::operation::kInputs, "input", add_binding(input, state.name));
    finish_operation(operation, names_.fresh("write_state"));
    if (value.producer() == nullptr || value.constant() != nullptr || value.has_one_use()) continue;
    value_names_[value].clear();
    read_state(value, state.name);
  }
}

std::string Emitter::computed_copy(Value constant, Value like) {
  const auto finish = [&](Writer& operation, std::string_view hint) {
    std::string name = names_.fresh(std::string(hint));
    operation.message(mil::operation::kOutputs, encode_named_type(name, like.type()));
    finish_operation(operation, name);
    return name;
  };
  Writer fill = start_operation("fill_like", {{"ref_tensor", like}, {"value", real(0, like)}});
  Writer zeros;
  add_binding(zeros, finish(fill, "zeros"));
  Writer sum = start_operation("add", {{"y", constant}});
  return finish(sum.entry(mil::operation::kInputs, "x", zeros), "next_state");
}

void Emitter::copy(Value value, const std::string& name) {
  Writer operation = start_operation("identity", {{"x", value}});
  finish_operation(
      operation.message(mil::operation::kOutputs, encode_named_type(name, value.type())), name);
}

std::string Emitter::name_of(Value value) {
  if (value.producer() == nullptr) read_parameters_.insert(value);
  const Constant* constant = value.constant();
  if (constant == nullptr) return value_names_.at(value);
  const std::string_view hint =
      value.data().name.empty() ? "const" : std::string_view(value.data().name);
  // What is still int64 after narrowing is a shape that a later rewrite has made.
  if (constant->dtype() != DType::kInt64) return name_of(*constant, hint);
  return name_of(as_int32(constant->shape(), constant->load().to_ints()), hint);
}

std::string Emitter::name_of(const Constant& value, std::string_view hint) {
  for (const Block& block : blocks_) {
    const auto written = block.constants.find(value);
    if (written != block.constants.end()) return written->second;
  }
  std::string name = names_.fresh(identifier_like(hint));
  Writer operation = start_operation("const", {});
  operation.message(mil::operation::kOutputs,
                    encode_named_type(name, Type(value.dtype(), to_dims(value.shape()))));
  operation.entry(mil::operation::kAttributes, "val", encode_value(value, spec_, weights_));
  finish_operation(operation, name);
  blocks_.back().constants.emplace(value, name);
  return name;
}

const std::string& Emitter::define(Value value, std::string_view fallback) {
  std::string& name = value_names_[value];
  const std::string_view own = value.data().name;
  if (name.empty()) name = names_.fresh(identifier_like(own.empty() ? fallback : own));
  return name;
}

}  // namespace pippin::coreml
