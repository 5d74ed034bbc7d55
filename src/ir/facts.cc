#include "ir/facts.h"

#include <algorithm>

#include "ir/graph.h"

namespace pippin {

double multiply_adds(const Node& node) {
  constexpr int64_t kUsualSize = 128;
  double total = 0;
  for (const Dims& sizes : node.facts().work) {
    double count = 1;
    for (const Dim& size : sizes) {
      count *= static_cast<double>(std::min(std::max(kUsualSize, size.lowest()), size.highest()));
    }
    total += count;
  }
  return total;
}

}  // namespace pippin
