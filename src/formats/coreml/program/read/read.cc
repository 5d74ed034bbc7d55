#include "formats/coreml/program/read/read.h"

#include <unordered_map>

#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "formats/coreml/program/read/operation.h"
#include "formats/coreml/program/read/rules.h"
#include "formats/coreml/program/read/values.h"
#include "formats/coreml/program/schema.h"
#include "ops/elementwise.h"
#include "ops/opaque.h"
#include "ops/shape.h"

namespace pippin::coreml {
namespace {

using wire::Message;

constexpr size_t kDeepestBlock = 64;

const Importer* find_importer(std::string_view type) {
  static const auto importers = [] {
    std::map<std::string_view, Importer> all;
    for (const Importers& family :
         {arithmetic_importers(), compression_importers(), control_importers(), image_importers(),
          layer_importers(), shape_importers()}) {
      for (const Importer& importer : family) all.emplace(importer.type(), importer);
    }
    return all;
  }();
  const auto found = importers.find(type);
  return found != importers.end() ? &found->second : nullptr;
}

Message entry_named(const Message& message, int field, const std::string& key,
                    std::string_view what) {
  for (const auto& [name, entry] : message.message_map(field)) {
    if (name == key) return entry;
  }
  fail("the program has no {} '{}'", what, key);
}

bool may_be(const Type& found, const Type& declared) {
  if (!found.is_tensor() || !declared.is_tensor()) return true;
  if (found.dtype() != declared.dtype()) return false;
  if (!found.is_ranked() || !declared.is_ranked()) return true;
  return std::equal(found.shape().begin(), found.shape().end(), declared.shape().begin(),
                    declared.shape().end(), may_equal);
}

Values import_operation(const Operation& op) {
  const Importer* importer = find_importer(op.type);
  refuse_unless(importer != nullptr, "the op is not supported");
  op.log = {};
  Values results = (*importer)(op);
  for (const auto& [name, argument] : op.arguments) {
    refuse_unless(contains(op.log.read, name), "the argument '{}' is not supported", name);
  }
  require(results.size() == op.declared.size(), "gives {} results, but declares {}", results.size(),
          op.declared.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (op.log.widened && results[i].dtype() == DType::kFloat32)
      results[i] = cast(results[i], DType::kFloat16);
    // A classifier declares one label, where the graph has one for each row.
    require(op.type == "classify" || may_be(results[i].type(), op.declared[i]),
            "gives {}, but declares {}", results[i].type(), op.declared[i]);
  }
  return results;
}

class FunctionReader {
 public:
  FunctionReader(const FileRef& file, int spec, ModelBuilder& model, bool strict)
      : constants_(file), spec_(spec), model_(model), b_(model.builder()), strict_(strict) {}

  Values read(const Message& function, const Message& block, const Description& description,
              const Values& inputs) {
    scopes_.emplace_back();
    for (const Message& parameter : function.messages(mil::function::kInputs)) {
      const std::string name = parameter.string(mil::named_value_type::kName);
      const Type declared = read_type(parameter.message(mil::named_value_type::kType));
      define(name, in_context(fmt::format("input '{}'", name),
                              [&] { return bind_input(name, declared, description, inputs); }));
      find(name).declared = declared;
    }
    count_ops(block, 0);
    read_operations(block);
    for (const Port& port : description.signature.inputs) {
      require(scopes_.front().contains(port.name), "the function has no input '{}'", port.name);
      require(!strict_ || find(port.name).is_used, "rule 7: no op reads the input '{}'", port.name);
    }
    const std::vector<std::string> names = block.strings(mil::block::kOutputs);
    Values results;
    for (const Port& port : description.signature.outputs) {
      const bool is_state = port.role == Port::Role::kState;
      require(is_state || contains(names, port.name), "the function has no output '{}'", port.name);
      results.push_back(find(is_state ? port.source_name : port.name).value);
      if (strict_ && port.role == Port::Role::kArray) check_output(port, results.back().type());
    }
    return results;
  }

 private:
  struct Variable {
    Value value;
    bool is_constant = false;
    bool is_cast_constant = false;
    bool is_used = false;
    Type declared = {};
  };

  static void check_output(const Port& port, const Type& type) {
    require(!type.is_ranked() || type.rank() > 0, "rule 3: the output '{}' is a scalar", port.name);
    require(may_be(type, port.type), "rule 5: the output '{}' is {}, but is described as {}",
            port.name, type, port.type);
  }

  Value bind_input(const std::string& name, const Type& declared, const Description& description,
                   const Values& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = description.signature.inputs[i];
      if (port.name != name) continue;
      require(!strict_ || port.is_image() || may_be(port.type, declared),
              "rule 5: it is {}, but is described as {}", declared, port.type);
      const bool is_scalar = declared.is_ranked() && declared.rank() == 0;
      const Value value = cast(is_scalar ? reshape(inputs[i], {}) : inputs[i], declared.dtype());
      require(may_be(value.type(), declared), "the function takes {}, not {}", declared,
              value.type());
      return value;
    }
    fail("the model's description lacks it");
  }

  /// Apart from reading, since a loop's blocks are read several times and a dead branch never.
  void count_ops(const Message& block, size_t depth) {
    refuse_unless(depth < kDeepestBlock, "blocks are nested more than {} deep", kDeepestBlock);
    for (const Bytes bytes : block.payloads(mil::block::kOperations)) {
      const Message operation(bytes);
      const std::string type = operation.string(mil::operation::kType);
      if (type != "const") ++model_.model().op_counts[type];
      for (const Message& inner : operation.messages(mil::operation::kBlocks))
        count_ops(inner, depth + 1);
    }
  }

  Variable* find_or_null(const std::string& name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return &found->second;
    }
    return nullptr;
  }

  Variable& find(const std::string& name) {
    Variable* variable = find_or_null(name);
    require(variable != nullptr, "'{}' is used before it is defined", name);
    return *variable;
  }

  const Variable& use(const std::string& name) {
    Variable& variable = find(name);
    variable.is_used = true;
    return variable;
  }

  Variable& define(const std::string& name, Value value, bool is_constant = false) {
    require(!strict_ || is_legal_name(name), "rule 6: '{}' is not a legal name", name);
    const bool is_new = strict_ ? find_or_null(name) == nullptr : !scopes_.back().contains(name);
    require(is_new, "rule 6: '{}' is defined twice", name);
    return scopes_.back()[name] = {value, is_constant};
  }

  Values read_block(const Message& block, const Values& inputs) {
    const std::vector<Message> parameters = block.messages(mil::block::kInputs);
    require(parameters.size() == inputs.size(), "a block takes {} values, but is given {}",
            parameters.size(), inputs.size());
    const std::shared_ptr<const Source> source = b_.source();
    scopes_.emplace_back();
    Values results;
    try {
      for (size_t i = 0; i < inputs.size(); ++i)
        define(parameters[i].string(mil::named_value_type::kName), inputs[i]);
      read_operations(block);
      for (const std::string& name : block.strings(mil::block::kOutputs)) {
        const Variable& variable = use(name);
        const Type& declared = variable.declared;
        require(!strict_ || !declared.is_ranked() || !contains(declared.shape(), Dim(0)),
                "rule 4: a block gives '{}', which is empty", name);
        results.push_back(variable.value);
      }
    } catch (const Error&) {
      scopes_.pop_back();
      throw;
    }
    scopes_.pop_back();
    b_.set_source(source);
    return results;
  }

  void read_arguments(const Message& message, Operation& op) {
    for (const auto& [parameter, bindings] : message.message_map(mil::operation::kInputs)) {
      Operation::Argument& argument = op.arguments[parameter];
      for (const Message& binding : bindings.messages(mil::argument::kArguments)) {
        if (binding.has(mil::binding::kValue)) {
          argument.values.push_back(
              b_.constant(constants_.read(binding.message(mil::binding::kValue))));
          continue;
        }
        const Variable& variable = use(binding.string(mil::binding::kName));
        argument.values.push_back(variable.value);
        argument.is_constant = argument.is_constant && variable.is_constant;
        argument.is_cast_constant = variable.is_cast_constant;
        argument.declared = variable.declared;
      }
    }
    // Constants and the older constexpr ops keep their parameters among the attributes.
    if (!op.type.starts_with("const")) return;
    for (const auto& [name, value] : message.message_map(mil::operation::kAttributes)) {
      if (name != "name") op.arguments[name].values = {b_.constant(constants_.read(value))};
    }
  }

  void write_state(const Message& message, const Operation& op) {
    refuse_unless(scopes_.size() == 1, "writing state inside a branch or loop is not supported");
    const Value data = op.input("data");
    require(may_be(data.type(), op.input("input").type()), "cannot store {} in {}", data.type(),
            op.input("input").type());
    const Message state = entry_named(message, mil::operation::kInputs, "input", "argument");
    find(state.message(mil::argument::kArguments).string(mil::binding::kName)).value = data;
  }

  /// One at a time, since a block can have very many.
  void read_operations(const Message& block) {
    for (const Bytes operation : block.payloads(mil::block::kOperations))
      read_operation(Message(operation));
  }

  void read_operation(const Message& message) {
    Operation op{b_, message.string(mil::operation::kType), spec_};
    std::vector<std::string> names;
    for (const Message& output : message.messages(mil::operation::kOutputs)) {
      names.push_back(output.string(mil::named_value_type::kName));
      op.declared.push_back(read_type(output.message(mil::named_value_type::kType)));
    }
    const std::string name = names.empty() ? "" : names.front();
    const std::string label = fmt::format("{} '{}'", op.type, name);
    b_.set_source(std::make_shared<Source>(Source{op.type, name}));
    in_context(label, [&] {
      read_arguments(message, op);
      if (strict_) check_signature(op);
      if (strict_) check_rules(op);
      require(!strict_ || !has_classified_, "rule 37: classify must be the last op");
      has_classified_ = op.type == "classify";
      if (op.type == "write_state") write_state(message, op);
      require(!names.empty() || op.type == "write_state", "has no outputs");
    });
    if (names.empty()) return;
    const std::vector<Message> blocks = message.messages(mil::operation::kBlocks);
    op.block = [&](size_t index, const Values& inputs) {
      require(index < blocks.size(), "has only {} blocks", blocks.size());
      return read_block(blocks[index], inputs);
    };
    Values operands;
    for (const auto& [parameter, argument] : op.arguments)
      operands = chain(operands, argument.values);
    const auto stand_in = [&] {
      return Opaque{"coreml", op.type, std::string(as_text(message.raw())), op.declared};
    };
    const Values results = import_or_opaque(
        b_, operands, [&] { return import_operation(op); }, stand_in);
    if (op.type == "classify")
      model_.model().signature.labels = op.input("classes").tensor("the classes");
    for (size_t i = 0; i < names.size(); ++i) {
      Variable& variable = define(names[i], results[i], op.type.starts_with("const"));
      variable.declared = op.declared[i];
      variable.is_cast_constant =
          op.type == "cast" && op.has("x") && op.arguments.at("x").is_constant;
      if (op.type != "const") model_.name(results[i], names[i], scopes_.size() > 1);
    }
  }

  ConstantReader constants_;
  int spec_;
  ModelBuilder& model_;
  Builder& b_;
  bool strict_;
  bool has_classified_ = false;
  std::vector<std::unordered_map<std::string, Variable>> scopes_;
};

}  // namespace

Values read_program(const Message& program, const FileRef& file, const Description& description,
                    int spec, const Values& inputs, ModelBuilder& model, bool strict) {
  const int64_t version = program.integer(mil::program::kVersion);
  refuse_unless(version == 1, "ML Program version {} is not supported", version);
  const std::string name = description.function.empty() ? "main" : description.function;
  const Message function = entry_named(program, mil::program::kFunctions, name, "function");
  const std::string opset = function.string(mil::function::kOpset);
  const int opset_spec = version_of_opset(opset).spec;
  require(!strict || opset_spec <= spec, "opset {} needs specification version {}, not {}", opset,
          opset_spec, spec);

  const Message block =
      entry_named(function, mil::function::kBlockSpecializations, opset, "block for opset");
  return FunctionReader(file, opset_spec, model, strict).read(function, block, description, inputs);
}

}  // namespace pippin::coreml
