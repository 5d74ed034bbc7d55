// Ops that rearrange elements. Axes are never negative in an op, but may be in the functions below.
#pragma once

#include "ir/builder.h"

namespace pippin {

/// One size in `shape` may be -1, for whatever keeps the number of elements. A 0 means 0.
struct Reshape {
  static constexpr std::string_view kName = "reshape";
  static constexpr unsigned kTraits = kMovesFirstInput | kKeepsOrder;
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value shape) const;
};

/// Removes axes of size 1.
struct Squeeze {
  static constexpr std::string_view kName = "squeeze";
  static constexpr unsigned kTraits = kMovesFirstInput | kKeepsOrder;
  Ints axes;
  static auto fields() { return std::tuple{Field{"axes", &Squeeze::axes}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// Adds axes of size 1, at these positions of the result.
struct Unsqueeze {
  static constexpr std::string_view kName = "unsqueeze";
  static constexpr unsigned kTraits = kMovesFirstInput | kKeepsOrder;
  Ints axes;
  static auto fields() { return std::tuple{Field{"axes", &Unsqueeze::axes}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// Axis i of the result is axis perm[i] of x.
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  static constexpr unsigned kTraits = kMovesFirstInput;
  Ints perm;
  static auto fields() { return std::tuple{Field{"perm", &Transpose::perm}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x) const;
};

struct Concat {
  static constexpr std::string_view kName = "concat";
  static constexpr unsigned kTraits = kMovesAllInputs;
  int64_t axis;
  static auto fields() { return std::tuple{Field{"axis", &Concat::axis}}; }
  Facts facts(const Node& /*node*/) const { return {AxisMap::along({axis}, AxisMap::kAll)}; }
  Type infer(const Values& parts) const;
};

/// One result for each of `sizes`, which add up to the size of the axis.
struct Split {
  static constexpr std::string_view kName = "split";
  static constexpr unsigned kTraits = kMovesFirstInput;
  int64_t axis;
  Ints sizes;
  static auto fields() {
    return std::tuple{Field{"axis", &Split::axis}, Field{"sizes", &Split::sizes}};
  }
  Facts facts(const Node& /*node*/) const { return {AxisMap::along({axis})}; }
  Types infer(Value x) const;
  Values decompose(Value x) const;
};

/// x[starts[i] : ends[i] : steps[i]] along each of `axes`, exactly as in NumPy: a negative bound
/// counts from the end, and bounds out of range are clamped.
struct Slice {
  static constexpr std::string_view kName = "slice";
  static constexpr unsigned kTraits = kMovesFirstInput;
  Ints axes;
  Ints steps;
  static auto fields() {
    return std::tuple{Field{"axes", &Slice::axes}, Field{"steps", &Slice::steps}};
  }
  Facts facts(const Node& /*node*/) const {
    return {.axes = AxisMap::along(axes), .hazards = {.bound_inputs = {1, 2}}};
  }
  void work_along(const Ints& moved) { axes = moved; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value starts, Value ends) const;

  struct Span {
    Dim first;
    Dim count;
  };
  /// What a slice takes of an axis of `size`. Empty if the sign of a bound is not known.
  static std::optional<Span> span(const Dim& start, const Dim& end, int64_t step, const Dim& size);
};

/// Broadcasts x and `shape` together.
struct Expand {
  static constexpr std::string_view kName = "expand";
  static constexpr unsigned kTraits = kMovesFirstInput;
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value shape) const;
  Value decompose(Value x, Value shape) const;
};

/// Repeats the whole of x, repeats[i] times along axis i.
struct Tile {
  static constexpr std::string_view kName = "tile";
  static constexpr unsigned kTraits = kMovesFirstInput;
  static Facts facts() { return {{.data_inputs = 1, .per_axis_input = 1}}; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value repeats) const;
};

/// `pads` holds the amounts before each axis, then those after each. A negative amount crops.
/// `fill` is a scalar, and zero if left out.
struct Pad {
  static constexpr std::string_view kName = "pad";
  enum class Mode : uint8_t {
    kConstant,
    kReflect,    ///< c b | a b c | b a
    kSymmetric,  ///< b a | a b c | c b
    kEdge,       ///< a a | a b c | c c
    kWrap,       ///< b c | a b c | a b
  };
  Mode mode = Mode::kConstant;
  static auto fields() { return std::tuple{Field{"mode", &Pad::mode}}; }
  static Facts facts() { return {.axes = {.data_inputs = 1, .per_axis_input = 1}, .picks = true}; }
  Value in_fewer_axes(const Node& node, int64_t most) const;
  Type infer(Value x, Value pads, Value fill) const;
  Value decompose(Value x, Value pads, Value fill) const;
};

/// Each of these gives back `x` where it would change nothing.
Value reshape(Value x, const Dims& shape);
Value squeeze(Value x, const Ints& axes);
Value unsqueeze(Value x, const Ints& axes);
Value transpose(Value x, const Ints& perm);
Value move_axis(Value x, int64_t from, int64_t to);
Value swap_axes(Value x, int64_t a, int64_t b);
Value expand(Value x, const Dims& shape);
Value tile(Value x, const Dims& repeats);
Value slice(Value x, int64_t axis, const Dim& start, const Dim& end, int64_t step = 1);
Value reverse(Value x, const Ints& axes);
Value pad(Value x, const Dims& before, const Dims& after, Pad::Mode mode = Pad::Mode::kConstant,
          Value fill = {});
/// Constant padding of one axis.
Value pad_axis(Value x, int64_t axis, const Dim& before, const Dim& after, Value fill = {});

Value concat(const Values& parts, int64_t axis);
Value stack(const Values& parts, int64_t axis);
Values split(Value x, int64_t axis, const Dims& lengths);
Values split_evenly(Value x, int64_t axis, int64_t count);
/// x[..., index, ...], without the axis.
Value take(Value x, int64_t axis, int64_t index);
/// Merges the axes from `first` up to but not including `last`. An empty run gives a size of 1.
Value merge_axes(Value x, int64_t first, int64_t last);
/// Replaces one axis by several.
Value split_axis(Value x, int64_t axis, const Dims& lengths);
inline Value flatten(Value x) { return merge_axes(x, 0, x.rank()); }
/// The axes before `axis` become the rows, and the others the columns.
Value flatten_2d(Value x, int64_t axis);
/// Adds leading axes of size 1.
Value with_rank(Value x, int64_t rank);
/// A vector, shaped to broadcast along `axis` of a tensor of `rank`. Null stays null.
Value along(Value vector, int64_t axis, int64_t rank);
/// Repeats each element `count` times along an axis.
Value repeat_each(Value x, int64_t axis, const Dim& count);
Value full(Builder& b, const Dims& shape, double value, DType dtype);

/// Where position `index` of an axis of `size`, padded in `mode`, takes its element from.
Value padded_source(Value index, Value size, Pad::Mode mode);

}  // namespace pippin
