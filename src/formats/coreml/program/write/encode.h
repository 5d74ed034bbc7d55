// MIL's messages for types and constant values.
#pragma once

#include "formats/coreml/container/weights.h"
#include "ir/type.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// A ValueType. A size that is not fixed is unknown. `bits`, if set, narrows an unsigned type.
wire::Writer encode_type(const Type& type, int bits = 0);
wire::Writer encode_named_type(const std::string& name, const Type& type);
wire::Writer encode_named_state(const std::string& name, const Type& type);
wire::Writer encode_text(std::string_view text);
/// A list of strings or int64, for `classify`.
wire::Writer encode_classes(const Tensor& labels);
/// The ValueType of a map from such labels to their scores.
wire::Writer encode_scores_type(DType label);
/// A Value. All but the smallest go to the weight file, if `spec` lets their type.
wire::Writer encode_value(const Constant& value, int spec, WeightWriter& weights, int bits = 0);

}  // namespace pippin::coreml
