#include "formats/coreml/program/read/listing.h"

#include <unordered_map>

#include "base/lists.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/package.h"
#include "formats/coreml/container/schema.h"
#include "formats/coreml/program/read/values.h"
#include "formats/coreml/program/schema.h"

namespace pippin::coreml {
namespace {

using Operand = ListedOp::Operand;
using wire::Message;

constexpr int64_t kLongestList = 16;

Operand literal(const Message& value) {
  Operand operand{.type = read_type(value.message(mil::value::kType)), .is_constant = true};
  const Type& type = operand.type;
  if (type.is_static() && type.dtype() == DType::kInt32 &&
      product(type.shape()).value() <= kLongestList) {
    operand.integers = value.message(mil::value::kImmediateValue)
                           .message(mil::immediate_value::kTensor)
                           .message(mil::tensor_value::kInts)
                           .integers(mil::kRepeatedValues);
  }
  return operand;
}

class Lister {
 public:
  explicit Lister(std::deque<ListedOp>& ops) : ops_(ops) {}

  void define(const std::vector<Message>& parameters) {
    for (const Message& parameter : parameters) {
      const std::string name = parameter.string(mil::named_value_type::kName);
      values_[name] = {.type = read_type(parameter.message(mil::named_value_type::kType)),
                       .input = name};
    }
  }

  /// An op that gives one of `outputs` is marked so.
  void add_block(const Message& block, const std::vector<std::string>& outputs) {
    define(block.messages(mil::block::kInputs));
    for (const Bytes operation : block.payloads(mil::block::kOperations)) add(Message(operation));
    for (const std::string& name : outputs) mark_as_output(values_[name]);
  }

 private:
  /// A classifier only puts names to its scores.
  static void mark_as_output(const Operand& value) {
    if (value.producer == nullptr) return;
    const_cast<ListedOp*>(value.producer)->gives_output = true;
    if (value.producer->type != "classify") return;
    for (const Operand& scores : value.producer->operands) mark_as_output(scores);
  }

  void add(const Message& message) {
    ListedOp op{message.string(mil::operation::kType)};
    const auto add_operand = [&](const std::string& parameter, Operand operand) {
      operand.parameter = parameter;
      op.operands.push_back(std::move(operand));
    };
    for (const auto& [parameter, argument] : message.message_map(mil::operation::kInputs)) {
      for (const Message& binding : argument.messages(mil::argument::kArguments)) {
        add_operand(parameter, binding.has(mil::binding::kValue)
                                   ? literal(binding.message(mil::binding::kValue))
                                   : values_[binding.string(mil::binding::kName)]);
      }
    }
    for (const auto& [name, value] : message.message_map(mil::operation::kAttributes)) {
      if (op.makes_constant() && name != "name") add_operand(name, literal(value));
    }
    for (const Message& block : message.messages(mil::operation::kBlocks)) add_block(block, {});
    const std::vector<Message> outputs = message.messages(mil::operation::kOutputs);
    if (op.type == "const" && outputs.size() == 1 && op.operands.size() == 1) {
      values_[outputs[0].string(mil::named_value_type::kName)] = op.operands[0];
      return;
    }
    ListedOp& added = ops_.emplace_back(std::move(op));
    for (const Message& output : outputs) {
      const std::string name = output.string(mil::named_value_type::kName);
      if (added.name.empty()) added.name = name;
      added.results.push_back(read_type(output.message(mil::named_value_type::kType)));
      values_[name] = {
          .type = added.results.back(), .producer = &added, .is_constant = added.makes_constant()};
    }
  }

  std::deque<ListedOp>& ops_;
  std::unordered_map<std::string, Operand> values_;
};

}  // namespace

const Operand* ListedOp::operand(std::string_view parameter) const {
  const auto found = std::ranges::find(operands, parameter, &Operand::parameter);
  return found != operands.end() ? &*found : nullptr;
}

void list_functions(const std::string& path, const std::function<void(const Listing&)>& visit) {
  const FileRef file = MappedFile::open(model_file(path));
  const Message model(file->bytes());
  for (const auto& [name, function] :
       model.message(proto::model::kMlProgram).message_map(mil::program::kFunctions)) {
    const Description description =
        read_description(model.message(proto::model::kDescription), name);
    Listing listing{description.function};
    for (const Port& port : description.signature.inputs)
      listing.has_shape_lists = listing.has_shape_lists || !port.shapes.empty();
    Lister lister(listing.ops);
    lister.define(function.messages(mil::function::kInputs));
    for (const auto& [opset, block] : function.message_map(mil::function::kBlockSpecializations))
      lister.add_block(block, block.strings(mil::block::kOutputs));
    visit(listing);
  }
}

}  // namespace pippin::coreml
