// Rewrites, as in ops/remedies.h, for what only Core AI lacks or does its own way.
#pragma once

#include "ir/graph.h"

namespace pippin::coreai {

/// Whether every element of an integer value is sure to lie in the range of `dtype`.
bool surely_fits(Value x, DType dtype);
/// A Cast between integers, wrapped beforehand: Core AI's cast saturates.
Values wrapped_before_cast(const Node& node);

/// Whether the value is as `truncated_before_cast` leaves it.
bool is_truncated(Value x);
/// A Cast from floats to integers, truncated beforehand: Apple's compiler removes one that is
/// followed by a cast back.
Values truncated_before_cast(const Node& node);

/// Floor or Ceil, from Round. It does not matter which way that sends halves.
Values whole_from_round(const Node& node);
Values sign_by_selection(const Node& node);
/// A shift as multiplication or division by powers of two.
Values shift_by_arithmetic(const Node& node);

/// A Conv, ConvTranspose or Pool along one axis, as one along two.
Values in_two_dimensions(const Node& node);
/// A Conv or Pool with its pads as a Pad.
Values padded_beforehand(const Node& node);
Values bias_added_afterwards(const Node& node);

Values as_arg_max(const Node& node);
Values as_inclusive_sums(const Node& node);
Values gather_along_first_axis(const Node& node);
/// A ScatterNd as a ScatterElements, which alone can combine an update with what is there.
Values scatter_along_rows(const Node& node);
/// A SliceUpdate as a scatter, along its one partial axis if it has only one.
Values update_by_scatter(const Node& node);
/// A Slice with bounds that fit in 32 bits.
Values with_clamped_bounds(const Node& node);
/// An Attention whose blind queries are shown every key, and whose results for them are dropped.
Values blind_zeroed_afterwards(const Node& node);
/// An Attention of rank 3, as one of rank 4.
Values as_batch_of_one(const Node& node);
/// A Rotary with its tables' rows gathered.
Values rows_picked_beforehand(const Node& node);

/// An If whose branches compute nothing.
Values branch_as_selection(const Node& node);

}  // namespace pippin::coreai
