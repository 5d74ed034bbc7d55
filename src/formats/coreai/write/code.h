#pragma once

#include "formats/coreai/write/program.h"

namespace pippin::coreai {

using TensorTypes = std::vector<TensorType>;

/// Appends operations to one block. Operands that append ops go in braces, which fixes their order.
class Code {
 public:
  using Body = std::function<Vals(Code& code, const Vals& arguments)>;

  explicit Code(Program& program, int depth = 0) : program_(program), depth_(depth) {}

  Program& program() const { return program_; }
  const Vals& arguments() const { return block_.arguments; }
  /// A new value of this block. `type` is that of a handle, a token or an image.
  Val value(const TensorType& tensor, Ref type = nullptr);
  Val argument(const TensorType& tensor, Ref type = nullptr);

  /// Returns its results.
  Vals add(Operation op);
  Val add(std::string name, Vals operands, const TensorType& result, Ref property = nullptr);
  /// primitive.NAME_v1, or _v2 for the few that have one.
  Val primitive(std::string_view name, Vals operands, const TensorType& result,
                Ref property = nullptr);
  /// An op with one region, whose arguments have these types.
  Val with_region(std::string name, Vals operands, const TensorType& result,
                  const TensorTypes& arguments, const Body& body);

  /// A block that nests in this one.
  Code inner() const { return Code(program_, depth_ + 1); }
  Block finish(std::string terminator, Vals results);

  Val constant(const Constant& value);
  Val constant(const Constant& value, Element element);
  Val scalar(double number, DType dtype) { return constant(Tensor::scalar(number, dtype)); }
  /// Stored as one element, whatever the shape.
  Val zeros(const TensorType& type);
  /// Vectors. A number that the type cannot hold is saturated.
  Val i32(const Ints& numbers) {
    return constant(saturated(Tensor::vector(numbers), DType::kInt32));
  }
  Val u32(const Ints& numbers) {
    return constant(saturated(Tensor::vector(numbers), DType::kUInt32));
  }
  Val axis(int64_t axis) { return scalar(static_cast<double>(axis), DType::kInt32); }
  Val flag(bool is_set) { return scalar(is_set ? 1 : 0, DType::kBool); }

  /// `x` itself if it has that element type.
  Val cast(Val x, DType to);
  Val reshape(Val x, const Ints& shape);
  /// As u32. It is a constant if the sizes are fixed.
  Val shape_of(Val x);

  static Tensor saturated(const Tensor& integers, DType dtype);

 private:
  Program& program_;
  int depth_;
  Block block_;
};

inline constexpr const char* kYield = "dataflow.yield_v1";

TensorTypes types_of(const Vals& values);

}  // namespace pippin::coreai
