#include "compression/rounding/rotation.h"

#include <cmath>

#include "base/parallel.h"

namespace pippin {
namespace {

/// The fast Walsh-Hadamard transform.
void rotate_block(std::span<float> block, int64_t width) {
  for (int64_t half = width; half < std::ssize(block); half *= 2) {
    for (int64_t start = 0; start < std::ssize(block); start += 2 * half) {
      for (int64_t i = start; i < start + half; ++i) {
        const float sum = block[i] + block[i + half];
        block[i + half] = block[i] - block[i + half];
        block[i] = sum;
      }
    }
  }
  const float norm = 1 / std::sqrt(static_cast<float>(kRotationBlock));
  for (float& number : block) number *= norm;
}

}  // namespace

void rotate_blocks(std::span<float> numbers, int64_t width) {
  const int64_t size = kRotationBlock * width;
  parallel_for(std::ssize(numbers) / size, 8 * size, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) rotate_block(numbers.subspan(i * size, size), width);
  });
}

const Constant& rotation_matrix() {
  static const Constant matrix = [] {
    std::vector<float> rows(kRotationBlock * kRotationBlock);
    for (int64_t i = 0; i < kRotationBlock; ++i) rows[i * kRotationBlock + i] = 1;
    rotate_blocks(rows);
    return Tensor::of({kRotationBlock, kRotationBlock}, rows);
  }();
  return matrix;
}

}  // namespace pippin
