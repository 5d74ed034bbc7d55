#include "base/lists.h"
#include "meanings/inference.h"

namespace pippin {

std::optional<bool> picture_has_channels_last(const Type& type) {
  constexpr int64_t kSmallestSide = 16;
  if (!type.is_ranked() || type.rank() < 3 || type.rank() > 4) return {};
  const Dims sizes = sublist(type.shape(), type.rank() - 3);
  const auto are_channels = [&](const Dim& size) {
    return size == 3 || (size == 1 && type.rank() == 4);
  };
  const auto is_side = [](const Dim& size) { return size.highest() >= kSmallestSide; };
  if (are_channels(sizes[0]) && is_side(sizes[1]) && is_side(sizes[2])) return false;
  if (is_side(sizes[0]) && is_side(sizes[1]) && are_channels(sizes[2])) return true;
  return {};
}

bool has_shape_of_sound(const Type& type, int64_t shortest) {
  if (!type.is_ranked() || !is_float(type.dtype()) || type.rank() == 0) return false;
  Dims sizes = sublist(type.shape(), type.rank() > 1 ? 1 : 0);
  std::erase(sizes, 1);
  return sizes.size() == 1 && sizes.front().highest() >= shortest;
}

}  // namespace pippin
