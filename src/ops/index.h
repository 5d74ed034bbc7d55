// Ops that read, write or find elements by their positions.
//
// An index out of range is an error. Where an op `wraps`, a negative one counts from the end.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// Whole slices along `axis`: the result has the shape of `indices` in place of that axis. The
/// first `batch_dims` axes of x and `indices` are paired, and appear once.
struct Gather {
  static constexpr std::string_view kName = "gather";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t axis;
  int64_t batch_dims = 0;
  bool wraps = true;
  static auto fields() {
    return std::tuple{Field{"axis", &Gather::axis}, Field{"batch_dims", &Gather::batch_dims},
                      Field{"wraps", &Gather::wraps}};
  }
  Facts facts(const Node& node) const;
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value indices) const;
  Value decompose(Value x, Value indices) const;
};

/// result[i, j] = x[indices[i, j], j] for axis 0. `indices` has the rank of x and may be smaller.
struct GatherElements {
  static constexpr std::string_view kName = "gather_elements";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t axis;
  bool wraps = true;
  static auto fields() {
    return std::tuple{Field{"axis", &GatherElements::axis}, Field{"wraps", &GatherElements::wraps}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value indices) const;
  Value decompose(Value x, Value indices) const;
};

/// The last axis of `indices` holds coordinates in the axes of x that follow the batch axes.
struct GatherNd {
  static constexpr std::string_view kName = "gather_nd";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t batch_dims = 0;
  bool wraps = true;
  static auto fields() {
    return std::tuple{Field{"batch_dims", &GatherNd::batch_dims}, Field{"wraps", &GatherNd::wraps}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value indices) const;
  Value decompose(Value x, Value indices) const;
};

/// How an update meets the element that is there. Updates apply in order.
enum class ScatterMode : uint8_t { kReplace, kAdd, kMul, kMin, kMax };

/// x, with `updates` put where GatherElements would take them from.
struct ScatterElements {
  static constexpr std::string_view kName = "scatter_elements";
  int64_t axis;
  ScatterMode mode = ScatterMode::kReplace;
  bool wraps = true;
  static auto fields() {
    return std::tuple{Field{"axis", &ScatterElements::axis}, Field{"mode", &ScatterElements::mode},
                      Field{"wraps", &ScatterElements::wraps}};
  }
  Facts facts(const Node& node) const;
  Type infer(Value x, Value indices, Value updates) const;
  Value decompose(Value x, Value indices, Value updates) const;
};

/// x, with `updates` put where GatherNd would take them from.
struct ScatterNd {
  static constexpr std::string_view kName = "scatter_nd";
  ScatterMode mode = ScatterMode::kReplace;
  bool wraps = true;
  static auto fields() {
    return std::tuple{Field{"mode", &ScatterNd::mode}, Field{"wraps", &ScatterNd::wraps}};
  }
  Facts facts(const Node& node) const;
  Values in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value indices, Value updates) const;
};

/// The k largest or smallest along an axis, in order, and their positions. Ties go to the first.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  int64_t axis;
  bool largest = true;
  DType dtype = DType::kInt64;  ///< Of the positions.
  static auto fields() {
    return std::tuple{Field{"axis", &TopK::axis}, Field{"largest", &TopK::largest},
                      Field{"dtype", &TopK::dtype}};
  }
  Facts facts(const Node& /*node*/) const { return {AxisMap::along({axis})}; }
  Types infer(Value x, Value k) const;
};

/// The coordinates of the elements that are not zero, as [count, rank], in row-major order.
struct NonZero {
  static constexpr std::string_view kName = "non_zero";
  DType dtype = DType::kInt64;
  static auto fields() { return std::tuple{Field{"dtype", &NonZero::dtype}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
};

/// For the distinct rows of a matrix: where each first appears, which of them each row is, and how
/// often each appears. They are in sorted order, or else in order of appearance.
struct UniqueRows {
  static constexpr std::string_view kName = "unique_rows";
  bool sorted = true;
  static auto fields() { return std::tuple{Field{"sorted", &UniqueRows::sorted}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(Value x) const;
  /// Compares every row with every other, so its cost is quadratic.
  Values decompose(Value x) const;
};

/// The axes may be negative in these.
Value gather(Value x, Value indices, int64_t axis);
Value gather(Value x, const Ints& indices, int64_t axis);
/// For indices that are known not to be negative.
Value gather_in_range(Value x, Value indices, int64_t axis);
Value gather_elements(Value x, Value indices, int64_t axis);
Values top_k(Value x, const Dim& k, int64_t axis, bool largest = true);
/// Bools with a new axis of `depth` at `axis`, true where its position is the index.
Value one_hot(Value indices, Value depth, int64_t axis);
/// `indices` with `size` added to the negative ones.
Value wrap_negative(Value indices, Value size);

}  // namespace pippin
