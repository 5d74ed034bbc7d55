// The table's parts, one a family of ops, and what they share.
#pragma once

#include "base/lists.h"
#include "ir/spelling.h"

namespace pippin::onnx {

using Spellers = std::vector<Speller>;

Spellers conv_spellers();
Spellers elementwise_spellers();
Spellers index_spellers();
Spellers layer_spellers();
Spellers shape_spellers();
Spellers transformer_spellers();

/// ONNX's code for an element type.
int64_t code_of(DType dtype);

/// `term`, which is of type `from`, cast if it has to be.
Term converted(Spelling& s, const Term& term, DType from, DType to);
inline Term as_int64(Spelling& s, Value x) { return converted(s, x, x.dtype(), DType::kInt64); }

/// A call whose list `name` is an attribute before opset `since`, and from then on its second
/// input.
Terms call_with_list(Spelling& s, size_t result_count, const std::string& op, const Term& x,
                     const std::string& name, const Ints& list, int64_t since,
                     Attributes attributes = {});

Objection needs_opset(int64_t opset, std::string_view what, Rule remedy = {});

}  // namespace pippin::onnx
