// The ops that are not primitive. Each carries a body that gives its result from simpler ops.
// Apple's loader goes by the op's name, but these bodies are the ones that its tools write, down to
// the order of their constants and the sizes that they leave unknown.
#pragma once

#include "formats/coreai/write/code.h"

namespace pippin::coreai {

/// The primitive `name`, such as "add" or "greater", with broadcasting.
Val arithmetic(Code& c, std::string_view name, Val x, Val y);
Val where(Code& c, Val condition, Val x, Val y);
Val batch_matmul(Code& c, Val a, Val b);

Val relu(Code& c, Val x);
Val sigmoid(Code& c, Val x);
Val softmax(Code& c, Val x, int64_t axis);

enum class Reduction : uint8_t { kSum, kProduct, kMin, kMax, kAll, kAny };

/// These keep the reduced axes.
Val reduce(Code& c, Reduction kind, Val x, const Ints& axes);
Val mean(Code& c, Val x, const Ints& axes);
/// As u32.
Val argmax(Code& c, Val x, int64_t axis);

Val tile(Code& c, Val x, Val repeats, const TensorType& result);

/// The scale and the zero point are scalars, or vectors that run along `axis`.
Val quantize(Code& c, Val x, Val scale, Val zero, int64_t axis);
Val dequantize(Code& c, Val data, Val scale, Val zero, int64_t axis);

}  // namespace pippin::coreai
