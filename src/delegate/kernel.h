#pragma once

#include "delegate/backend.h"
#include "delegate/host.h"

namespace pippin::delegate {

/// One partition, which the interpreter runs as a single node.
class Kernel {
 public:
  /// `name` is for the partition's Core ML file.
  Kernel(std::shared_ptr<const HostGraph> graph, Settings settings,
         const c::DelegateParams& partition, std::string name);

  /// Builds the model for the inputs' present shapes, unless it has, and sizes the outputs.
  void prepare(c::Context& context);
  void invoke(c::Context& context) const;

 private:
  struct Output {
    int64_t tensor;
    Type type = {};
    Tensor constant = {};  ///< Set for a result that the inputs' values do not affect.
  };

  void build(const std::map<int64_t, InputSetting>& shapes);

  std::shared_ptr<const HostGraph> graph_;
  Settings settings_;
  std::string name_;
  Ints nodes_;
  Ints boundary_;  ///< The tensors that the nodes read from outside, other than weights.
  std::optional<std::vector<Shape>> built_for_;  ///< Their shapes.
  Ints inputs_;  ///< The tensors that the model takes, in its order.
  std::vector<Output> outputs_;
  std::unique_ptr<CompiledModel> model_;  ///< Null if every output is a constant.
};

}  // namespace pippin::delegate
