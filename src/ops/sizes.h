// The bridge between the sizes in types and the integer values of a graph.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// The sizes of x, as a vector.
struct ShapeOf {
  static constexpr std::string_view kName = "shape_of";
  DType dtype = DType::kInt64;
  static auto fields() { return std::tuple{Field{"dtype", &ShapeOf::dtype}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x) const;
  Contents contents(Value x) const { return {x.shape().begin(), x.shape().end()}; }
};

/// start, start + step, ... up to but not including `limit`. All three are scalars of one type.
struct Range {
  static constexpr std::string_view kName = "range";
  static Facts facts() {
    return {.axes = AxisMap::fixed(), .hazards = {.computes_positions = true}};
  }
  Type infer(Value start, Value limit, Value step) const;
};

inline Value shape_of(Value x) { return x.builder().add(ShapeOf{}, x); }

/// An int64 vector that holds these numbers at run time.
Value sizes(Builder& b, const Dims& dims);
/// A scalar that holds this number at run time.
Value size_value(Builder& b, const Dim& dim, DType dtype = DType::kInt64);
/// Whether `sizes` can compute the number from the values now in scope.
bool is_in_scope(const Builder& b, const Dim& dim);
/// The sizes that an integer vector holds, with fresh symbols for those that are not known.
Dims held_sizes(Value list);
/// 0, 1, ... count - 1
Value arange(Builder& b, const Dim& count, DType dtype = DType::kInt64);

}  // namespace pippin
