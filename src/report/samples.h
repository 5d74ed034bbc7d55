#pragma once

#include "verification/judge/verification.h"

namespace pippin {

/// The worst of the user's samples as HTML: each by its name, with its picture and both models'
/// labels, boxes or masks side by side. `signature` is the converted model's.
std::string worst_samples(const Verification& verification, const Signature& signature,
                          const std::vector<std::string>& names);

}  // namespace pippin
