#include "formats/caffe2/write/write.h"

#include <unordered_map>

#include "formats/caffe2/schema.h"
#include "formats/caffe2/write/spellers.h"
#include "ir/value_map.h"
#include "ops/control.h"

namespace pippin::caffe2 {
namespace {

using wire::Writer;
using Strings = std::vector<std::string>;
using Net = std::vector<Writer>;

Writer named(std::string_view name) { return Writer().string(argument::kName, name); }

struct ArgumentFiller {
  Writer& out;

  void operator()(int64_t number) const { out.integer(argument::kI, number); }
  void operator()(double number) const { out.float32(argument::kF, static_cast<float>(number)); }
  void operator()(const std::string& text) const { out.bytes(argument::kS, text); }
  void operator()(const Ints& numbers) const { out.integers(argument::kInts, numbers); }
  void operator()(const std::vector<double>& numbers) const {
    out.elements(argument::kFloats, Tensor::vector(numbers).cast(DType::kFloat32));
  }
  void operator()(const Strings& texts) const {
    for (const std::string& text : texts) out.bytes(argument::kStrings, text);
  }
};

Writer make_argument(const Attribute& attribute) {
  Writer out = named(attribute.name);
  std::visit(ArgumentFiller{out}, attribute.value);
  return out;
}

Writer make_operator(std::string_view type, const Strings& inputs, const Strings& outputs,
                     const Attributes& attributes = {}) {
  using namespace operator_def;
  Writer op;
  for (const std::string& name : inputs) op.string(kInput, name);
  for (const std::string& name : outputs) op.string(kOutput, name);
  op.string(kType, type);
  for (const Attribute& attribute : attributes) op.message(kArg, make_argument(attribute));
  return op;
}

Writer make_net(std::string_view name, const Net& operators) {
  Writer net;
  net.string(net_def::kName, name);
  for (const Writer& op : operators) net.message(net_def::kOp, op);
  return net;
}

void add_subnet(Writer& op, std::string_view role, const Net& operators) {
  op.message(operator_def::kArg, named(role).message(argument::kN, make_net(role, operators)));
}

/// The type of the fill that makes a constant, which is cast if it is of another.
DType filled_as(DType dtype) {
  if (is_float(dtype)) return DType::kFloat32;
  return dtype == DType::kBool || dtype == DType::kInt64 ? dtype : DType::kInt32;
}

Writer make_fill(const Constant& value, const std::string& name) {
  const Attributes shape{{"shape", value.shape()}};
  if (value.dtype() == DType::kFloat32) {
    return make_operator("GivenTensorFill", {}, {name}, shape)
        .message(operator_def::kArg, named("values").elements(argument::kFloats, value));
  }
  const char* type = value.dtype() == DType::kBool    ? "GivenTensorBoolFill"
                     : value.dtype() == DType::kInt64 ? "GivenTensorInt64Fill"
                                                      : "GivenTensorIntFill";
  return make_operator(type, {}, {name}, chain(shape, {{"values", value.load().to_ints()}}));
}

class Translator {
 public:
  explicit Translator(Names& names) : names_(names) {}

  Operators run(const Model& model) {
    const Graph& graph = model.graph;
    const std::vector<Port>& outputs = model.signature.outputs;
    for (const Port& port : chain(model.signature.inputs, outputs)) names_.take(port.name);
    const Values parameters = graph.parameters();
    for (size_t i = 0; i < parameters.size(); ++i)
      bound_[parameters[i]] = model.signature.inputs[i].name;
    for (size_t i = 0; i < outputs.size(); ++i)
      promised_.emplace(graph.results[i], outputs[i].name);
    write_nodes(graph, result_.predict);
    for (size_t i = 0; i < outputs.size(); ++i)
      copy(result_.predict, name_of(graph.results[i]), outputs[i].name);
    return std::move(result_);
  }

 private:
  void write_nodes(const Graph& graph, Net& net) {
    for (const auto& node : graph.nodes) {
      if (node->as<If>() != nullptr) {
        write_if(*node, net);
      } else if (node->as<While>() != nullptr) {
        write_while(*node, net);
      } else if (node->as<Const>() == nullptr) {
        Spelling spelling;
        const Terms results = caffe2::spell(spelling, *node).results;
        write_calls(spelling, results, define_results(*node), net);
      }
    }
  }

  void write_calls(const Spelling& spelling, const Terms& results, const Strings& result_names,
                   Net& net) {
    const auto name_term = [this](const Term& term) {
      const Value* value = term.as<Value>();
      return value != nullptr ? name_of(*value) : add_weight(std::get<Constant>(term.held));
    };
    for (NamedCall& call : name_calls(spelling, results, result_names, names_, name_term)) {
      if (call.op == "ScatterAssign") {  // It works in place.
        copy(net, call.inputs[0], call.outputs[0]);
        call.inputs[0] = call.outputs[0];
      }
      net.push_back(make_operator(call.op, call.inputs, call.outputs, call.attributes));
    }
  }

  // Subnets share the workspace of the net around them, so values pass by assignment.
  void write_if(const Node& node, Net& net) {
    const std::string condition = name_of(node.input(0));
    const Strings results = define_results(node);
    Writer op = make_operator("If", {condition}, results);
    add_subnet(op, "then_net", assignment(node.regions[0], {}, results));
    add_subnet(op, "else_net", assignment(node.regions[1], {}, results));
    net.push_back(op);
  }

  void write_while(const Node& node, Net& net) {
    const Strings variables = define_results(node);
    for (size_t i = 0; i < variables.size(); ++i) copy(net, name_of(node.input(i)), variables[i]);
    const std::string condition = names_.fresh("condition");
    copy(net, add_weight(Tensor::scalar(1, DType::kBool)), condition);
    Writer op = make_operator("While", chain({condition}, variables), variables);
    add_subnet(op, "cond_net", assignment(node.regions[0], variables, {condition}));
    add_subnet(op, "loop_net", assignment(node.regions[1], variables, variables));
    net.push_back(op);
  }

  /// A net that computes a region from `arguments`, and puts its results in `targets`.
  Net assignment(const Graph& region, const Strings& arguments, const Strings& targets) {
    const Values parameters = region.parameters();
    for (size_t i = 0; i < parameters.size(); ++i) bound_[parameters[i]] = arguments[i];
    Net net;
    write_nodes(region, net);
    Strings results;
    for (size_t i = 0; i < targets.size(); ++i) {
      const std::string result = name_of(region.results[i]);
      const bool will_be_overwritten = result != targets[i] && contains(targets, result);
      results.push_back(will_be_overwritten ? names_.fresh(result) : result);
      copy(net, result, results.back());
    }
    for (size_t i = 0; i < targets.size(); ++i) copy(net, results[i], targets[i]);
    return net;
  }

  static void copy(Net& net, const std::string& from, const std::string& to) {
    if (from != to) net.push_back(make_operator("Copy", {from}, {to}));
  }

  Strings define_results(const Node& node) {
    Strings defined;
    for (const Value result : node.outputs()) {
      const auto promise = promised_.find(result);
      const std::string wish =
          result.data().name.empty() ? std::string(node.op.name()) : result.data().name;
      defined.push_back(bound_[result] =
                            promise != promised_.end() ? promise->second : names_.fresh(wish));
    }
    return defined;
  }

  std::string name_of(Value value) {
    if (value.constant() != nullptr && !bound_.contains(value))
      bound_[value] = add_weight(*value.constant(), value.data().name);
    return bound_.at(value);
  }

  std::string add_weight(const Constant& value, const std::string& wish = {}) {
    std::string name = result_.weights.emplace_back(names_.fresh(wish.empty() ? "const" : wish));
    const DType filled = filled_as(value.dtype());
    const std::string fill = filled == value.dtype() ? name : names_.fresh(name);
    result_.init.push_back(make_fill(value.cast(filled), fill));
    if (value.dtype() == DType::kFloat16) {
      result_.init.push_back(make_operator("FloatToHalf", {fill}, {name}));
    } else if (fill != name) {
      result_.init.push_back(
          make_operator("Cast", {fill}, {name}, {{"to", code_of(value.dtype())}}));
    }
    return name;
  }

  Names& names_;
  Operators result_;
  ValueMap<std::string> bound_;
  std::unordered_map<Value, std::string> promised_;  ///< Names that the results must get.
};

Writer input_types(const std::vector<Port>& inputs) {
  Writer types = named(kInputTypes);
  for (const Port& port : inputs) {
    Writer tensor;
    for (const Dim& size : port.type.shape())
      tensor.integer(tensor_proto::kDims, size.is_static() ? size.value() : -1);
    tensor.integer(tensor_proto::kDataType, code_of(port.type.dtype()))
        .string(tensor_proto::kName, port.name);
    types.message(argument::kTensors, tensor);
  }
  return types;
}

void add_notes(const Model& model, Writer& net) {
  const Metadata& metadata = model.metadata;
  std::map<std::string, std::string> notes = metadata.custom;
  notes.insert({{"author", metadata.author},
                {"license", metadata.license},
                {"description", metadata.description},
                {"version", metadata.version}});
  for (const Port& port : chain(model.signature.inputs, model.signature.outputs)) {
    if (port.source_name != port.name)
      notes[std::string(kSourceNamePrefix) + port.name] = port.source_name;
  }
  for (const auto& [key, text] : notes) {
    if (!text.empty()) net.message(net_def::kArg, make_argument({key, text}));
  }
}

}  // namespace

Operators translate(const Model& model, Names& names) { return Translator(names).run(model); }

void write(const Model& model, const std::string& folder) {
  Names names;
  const Operators operators = translate(model, names);
  Writer init = make_net("init", operators.init);
  Writer predict = make_net("predict", operators.predict);
  predict.message(net_def::kArg, input_types(model.signature.inputs));
  add_notes(model, predict);
  for (const Port& port : model.signature.inputs)
    predict.string(net_def::kExternalInput, port.name);
  for (const std::string& weight : operators.weights) {
    init.string(net_def::kExternalOutput, weight);
    predict.string(net_def::kExternalInput, weight);
  }
  for (const Port& port : model.signature.outputs)
    predict.string(net_def::kExternalOutput, port.name);
  refuse_unless(init.size() <= INT32_MAX, "the weights exceed the 2 GB that a Caffe2 net can hold");
  init.save(fmt::format("{}/{}", folder, kInitFile));
  predict.save(fmt::format("{}/{}", folder, kPredictFile));
}

}  // namespace pippin::caffe2
