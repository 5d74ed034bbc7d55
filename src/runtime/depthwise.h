#pragma once

#include "ops/conv.h"

namespace pippin {

/// An fp32 convolution over two axes whose filters each see one channel, on vector instructions.
/// `bias` may be absent.
Tensor depthwise_2d(const Conv& op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Shape& shape);

}  // namespace pippin
