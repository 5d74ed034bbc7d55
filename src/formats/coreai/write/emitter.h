#pragma once

#include "formats/coreai/write/bodies.h"
#include "ir/model.h"

namespace pippin::coreai {

TensorType type_of(Value value);

/// The code for one graph or region of the IR.
class Emitter : public Code {
 public:
  explicit Emitter(Program& program) : Code(program) {}

  /// A constant is written where it is first used.
  Val operator[](Value value);
  /// For indices and sizes, which Core AI takes only in 32 bits.
  Val whole(Value value, DType dtype);
  /// `x` with the same sizes declared as in `type`, as what enters or leaves a region must have.
  Val declared_as(Val x, const TensorType& type);

  void bind(Value value, Val written) { values_[value] = written; }
  void emit(const Node& node);

  /// `end` takes what stands for the region's arguments and results, and ends the block.
  using RegionEnd =
      std::function<Block(Emitter& inner, const Vals& arguments, const Vals& results)>;
  Block region(const Graph& graph, const TensorTypes& arguments, const RegionEnd& end);

 private:
  Emitter(Code code, const Emitter* outer) : Code(std::move(code)), outer_(outer) {}

  const Emitter* outer_ = nullptr;
  std::unordered_map<Value, Val> values_;
};

}  // namespace pippin::coreai
