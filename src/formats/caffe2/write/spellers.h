// The table's parts, one a family of ops, and what they share.
#pragma once

#include "base/lists.h"
#include "ir/spelling.h"

namespace pippin::caffe2 {

using Spellers = std::vector<Speller>;

Spellers elementwise_spellers();
Spellers layer_spellers();
Spellers shape_spellers();

/// Caffe2's code for an element type, or 0 if it has none.
int64_t code_of(DType dtype);

/// `term`, which is of type `from`, cast if it has to be.
Term converted(Spelling& s, Term term, DType from, DType to);
inline Term as_int64(Spelling& s, Value x) { return converted(s, x, x.dtype(), DType::kInt64); }
Term reshaped(Spelling& s, const Term& term, const Ints& shape);

}  // namespace pippin::caffe2
