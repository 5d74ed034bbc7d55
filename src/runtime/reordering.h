// Moving a node to the other side of a transpose, as its facts allow.
#pragma once

#include "ir/builder.h"
#include "ops/sizes.h"

namespace pippin {

/// Whether transposing x would leave its elements where they are, so that a reshape will do.
bool moves_nothing(Value x, Ints perm);

/// transpose(x, perm), merged with a transpose that x comes from.
Value permuted(Value x, const Ints& perm);

/// The sizes of x, which need not be transposed for that.
Value shape_before_transpose(const ShapeOf& op, Value x);

Values data_of(const Node& node);

/// The axes of its input that a node's result lacks.
Ints dropped_axes(const Node& node);

/// The transpose that gives a node's results as they were, once its data is transposed by `perm`.
Ints restoring_permutation(const Node& node, const Ints& perm);

/// The data that a node shares an order of axes with. Empty if the node needs the order it has.
/// Weights and vectors are no part of it, since they take any order for nothing.
Values bound_inputs(const Node& node);

/// The results of the old node on `inputs`, which it computes on data transposed by `perm`.
Values add_permuted(const Node& old, Values inputs, const Ints& perm);

}  // namespace pippin
