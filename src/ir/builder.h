#pragma once

#include <functional>
#include <memory>

#include "ir/graph.h"

namespace pippin {

/// Computes ops on constants. The runtime supplies it, so that readers need not depend on kernels.
struct Folder {
  bool (*has_kernel)(const Op& op);
  Tensors (*evaluate)(const Op& op, const Tensors& inputs);
};

/// The only way to make a graph. As each node is added it infers the types, folds what is constant
/// (lazily where it is large), follows the contents of small integer tensors, and reuses an equal
/// node if there is one. Values know their builder, so graph code is plain formulas on Values.
class Builder {
 public:
  /// Without a folder, nothing is folded or reused.
  explicit Builder(const Folder* folder);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  Value parameter(Type type, std::string name = {});
  Value constant(const Constant& value);
  Value scalar(double value, DType dtype) { return constant(Tensor::scalar(value, dtype)); }
  /// An int64 vector.
  Value ints(const Ints& values) { return constant(Tensor::vector(values)); }

  Values add_node(const Op& op, Values inputs, std::vector<Graph> regions = {});
  /// For an op with one result.
  template <class... Inputs>
  Value add(const Op& op, Inputs... inputs) {
    return add_node(op, {inputs...}).front();
  }

  /// A region whose nodes `body` adds. If `body` throws, the builder is as it was before.
  Graph region(const Types& parameters, const std::function<Values(const Values&)>& body);
  /// Ends building. Nodes that no result needs stay until the graph is tidied.
  Graph finish(Values results);

  /// Nodes added from now on descend from `source`.
  void set_source(std::shared_ptr<const Source> source) { source_ = std::move(source); }
  const std::shared_ptr<const Source>& source() const { return source_; }

  struct Origin {
    Value value;
    int64_t axis;
  };
  /// The first value in scope that has this symbol as one of its sizes.
  std::optional<Origin> origin_of(const Dim::Atom& symbol) const;

 private:
  struct Scope;

  /// What stands for the results of an equal node in scope, if there is one.
  Values reuse(const Node& node, size_t hash) const;
  /// Numbers a value that stays in the graph, and notes the symbols among its sizes.
  void enrol(Value value);

  const Folder* folder_;
  std::vector<std::unique_ptr<Scope>> scopes_;
  std::shared_ptr<const Source> source_;
  size_t value_count_ = 0;
};

}  // namespace pippin
