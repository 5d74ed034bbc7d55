#pragma once

#include "base/constant.h"

namespace pippin {

/// `count` centres in rising order, each the mean of the values that are nearest to it. The same
/// values give the same centres. Refuses values that are not finite.
std::vector<float> k_means(const Constant& values, int64_t count);

}  // namespace pippin
