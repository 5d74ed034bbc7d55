#include "ir/trial.h"

#include "base/lists.h"
#include "ir/rewriter.h"

namespace pippin {
namespace {

bool is_empty(Value x) { return x.type().is_ranked() && contains(x.shape(), 0); }

class ShapeFixer : public Rewriter {
 public:
  ShapeFixer(const std::vector<Shape>& shapes, const Folder* folder)
      : Rewriter(folder), shapes_(shapes) {}
  bool empties() const { return empties_; }

 private:
  Value visit_parameter(size_t index, Value old) override {
    const Shape& shape = shapes_.at(index);
    return builder().parameter(shape.empty() ? old.type() : old.type().with_shape(to_dims(shape)));
  }

  Values visit(const Node& old, const Values& inputs) override {
    Values results = copy(old, inputs);
    empties_ = empties_ || (is_empty(results.front()) && !is_empty(old.output()));
    return results;
  }

  const std::vector<Shape>& shapes_;
  bool empties_ = false;
};

}  // namespace

ShapeTrial try_shapes(const Graph& graph, const std::vector<Shape>& shapes, const Folder* folder) {
  ShapeFixer fixer(shapes, folder);
  try {
    fixer.run(graph);
  } catch (const Error& error) {
    // A limit of Pippin's own says nothing against the shapes.
    if (error.kind() != Error::Kind::kUnsupported) return {.failure = error.what()};
  }
  return {.failure = {}, .empties = fixer.empties()};
}

bool admits(const Type& type, const Shape& shape) {
  const auto holds = [](const Dim& range, int64_t size) {
    return range.lowest() <= size && size <= range.highest();
  };
  return type.is_ranked() && std::ranges::equal(type.shape(), shape, holds);
}

}  // namespace pippin
