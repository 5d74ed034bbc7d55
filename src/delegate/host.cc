#include "delegate/host.h"

#include "base/lists.h"
#include "formats/tflite/read/import.h"
#include "runtime/evaluate.h"

namespace pippin::delegate {
namespace {

using tflite::OperatorView;
using tflite::TensorView;

/// Strings, complex numbers and resources stay with the interpreter.
std::optional<DType> element_type(int code) {
  using enum DType;
  static const std::map<int, DType> types = {
      {1, kFloat32}, {2, kInt32},   {3, kUInt8},    {4, kInt64},    {6, kBool},
      {7, kInt16},   {9, kInt8},    {10, kFloat16}, {11, kFloat64}, {13, kUInt64},
      {16, kUInt32}, {17, kUInt16}, {18, kInt4},    {19, kBFloat16}};
  const auto found = types.find(code);
  return found != types.end() ? std::optional(found->second) : std::nullopt;
}

tflite::Sparsity sparsity_of(const c::Sparsity& stored) {
  tflite::Sparsity sparsity{from_array(stored.traversal_order), from_array(stored.block_map), {}};
  for (const c::SparseLevel& level : std::span(stored.levels, stored.level_count)) {
    const bool is_dense = level.format == 0;
    sparsity.levels.push_back({is_dense, level.dense_size,
                               from_array(is_dense ? nullptr : level.segments),
                               from_array(is_dense ? nullptr : level.indices)});
  }
  return sparsity;
}

void describe(const c::Tensor& tensor, TensorView& view) {
  const std::optional<DType> dtype = element_type(tensor.type);
  if (!dtype) refuse("tensors of type {} stay with TFLite", tensor.type);
  refuse_unless(!tensor.is_variable, "variables stay with TFLite, which keeps them between runs");
  view.dtype = *dtype;
  view.shape = from_array(tensor.dims);
  if (tensor.quantization.kind != c::QuantizationKind::kNone) {
    refuse_unless(tensor.quantization.kind == c::QuantizationKind::kAffine,
                  "this kind of quantisation stays with TFLite");
    const auto& affine = *static_cast<const c::AffineQuantization*>(tensor.quantization.parameters);
    const std::span<const float> scales = affine.scale->elements();
    set_quantization(view, {scales.begin(), scales.end()}, from_array(affine.zero_point),
                     affine.quantized_dimension);
  }
  if (tensor.allocation_type != c::Allocation::kConstant) {
    refuse_unless(view.dtype != DType::kInt4, "packed tensors stay with TFLite");
    return;
  }
  static const FileRef no_file = MappedFile::from_memory({});
  const Bytes bytes(static_cast<const std::byte*>(tensor.data), tensor.bytes);
  view.data = tensor.sparsity != nullptr
                  ? sparse_data(view, no_file, bytes, sparsity_of(*tensor.sparsity))
                  : dense_data(view, no_file, bytes);
}

TensorView tensor_view(const c::Tensor& tensor) {
  TensorView view{.name = tensor.name != nullptr ? tensor.name : ""};
  try {
    describe(tensor, view);
  } catch (const Error& error) {
    view.obstacle = error.what();
  }
  return view;
}

OperatorView operator_view(const c::Node& node, const c::Registration& registration) {
  OperatorView view{.name = tflite::builtin_name(registration.builtin_code),
                    .is_custom = registration.builtin_code == tflite::kCustomCode,
                    .inputs = from_array(node.inputs),
                    .outputs = from_array(node.outputs),
                    .intermediates = from_array(node.intermediates)};
  if (view.is_custom) {
    view.name = registration.custom_name != nullptr ? registration.custom_name : "";
    view.custom_options = {static_cast<const std::byte*>(node.custom_initial_data),
                           static_cast<size_t>(node.custom_initial_data_size)};
  } else if (const tflite::OptionsLayout* layout = tflite::options_layout(view.name)) {
    view.options = tflite::Options::from_struct(*layout, node.builtin_data);
  }
  return view;
}

}  // namespace

IntArray to_array(const Ints& numbers) {
  auto* words = static_cast<int*>(std::malloc((numbers.size() + 1) * sizeof(int)));
  if (words == nullptr) throw std::bad_alloc();
  words[0] = static_cast<int>(numbers.size());
  std::copy(numbers.begin(), numbers.end(), words + 1);
  return {reinterpret_cast<c::Array<int>*>(words), std::free};
}

Ints from_array(const c::Array<int>* array) {
  if (array == nullptr) return {};
  return {array->elements().begin(), array->elements().end()};
}

HostGraph::HostGraph(c::Context& context) {
  c::Array<int>* plan = nullptr;
  require(context.get_execution_plan(&context, &plan) == c::Status::kOk, "TFLite gave no plan");
  plan_ = from_array(plan);
  for (const c::Tensor& tensor : std::span(context.tensors, context.tensor_count)) {
    tensors_.push_back(tensor_view(tensor));
  }
  for (const int64_t index : plan_) {
    c::Node* node = nullptr;
    c::Registration* registration = nullptr;
    const c::Status status =
        context.get_node_and_registration(&context, static_cast<int>(index), &node, &registration);
    require(status == c::Status::kOk, "TFLite has no node {}", index);
    const OperatorView& view = nodes_[index] = operator_view(*node, *registration);
    const bool converts = view.name == "DEQUANTIZE" || view.name == "DENSIFY";
    if (converts && view.inputs.size() == 1 && view.outputs.size() == 1 &&
        is_weight(view.inputs[0])) {
      weight_makers_[view.outputs[0]] = index;
    }
  }
}

bool HostGraph::makes_weights(int64_t index) const {
  const Ints& outputs = node(index).outputs;
  return !outputs.empty() && weight_makers_.contains(outputs[0]);
}

bool HostGraph::is_weight(int64_t tensor) const {
  return tensor >= 0 && (tensors_.at(tensor).data || weight_makers_.contains(tensor));
}

void HostGraph::add_with_weights(int64_t index, Ints& nodes) const {
  for (const int64_t input : node(index).inputs) {
    if (weight_makers_.contains(input)) add_with_weights(weight_makers_.at(input), nodes);
  }
  nodes.push_back(index);
}

HostGraph::Piece HostGraph::import(const Ints& nodes, const Ints& outputs,
                                   const std::map<int64_t, InputSetting>& known) const {
  Piece piece;
  std::vector<tflite::SubgraphView> subgraphs(1);
  tflite::SubgraphView& subgraph = subgraphs[0];
  std::map<int64_t, int64_t> positions{{-1, -1}};
  const auto index_of = [&](int64_t tensor) {
    const auto [entry, is_new] = positions.try_emplace(tensor, std::ssize(subgraph.tensors));
    if (is_new) subgraph.tensors.push_back(tensors_.at(tensor));
    return entry->second;
  };
  tflite::Entry entry;
  const auto add_input = [&](int64_t tensor) {
    TensorView& view = subgraph.tensors[index_of(tensor)];
    if (const auto found = known.find(tensor); found != known.end() && !view.data) {
      view.shape = to_ints(found->second.type.shape());
      if (found->second.value) view.data = found->second.value;
    }
    if (view.data) return;
    piece.inputs.push_back(tensor);
    entry.inputs.push_back({fmt::format("tensor_{}", tensor), index_of(tensor)});
  };

  Ints complete;
  for (const int64_t index : nodes) add_with_weights(index, complete);
  for (const int64_t index : complete) {
    OperatorView op = node(index);
    for (int64_t& input : op.inputs) {
      if (!positions.contains(input)) add_input(input);
      input = index_of(input);
    }
    for (int64_t& output : op.outputs) output = index_of(output);
    for (int64_t& inner : op.intermediates) inner = index_of(inner);
    subgraph.operators.push_back(std::move(op));
  }
  for (const int64_t tensor : outputs) {
    entry.outputs.push_back({fmt::format("tensor_{}", tensor), index_of(tensor)});
  }
  piece.model = tflite::import_model(subgraphs, entry, {}, {.folder = folder()});
  return piece;
}

}  // namespace pippin::delegate
