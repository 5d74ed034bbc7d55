// The interpreter's graph, in the view that the importers share with the file reader.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>

#include "delegate/c_api.h"
#include "formats/tflite/read/view.h"
#include "ir/model.h"

namespace pippin::delegate {

using IntArray = std::unique_ptr<c::Array<int>, decltype(&std::free)>;

IntArray to_array(const Ints& numbers);
/// Null gives an empty list.
Ints from_array(const c::Array<int>* array);

/// A copy of one subgraph of the interpreter, from before any of its nodes were replaced. Constants
/// stay in the interpreter's memory.
class HostGraph {
 public:
  explicit HostGraph(c::Context& context);

  /// The nodes in the order in which they run.
  const Ints& plan() const { return plan_; }
  const tflite::OperatorView& node(int64_t index) const { return nodes_.at(index); }
  const tflite::TensorView& tensor(int64_t index) const { return tensors_.at(index); }

  /// Whether the node only widens or densifies a constant.
  bool makes_weights(int64_t node) const;
  /// Whether the tensor is a constant, or the result of such a node.
  bool is_weight(int64_t tensor) const;

  struct Piece {
    Model model;
    Ints inputs;  ///< The tensor behind each of the model's inputs.
  };
  /// The model in which `nodes` compute `outputs`. It has its own copy of the nodes that make its
  /// weights. `known` gives tensors a shape, or contents, in place of those that they were seen
  /// with.
  Piece import(const Ints& nodes, const Ints& outputs,
               const std::map<int64_t, InputSetting>& known) const;

 private:
  void add_with_weights(int64_t node, Ints& nodes) const;

  Ints plan_;
  std::map<int64_t, tflite::OperatorView> nodes_;
  std::vector<tflite::TensorView> tensors_;
  std::map<int64_t, int64_t> weight_makers_;  ///< The node for each tensor that one makes.
};

}  // namespace pippin::delegate
