// Rewrites that lift a limit which several targets share. Each gives other values for a node's
// results, or nothing if it does not apply. A Target names them in its objections.
#pragma once

#include "ir/graph.h"

namespace pippin {

/// The node computed in `dtype`, which holds every value of its first input's type.
Values computed_in(DType dtype, const Node& node);

/// The node on views of at most `rank` axes, where `rank` is 4 or more. The reshapes to and from
/// the views cancel those of its neighbours.
Values with_lower_rank(const Node& node, int64_t rank);

/// For a node with an input that has no elements.
Values without_empty_inputs(const Node& node);

/// The same If, whose sides give no fixed size that is 0 or in dispute. Such a size is then known
/// only at run time. A result that is empty on both sides leaves the If.
Values with_run_time_sizes(const Node& node);
/// Whether a region of the node gives a tensor that never has elements.
bool gives_empty_tensor(const Node& node);
/// Whether the node is an If whose sides give a result different fixed sizes.
bool has_disputed_sizes(const Node& node);

/// A Select with one of its choices in the shape of the result.
Values with_choice_expanded(const Node& node);

/// A power of 2, as a power of a half or as a shift.
Values without_base_two(const Node& node);

/// Whether x is stored weights, cast to another float type.
bool is_cast_weight(Value x);
/// The node with those weights stored in the type that it reads.
Values without_weight_casts(const Node& node);

/// A bitwise op or a shift as arithmetic. Types of 32 bits or more are taken to fit in int32. Small
/// operands give only small numbers on the way, so a target that computes in floats stays exact.
Values bits_by_arithmetic(const Node& node);

/// Whether a gather or scatter may meet an index that counts from the end.
bool may_wrap(const Node& node);
Values with_wrapped_indices(const Node& node);
/// A Gather with a scalar index, as one with a vector.
Values with_vector_index(const Node& node);
/// A ScatterNd as one of rows into a matrix.
Values scatter_of_rows(const Node& node);

/// A Slice that names every axis, in order.
Values slice_of_all_axes(const Node& node);
/// A Pad with constant amounts, with the negative ones as a Slice.
Values crop_then_pad(const Node& node);
/// A TopK as a whole sort and a Slice.
Values sort_then_slice(const Node& node);
/// A Recurrent with zeros for the initial states that it lacks.
Values with_initial_states(const Node& node);

/// An Assume as a Gather whose index is out of range where the assumption fails. For runtimes that
/// check their indices.
Values failing_by_index(const Node& node);

}  // namespace pippin
