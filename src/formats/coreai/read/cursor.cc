#include "formats/coreai/read/cursor.h"

#include <bit>

namespace pippin::coreai {

Bytes Cursor::take(uint64_t count) {
  require(count <= rest_.size(), "the program is cut short or damaged");
  const Bytes taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

uint64_t Cursor::varint() {
  const uint8_t first = byte();
  const int more = std::countr_zero(first);
  uint64_t number = 0;
  const Bytes bytes = take(more);
  for (int i = 0; i < more; ++i) number |= std::to_integer<uint64_t>(bytes[i]) << (8 * i);
  return first == 0 ? number : (number << 8 | first) >> (more + 1);
}

int64_t Cursor::signed_varint() {
  const uint64_t zigzag = varint();
  return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
}

Cursor::Flagged Cursor::flagged() {
  const uint64_t both = varint();
  return {both >> 1, (both & 1) != 0};
}

uint64_t Cursor::count() {
  const uint64_t number = varint();
  require(number <= rest_.size(), "the program is cut short or damaged");
  return number;
}

}  // namespace pippin::coreai
