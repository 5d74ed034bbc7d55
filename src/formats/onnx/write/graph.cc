#include "formats/onnx/write/graph.h"

#include "base/lists.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/write/splice.h"
#include "formats/onnx/write/target.h"
#include "ops/control.h"

namespace pippin::onnx {

using wire::Writer;

namespace {

/// Such as axes or sizes.
bool is_short_list(const Constant& value) {
  return value.dtype() == DType::kInt64 && value.shape().size() == 1 && value.size() <= 16;
}

}  // namespace

GraphWriter::Parts GraphWriter::write(const Model& model) {
  const Graph& graph = model.graph;
  const std::vector<Port>& outputs = model.signature.outputs;
  const Values parameters = graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i)
    bound_[parameters[i]] = model.signature.inputs[i].name;
  for (size_t i = 0; i < outputs.size(); ++i) promised_.emplace(graph.results[i], outputs[i].name);
  for (const Port& port : chain(model.signature.inputs, outputs)) names_.take(port.name);
  for (const auto& node : graph.nodes) {
    if (node->as<SourceGraph>() == nullptr) continue;
    for (size_t i = 0; i < node->inputs.size(); ++i)
      promised_.emplace(node->input(i), spliced_->inputs[i]);
  }
  write_nodes(graph, parts_.nodes);
  for (size_t i = 0; i < outputs.size(); ++i)
    copy(parts_.nodes, name_of(graph.results[i]), outputs[i].name);
  return std::move(parts_);
}

void GraphWriter::write_nodes(const Graph& graph, Writer& out) {
  for (const auto& node : graph.nodes) {
    if (node->as<If>() != nullptr) {
      write_if(*node, out);
    } else if (node->as<While>() != nullptr) {
      write_while(*node, out);
    } else if (node->as<SourceGraph>() != nullptr) {
      write_spliced(*node, out);
    } else if (node->as<Const>() == nullptr) {
      write_calls(*node, out);
    }
  }
}

void GraphWriter::write_calls(const Node& node, Writer& out) {
  Spelling spelling(opset_);
  const Terms results = spell(spelling, node).results;
  const auto name_term = [&](const Term& term) {
    const Value* value = term.as<Value>();
    const Constant* constant = value != nullptr ? value->constant() : term.as<Constant>();
    if (constant != nullptr && &out != &parts_.nodes && is_short_list(*constant)) {
      // ONNX's shape inference does not see the numbers in an outer graph's initializers.
      std::string name = names_.fresh("list");
      add_node(out, "Constant", {}, {name},
               {tensor_attribute("value", tensors_.tensor(name, *constant))});
      return name;
    }
    return value != nullptr ? name_of(*value) : add_initializer(*constant, "const");
  };
  for (const NamedCall& call :
       name_calls(spelling, results, define_results(node), names_, name_term)) {
    std::vector<Writer> attributes;
    attributes.reserve(call.attributes.size());
    for (const Attribute& given : call.attributes) attributes.push_back(attribute(given));
    add_node(out, call.op, call.inputs, call.outputs, attributes);
  }
}

void GraphWriter::write_if(const Node& node, Writer& out) {
  std::vector<Writer> branches;
  for (const Graph& region : node.regions) {
    const std::string role = branches.empty() ? "then_branch" : "else_branch";
    Writer branch;
    branch.string(graph_proto::kName, role);
    const Strings results = inline_region(region, {}, branch);
    for (size_t i = 0; i < results.size(); ++i) yield(results[i], region.results[i].type(), branch);
    branches.push_back(graph_attribute(role, branch));
  }
  const std::string condition = name_of(node.input(0));
  add_node(out, "If", {condition}, define_results(node), branches);
}

// A Loop is given its first condition, and its body gives each further one.
void GraphWriter::write_while(const Node& node, Writer& out) {
  const Graph& test = node.regions[0];
  const Graph& step = node.regions[1];
  const Type truth(DType::kBool, {});
  Strings initial;
  for (const Value input : node.inputs) initial.push_back(name_of(input));
  const std::string first_condition = inline_region(test, initial, out).front();

  Writer body;
  body.string(graph_proto::kName, "body");
  body.message(graph_proto::kInput, value_info(names_.fresh("trip"), Type(DType::kInt64, {})));
  body.message(graph_proto::kInput, value_info(names_.fresh("condition"), truth));
  Strings variables;
  for (const Value parameter : step.parameters()) {
    variables.push_back(names_.fresh("variable"));
    body.message(graph_proto::kInput, value_info(variables.back(), parameter.type()));
  }
  const Strings next = inline_region(step, variables, body);
  yield(inline_region(test, next, body).front(), truth, body);
  for (size_t i = 0; i < next.size(); ++i) yield(next[i], step.results[i].type(), body);
  add_node(out, "Loop", chain({"", first_condition}, initial), define_results(node),
           {graph_attribute("body", body)});
}

void GraphWriter::write_spliced(const Node& node, Writer& out) {
  for (size_t i = 0; i < node.inputs.size(); ++i)
    copy(out, name_of(node.input(i)), spliced_->inputs[i]);
  out.fields(spliced_->nodes);
  for (size_t i = 0; i < node.results.size(); ++i) bound_[node.output(i)] = spliced_->outputs[i];
}

GraphWriter::Strings GraphWriter::inline_region(const Graph& region, const Strings& arguments,
                                                Writer& out) {
  const Values parameters = region.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) bound_[parameters[i]] = arguments[i];
  write_nodes(region, out);
  Strings results;
  for (const Value result : region.results) results.push_back(name_of(result));
  return results;
}

void GraphWriter::yield(const std::string& name, const Type& type, Writer& subgraph) {
  const std::string output = names_.fresh("result");
  copy(subgraph, name, output);
  subgraph.message(graph_proto::kOutput, value_info(output, type));
}

void GraphWriter::add_node(Writer& out, const std::string& op, const Strings& inputs,
                           const Strings& outputs, const std::vector<Writer>& attributes) {
  using namespace node_proto;
  Writer node;
  for (const std::string& name : inputs) node.string(kInput, name);
  for (const std::string& name : outputs) node.string(kOutput, name);
  node.string(kName, outputs.front()).string(kOpType, op);
  for (const Writer& given : attributes) node.message(kAttribute, given);
  out.message(graph_proto::kNode, node);
}

void GraphWriter::copy(Writer& out, const std::string& from, const std::string& to) {
  if (from != to) add_node(out, "Identity", {from}, {to});
}

std::string GraphWriter::define(Value value) {
  const auto promise = promised_.find(value);
  if (promise != promised_.end()) return bound_[value] = promise->second;
  const std::string& known = value.data().name;
  return bound_[value] =
             names_.fresh(known.empty() ? std::string(value.producer()->op.name()) : known);
}

GraphWriter::Strings GraphWriter::define_results(const Node& node) {
  Strings names;
  for (const Value result : node.outputs()) names.push_back(define(result));
  return names;
}

std::string GraphWriter::name_of(Value value) {
  if (value.constant() == nullptr) return bound_.at(value);
  return add_initializer(*value.constant(),
                         value.data().name.empty() ? "const" : value.data().name);
}

std::string GraphWriter::add_initializer(const Constant& value, const std::string& wish) {
  const auto [entry, is_new] = initializers_.try_emplace(value);
  if (!is_new) return entry->second;
  const std::string& name = entry.value() = names_.fresh(wish);
  parts_.initializers.message(graph_proto::kInitializer, tensors_.tensor(name, value));
  const Type type(value.dtype(), to_dims(value.shape()));
  parts_.initializers_as_inputs.message(graph_proto::kInput, value_info(name, type));
  return name;
}

}  // namespace pippin::onnx
