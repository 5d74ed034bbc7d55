#include "formats/coreai/write/emitter.h"

#include "formats/coreai/write/table.h"

namespace pippin::coreai {

TensorType type_of(Value value) {
  Ints shape;
  for (const Dim& size : value.shape())
    shape.push_back(size.is_static() ? size.value() : kUnknownSize);
  return {value.dtype(), shape};
}

Val Emitter::operator[](Value value) {
  for (const Emitter* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(value); found != scope->values_.end())
      return found->second;
  }
  if (value.constant() == nullptr) throw std::logic_error("a value is used before it is written");
  return values_[value] = constant(*value.constant());
}

Val Emitter::whole(Value value, DType dtype) {
  if (value.constant() == nullptr) return cast((*this)[value], dtype);
  return constant(saturated(value.constant()->load(), dtype));
}

Val Emitter::declared_as(Val x, const TensorType& type) {
  // A reshape would not do: Apple's compiler puts back the sizes that it knows.
  return x->tensor == type ? x : primitive("cast", {x}, type);
}

void Emitter::emit(const Node& node) {
  if (node.as<Const>() != nullptr) return;
  const Vals results = lowering_of(node.op)->write(*this, node);
  for (size_t i = 0; i < results.size(); ++i) bind(node.output(i), results[i]);
}

Block Emitter::region(const Graph& graph, const TensorTypes& arguments, const RegionEnd& end) {
  Emitter nested(inner(), this);
  const Values parameters = graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i)
    nested.bind(parameters[i], nested.argument(arguments[i]));
  for (const auto& node : graph.nodes) nested.emit(*node);
  Vals results;
  for (const Value result : graph.results) results.push_back(nested[result]);
  return end(nested, nested.arguments(), results);
}

}  // namespace pippin::coreai
