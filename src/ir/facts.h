// What passes need to know of a node. Each op declares it, so that no pass keeps a list of ops.
#pragma once

#include <limits>
#include <optional>

#include "ir/dim.h"
#include "ir/interval.h"

namespace pippin {

struct Node;

/// How the axes of a node's results follow from those of its data.
struct AxisMap {
  static constexpr size_t kAll = std::numeric_limits<size_t>::max();

  /// So many of the first inputs are data. They broadcast to one list of axes, which the results
  /// share, and which may be in any order. With none, the op needs its axes as they are.
  size_t data_inputs;
  /// The axes that it works along. Positions along any other do not meet.
  Ints worked = {};
  bool reduces = false;       ///< Each worked axis comes down to one position,
  bool drops_worked = false;  ///< which the results may leave out.
  /// An input that lists one entry per axis, once or several times over.
  std::optional<size_t> per_axis_input = {};

  static AxisMap fixed() { return {0}; }
  static AxisMap elementwise() { return {kAll}; }
  static AxisMap along(Ints axes, size_t data_inputs = 1) { return {data_inputs, std::move(axes)}; }
};

/// Says that the op ends in a scale and a shift, into which a later one can be folded.
struct AffineTail {
  size_t scale_input;  ///< The shift is the next input.
  int64_t first_axis;  ///< Both vary along the result's axes from this
  int64_t last_axis;   ///< up to this.
};

/// What a narrower number type can do to a node.
struct Hazards {
  bool sums_squares = false;
  bool computes_positions = false;
  /// An input that holds coordinates, whose every digit counts.
  std::optional<size_t> position_input = {};
  /// Inputs that only set a bound, so that saturating them to a narrower type changes nothing.
  Ints bound_inputs = {};
};

/// What becomes of the results when inputs are multiplied by a positive number.
enum class Scaling : uint8_t {
  kUnknown,
  kCommutes,  ///< f(c * inputs) = c * f(inputs). An op that `picks` does.
  kProduct,   ///< It is linear in each of its first two inputs, and a third is added.
  kQuotient,  ///< It is linear in its first input.
  kNorm,      ///< The first input's scale does not matter, if the attribute `epsilon` follows.
};

/// Holds every element of the node's first result, given an interval for each input.
using RangeRule = Interval (*)(const Node& node, const Intervals& inputs);

struct Facts {
  AxisMap axes;
  /// The multiply-adds are the sum of these products. Cheap ops have none.
  std::vector<Dims> work = {};
  /// The input that holds learned weights, which may be compressed.
  std::optional<size_t> weights = {};
  std::optional<AffineTail> affine = {};
  /// The sizes within which the indices of the second input must lie.
  Dims indexed = {};
  /// Each element of a result is zero or an element of an input, so that none can overflow.
  /// The traits for ops that move elements imply it.
  bool picks = false;
  Hazards hazards = {};
  Scaling scaling = Scaling::kUnknown;
  /// Null for an op that `picks`, and where no useful bound is known.
  RangeRule range = nullptr;
};

/// The sum of the node's `work`. A flexible size counts as a usual one.
double multiply_adds(const Node& node);

}  // namespace pippin
