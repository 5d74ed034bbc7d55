#include "runtime/evaluate.h"

#include <deque>

#include "runtime/kernel.h"
#include "runtime/own_ops.h"

namespace pippin {
namespace {

Tensors run_external(const External& op, const Call& call) { return op.run(call.inputs); }

const KernelTable& kernels() {
  static const KernelTable table = [] {
    KernelTable all;
    add_classical_kernels(all);
    add_conv_kernels(all);
    add_detection_kernels(all);
    add_elementwise_kernels(all);
    add_index_kernels(all);
    add_linear_kernels(all);
    add_norm_kernels(all);
    add_random_kernels(all);
    add_recurrent_kernels(all);
    add_reduce_kernels(all);
    add_shape_kernels(all);
    add_text_kernels(all);
    add_tree_kernels(all);
    all.add(run_external);
    return all;
  }();
  return table;
}

Tensors evaluate_portably(const Op& op, const Tensors& inputs) {
  return evaluate(op, inputs, /*portable=*/true);
}

}  // namespace

const Tensor& Call::operator[](size_t index) const {
  static const Tensor absent;
  return index < inputs.size() ? inputs[index] : absent;
}

Tensor Call::first_input_as(const Shape& shape) const {
  const Tensor& first = inputs[0];
  if (Tensor same = pool != nullptr ? pool->reuse(first, shape) : Tensor()) return same;
  Tensor copy(first.dtype(), shape);
  std::ranges::copy(first.bytes(), copy.mutable_bytes().begin());
  return copy;
}

const KernelTable::Kernel* KernelTable::find(const Op& op) const {
  const auto found = kernels_.find(&op.info());
  return found != kernels_.end() ? &found->second : nullptr;
}

const Folder* folder() {
  static constexpr Folder kFolder{has_kernel, evaluate_portably};
  return &kFolder;
}

bool has_kernel(const Op& op) { return kernels().find(op) != nullptr; }

// The type rule, given constants, yields the results' shapes, so no kernel repeats a shape rule.
Types result_types(const Op& op, const Tensors& inputs) {
  std::deque<Node> constants;
  Node node{op, {}};
  for (const Tensor& input : inputs) {
    if (!input) {
      node.inputs.emplace_back();
      continue;
    }
    Node& constant = constants.emplace_back(Node{Const{input}, {}});
    constant.results.push_back({Type(input.dtype(), to_dims(input.shape())), nullptr, &constant});
    node.inputs.push_back(constant.output());
  }
  return op.infer(node);
}

Tensors evaluate(const Op& op, const Tensors& inputs, bool portable) {
  return run_kernel(op, {inputs, result_types(op, inputs), portable});
}

Tensors run_kernel(const Op& op, const Call& call) {
  const Types& types = call.types;
  Tensors results;
  for (const Type& type : types) {
    if (!type.is_static() || !contains(type.shape(), 0)) break;
    results.emplace_back(type.dtype(), to_ints(type.shape()));
  }
  if (results.size() == types.size()) return results;  // No kernel need think of empty results.
  results = (*kernels().find(op))(op, call);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].dtype() != types[i].dtype()) results[i] = results[i].cast(types[i].dtype());
  }
  return results;
}

}  // namespace pippin
