#pragma once

#include "ir/builder.h"

namespace pippin {

/// Folds with the portable kernels, so that a conversion does not depend on the machine.
const Folder* folder();

bool has_kernel(const Op& op);

/// Checks the inputs against the op's type rule, and runs its kernel.
Tensors evaluate(const Op& op, const Tensors& inputs, bool portable = false);

}  // namespace pippin
