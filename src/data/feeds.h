// Matching the user's arrays to a model's inputs, and naming its outputs.
#pragma once

#include "data/arrays.h"
#include "ir/model.h"
#include "runtime/datum.h"

namespace pippin {

/// The tensor in the port's element type, provided that no value changes or only float precision
/// does. With `loose_rank`, for formats that force it, axes of size 1 may come or go.
Tensor fit_to_port(const Tensor& tensor, const Port& port, bool loose_rank);

/// What `arrays` hold for an input, under its own name or its source's.
Datum feed_for(const Port& port, const Arrays& arrays, bool loose_rank);
/// Fails on an array that belongs to no input.
void require_all_used(const std::vector<Port>& inputs, const Arrays& arrays);

/// The exact type of a datum that suits `declared`.
Type type_of(const Datum& datum, const Type& declared);

Arrays to_arrays(const std::vector<Port>& outputs, const Data& data);

}  // namespace pippin
