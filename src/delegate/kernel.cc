#include "delegate/kernel.h"

#include "base/lists.h"
#include "ops/opaque.h"

namespace pippin::delegate {

Kernel::Kernel(std::shared_ptr<const HostGraph> graph, Settings settings,
               const c::DelegateParams& partition, std::string name)
    : graph_(std::move(graph)),
      settings_(std::move(settings)),
      name_(std::move(name)),
      nodes_(from_array(partition.nodes)),
      boundary_(from_array(partition.input_tensors)) {
  std::erase_if(boundary_, [&](int64_t tensor) { return tensor < 0 || graph_->is_weight(tensor); });
  for (const int64_t tensor : from_array(partition.output_tensors)) outputs_.push_back({tensor});
}

void Kernel::prepare(c::Context& context) {
  std::vector<Shape> shapes;
  std::map<int64_t, InputSetting> known;
  for (const int64_t tensor : boundary_) {
    shapes.push_back(from_array(context.tensors[tensor].dims));
    known[tensor].type = Type(graph_->tensor(tensor).dtype, to_dims(shapes.back()));
  }
  if (built_for_ != shapes && !outputs_.empty()) {
    built_for_.reset();
    build(known);
    built_for_ = shapes;
  }
  for (const Output& output : outputs_) {
    const Shape shape = to_ints(output.type.shape());
    require(element_count(shape) <= INT32_MAX, "a result {} is too large for TFLite", output.type);
    const c::Status status =
        context.resize_tensor(&context, &context.tensors[output.tensor], to_array(shape).release());
    require(status == c::Status::kOk, "TFLite could not resize tensor {}", output.tensor);
  }
}

void Kernel::build(const std::map<int64_t, InputSetting>& shapes) {
  model_.reset();
  Ints tensors;
  for (const Output& output : outputs_) tensors.push_back(output.tensor);
  HostGraph::Piece piece = graph_->import(nodes_, tensors, shapes);
  const std::vector<Obstacle> obstacles = opaque_nodes(piece.model.graph);
  refuse_unless(obstacles.empty(), "at these sizes it is not supported:\n{}", describe(obstacles));

  Ints computed;
  for (int64_t i = 0; i < std::ssize(outputs_); ++i) {
    const Value result = piece.model.graph.results[i];
    outputs_[i].type = result.type();
    outputs_[i].constant = result.constant() != nullptr ? result.constant()->load() : Tensor();
    if (!outputs_[i].constant) computed.push_back(i);
  }
  if (computed.empty()) return;
  piece.model.graph.results = pick(piece.model.graph.results, computed);
  piece.model.signature.outputs = pick(piece.model.signature.outputs, computed);
  inputs_ = piece.inputs;
  model_ = std::make_unique<CompiledModel>(std::move(piece.model), settings_, name_);
}

void Kernel::invoke(c::Context& context) const {
  require(built_for_ || outputs_.empty(), "it has not been prepared");
  Tensors results;
  if (model_) {
    Tensors inputs;
    for (const int64_t index : inputs_) {
      const c::Tensor& tensor = context.tensors[index];
      require(tensor.data != nullptr, "tensor {} has no data", index);
      const Bytes bytes(static_cast<const std::byte*>(tensor.data), tensor.bytes);
      inputs.push_back(
          Tensor::from_bytes(graph_->tensor(index).dtype, from_array(tensor.dims), bytes));
    }
    results = model_->run(inputs);
  }
  size_t next = 0;
  for (const Output& output : outputs_) {
    const Tensor result =
        output.constant ? output.constant : results.at(next++).cast(output.type.dtype());
    const c::Tensor& tensor = context.tensors[output.tensor];
    require(tensor.bytes == result.bytes().size(), "tensor {} has {} bytes, but its result has {}",
            output.tensor, tensor.bytes, result.bytes().size());
    std::copy(result.bytes().begin(), result.bytes().end(), static_cast<std::byte*>(tensor.data));
  }
}

}  // namespace pippin::delegate
