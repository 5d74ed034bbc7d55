#include "formats/caffe2/read/operator.h"

#include "base/choice.h"

namespace pippin::caffe2 {

using wire::Message;

Operator::Operator(Builder& b, FileRef file, const Message& definition, Values inputs)
    : b_(b),
      file_(std::move(file)),
      inputs_(std::move(inputs)),
      output_count_(std::ssize(definition.payloads(operator_def::kOutput))) {
  for (Message& given : definition.messages(operator_def::kArg)) {
    const std::string name = given.string(argument::kName);
    arguments_[name] = std::move(given);
  }
  // These choose among a device's kernels, or matter only in training.
  ignore({"algo", "convolution_transform_strategy", "cudnn_exhaustive_search", "cudnn_state",
          "deterministic", "exhaustive_search", "momentum", "num_batches", "shared_buffer",
          "use_cudnn", "ws_nbytes_limit"});
}

Value Operator::operator[](size_t index) const {
  require(index < inputs_.size(), "input {} is missing", index);
  return inputs_[index];
}

const Message* Operator::find(std::string_view name, bool required) {
  const auto found = arguments_.find(name);
  require(!required || found != arguments_.end(), "the argument '{}' is missing", name);
  read_.emplace(name);
  return found != arguments_.end() ? &found->second : nullptr;
}

int64_t Operator::integer(std::string_view name, std::optional<int64_t> fallback) {
  const Message* given = find(name, !fallback);
  require(given == nullptr || given->has(argument::kI), "the argument '{}' is not an integer",
          name);
  return given != nullptr ? given->integer(argument::kI) : fallback.value_or(0);
}

double Operator::real(std::string_view name, std::optional<double> fallback) {
  const Message* given = find(name, !fallback);
  require(given == nullptr || given->has(argument::kF), "the argument '{}' is not a float", name);
  return given != nullptr ? given->float32(argument::kF) : fallback.value_or(0);
}

std::string Operator::text(std::string_view name, const std::string& fallback) {
  const Message* given = find(name, false);
  return given != nullptr ? given->string(argument::kS) : fallback;
}

Ints Operator::ints(std::string_view name) {
  const Message* given = find(name, false);
  require(given == nullptr || !given->has(argument::kI), "the argument '{}' is not a list", name);
  return given != nullptr ? given->integers(argument::kInts) : Ints();
}

DType Operator::dtype(std::string_view name, std::optional<DType> fallback) {
  const Message* given = find(name, !fallback);
  if (given == nullptr) return fallback.value_or(DType::kFloat32);
  if (!given->has(argument::kS)) return dtype_from_code(integer(name));
  std::string word = given->string(argument::kS);
  for (char& letter : word)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return choose<DType>("the type", word,
                       {{"float", DType::kFloat32},
                        {"double", DType::kFloat64},
                        {"int32", DType::kInt32},
                        {"int64", DType::kInt64},
                        {"bool", DType::kBool},
                        {"uint8", DType::kUInt8}});
}

bool Operator::is_channels_last() {
  return choose<bool>("the order", text("order", "NCHW"),
                      {{"NCHW", false}, {"nchw", false}, {"NHWC", true}, {"nhwc", true}});
}

Constant Operator::values(DType dtype, const Shape& shape) {
  const Message& given = *find("values", true);
  const auto load = [file = file_, bytes = given.raw(), dtype, shape] {
    const Message list(bytes);
    if (is_float(dtype)) return Tensor::of(shape, list.floats(argument::kFloats)).cast(dtype);
    return Tensor::of(shape, list.integers(argument::kInts)).cast(dtype);
  };
  const Bytes packed = is_float(dtype) ? given.packed(argument::kFloats) : Bytes();
  if (!packed.empty()) return Constant::mapped(DType::kFloat32, shape, file_, packed).cast(dtype);
  const size_t count = is_float(dtype) ? given.floats(argument::kFloats).size()
                                       : given.integers(argument::kInts).size();
  require(static_cast<int64_t>(count) == element_count(shape), "{} values do not fill the shape {}",
          count, shape);
  constexpr size_t kMostEager = 4096;
  return count <= kMostEager ? Constant(load()) : Constant::deferred(dtype, shape, load);
}

void Operator::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) read_.emplace(name);
}

void Operator::require_all_read() const {
  for (const auto& [name, given] : arguments_)
    refuse_unless(read_.contains(name), "the argument '{}' is not supported", name);
}

DType dtype_from_code(int64_t code) {
  for (const auto& [known, dtype] : kDataTypes) {
    if (known == code) return dtype;
  }
  refuse("element type {} is not supported", code);
}

}  // namespace pippin::caffe2
