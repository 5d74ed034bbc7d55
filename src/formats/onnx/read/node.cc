#include "formats/onnx/read/node.h"

#include "formats/onnx/read/tensor.h"
#include "ops/shape.h"

namespace pippin::onnx {

namespace field = attribute_proto;

OnnxNode::OnnxNode(Surroundings& surroundings, int64_t opset, Values inputs,
                   std::vector<std::string> outputs, Attributes attributes)
    : surroundings_(surroundings),
      opset_(opset),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      attributes_(std::move(attributes)),
      inputs_read_(inputs_.size()) {
  attributes_.erase("consumed_inputs");  // A hint on memory in the first opset.
}

Value OnnxNode::operator[](size_t index) {
  if (index >= inputs_.size()) return {};
  inputs_read_[index] = true;
  return inputs_[index];
}

Value OnnxNode::nonempty(size_t index) {
  const Value input = (*this)[index];
  return input && input.type().is_ranked() && input.size() == 0 ? Value() : input;
}

Value OnnxNode::scalar(size_t index) {
  const Value input = nonempty(index);
  return input ? reshape(input, {}) : input;
}

Values OnnxNode::inputs(size_t first) {
  Values values;
  for (size_t i = first; i < inputs_.size(); ++i) values.push_back((*this)[i]);
  return values;
}

void OnnxNode::decline(size_t index, std::string_view what) {
  refuse_unless(!(*this)[index], "its input {} is not supported", what);
}

const wire::Message* OnnxNode::find(std::string_view name, AttributeType type, bool required) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    require(!required, "attribute '{}' is missing", name);
    return nullptr;
  }
  attributes_read_.emplace(name);
  // The oldest files do not say what type an attribute has.
  const int64_t stated = found->second.integer(field::kType);
  require(stated == 0 || type == AttributeType::kUndefined || stated == static_cast<int>(type),
          "attribute '{}' has the wrong type", name);
  return &found->second;
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) {
  const wire::Message* found = find(name, AttributeType::kInt, !fallback);
  return found != nullptr ? found->integer(field::kI) : *fallback;
}

bool OnnxNode::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  // Some runtimes take any other number as set, and some as unset.
  refuse_unless(value == 0 || value == 1, "attribute '{}' is {}, and neither 0 nor 1", name, value);
  return value == 1;
}

double OnnxNode::real(std::string_view name, std::optional<double> fallback) {
  const wire::Message* found = find(name, AttributeType::kFloat, !fallback);
  return found != nullptr ? found->float32(field::kF) : static_cast<float>(*fallback);
}

std::string OnnxNode::text(std::string_view name, const char* fallback) {
  const wire::Message* found = find(name, AttributeType::kString, fallback == nullptr);
  return found != nullptr ? found->string(field::kS) : fallback;
}

Ints OnnxNode::ints(std::string_view name, std::optional<Ints> fallback) {
  const wire::Message* found = find(name, AttributeType::kInts, !fallback);
  const Ints values = found != nullptr ? found->integers(field::kInts) : Ints();
  return values.empty() && fallback ? *fallback : values;
}

std::vector<double> OnnxNode::reals(std::string_view name) {
  const wire::Message* found = find(name, AttributeType::kFloats, false);
  const std::vector<float> values =
      found != nullptr ? found->floats(field::kFloats) : std::vector<float>();
  return {values.begin(), values.end()};
}

std::vector<std::string> OnnxNode::texts(std::string_view name) {
  const wire::Message* found = find(name, AttributeType::kStrings, false);
  return found != nullptr ? found->strings(field::kStrings) : std::vector<std::string>();
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) {
  const int64_t code = integer(name, fallback ? std::optional(0) : std::nullopt);
  return code == 0 && fallback ? *fallback : dtype_from_code(code);
}

Type OnnxNode::type(std::string_view name) {
  return read_type(find(name, AttributeType::kTypeProto, true)->message(field::kTp));
}

Value OnnxNode::tensor(std::string_view name) {
  return builder().constant(
      surroundings_.read_tensor(*find(name, AttributeType::kUndefined, true)));
}

int64_t OnnxNode::axis(std::optional<int64_t> fallback, std::string_view name) {
  return resolve_axis(integer(name, fallback), (*this)[0].rank());
}

Values OnnxNode::subgraph(std::string_view name, const Values& arguments) {
  return surroundings_.read_subgraph(find(name, AttributeType::kGraph, true)->message(field::kG),
                                     arguments);
}

void OnnxNode::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) attributes_read_.emplace(name);
}

Value OnnxNode::list(size_t index, std::string_view name) {
  return has(name) ? builder().ints(ints(name)) : (*this)[index];
}

void OnnxNode::require_all_read() const {
  for (const auto& [name, value] : attributes_) {
    refuse_unless(attributes_read_.contains(name), "attribute '{}' is not supported", name);
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i] || inputs_read_[i]) continue;
    refuse("its input {} ('{}') is not supported", i, inputs_[i].data().name);
  }
}

}  // namespace pippin::onnx
