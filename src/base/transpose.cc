#include "base/transpose.h"

#include <array>
#include <cstring>

namespace pippin {
namespace {

constexpr int64_t kTile = 8;

template <class Word>
void transpose_plainly(const Word* source, int64_t rows, int64_t columns, int64_t pitch,
                       Word* target, int64_t stride) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row)
      target[column * stride + row] = source[row * pitch + column];
  }
}

template <class Word>
void transpose_tile(const Word* source, int64_t pitch, Word* target, int64_t stride) {
  transpose_plainly(source, kTile, kTile, pitch, target, stride);
}

/// Interleaving the first four rows with the last four, three times over, transposes them.
template <>
void transpose_tile(const uint16_t* source, int64_t pitch, uint16_t* target, int64_t stride) {
  using Row = uint16_t __attribute__((vector_size(16)));
  std::array<Row, kTile> rows{};
  for (int64_t i = 0; i < kTile; ++i) std::memcpy(&rows[i], source + i * pitch, sizeof(Row));
  for (int round = 0; round < 3; ++round) {
    const std::array<Row, kTile> old = rows;
    for (size_t i = 0; i < kTile / 2; ++i) {
      rows[2 * i] = __builtin_shufflevector(old[i], old[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      rows[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  for (int64_t i = 0; i < kTile; ++i) std::memcpy(target + i * stride, &rows[i], sizeof(Row));
}

/// As four squares of four rows, each interleaved twice over.
template <>
void transpose_tile(const uint32_t* source, int64_t pitch, uint32_t* target, int64_t stride) {
  using Row = uint32_t __attribute__((vector_size(16)));
  constexpr int64_t kSide = 4;
  for (int64_t square = 0; square < 4; ++square) {
    const int64_t top = square % 2 * kSide;
    const int64_t left = square / 2 * kSide;
    std::array<Row, kSide> rows{};
    for (int64_t i = 0; i < kSide; ++i)
      std::memcpy(&rows[i], source + (top + i) * pitch + left, sizeof(Row));
    for (int round = 0; round < 2; ++round) {
      const std::array<Row, kSide> old = rows;
      for (size_t i = 0; i < kSide / 2; ++i) {
        rows[2 * i] = __builtin_shufflevector(old[i], old[i + 2], 0, 4, 1, 5);
        rows[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 2], 2, 6, 3, 7);
      }
    }
    for (int64_t i = 0; i < kSide; ++i)
      std::memcpy(target + (left + i) * stride + top, &rows[i], sizeof(Row));
  }
}

template <class Word>
void transpose_words(const std::byte* source, int64_t rows, int64_t columns, std::byte* target,
                     int64_t stride) {
  const auto* in = reinterpret_cast<const Word*>(source);
  auto* out = reinterpret_cast<Word*>(target);
  const int64_t whole_rows = rows / kTile * kTile;
  const int64_t whole_columns = columns / kTile * kTile;
  for (int64_t column = 0; column < whole_columns; column += kTile) {
    for (int64_t row = 0; row < whole_rows; row += kTile) {
      transpose_tile(in + row * columns + column, columns, out + column * stride + row, stride);
    }
  }
  transpose_plainly(in + whole_rows * columns, rows - whole_rows, whole_columns, columns,
                    out + whole_rows, stride);
  transpose_plainly(in + whole_columns, rows, columns - whole_columns, columns,
                    out + whole_columns * stride, stride);
}

}  // namespace

void transpose_elements(const std::byte* source, int64_t rows, int64_t columns, int64_t width,
                        std::byte* target, int64_t stride) {
  if (width == 1) return transpose_words<uint8_t>(source, rows, columns, target, stride);
  if (width == 2) return transpose_words<uint16_t>(source, rows, columns, target, stride);
  if (width == 4) return transpose_words<uint32_t>(source, rows, columns, target, stride);
  transpose_words<uint64_t>(source, rows, columns, target, stride);
}

}  // namespace pippin
