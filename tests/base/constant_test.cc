#include "base/constant.h"

#include <gtest/gtest.h>

#include "base/lists.h"

namespace pippin {
namespace {

Tensor streamed(const Constant& constant) {
  std::string bytes;
  constant.stream([&](Bytes piece) { bytes += as_text(piece); });
  return Tensor::from_bytes(constant.dtype(), constant.shape(), as_bytes(bytes));
}

TEST(Constant, TransposesMisalignedViewsOfAnySize) {
  for (const auto& [rows, columns] :
       {std::pair<int64_t, int64_t>{3, 5}, {64, 8}, {131, 13}, {9, 200}}) {
    const Tensor matrix =
        Tensor::of({rows, columns}, iota(0, rows * columns)).cast(DType::kFloat32);
    const FileRef file = MappedFile::from_memory("?" + std::string(as_text(matrix.bytes())));
    const Constant view =
        Constant::mapped(DType::kFloat32, matrix.shape(), file, file->bytes().subspan(1));
    Ints expected;
    for (int64_t i = 0; i < rows * columns; ++i) expected.push_back(i % rows * columns + i / rows);
    for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kInt64}) {
      EXPECT_EQ(view.transposed().cast(dtype).load().to_ints(), expected);
      EXPECT_EQ(streamed(view.cast(dtype).transposed()).to_ints(), expected);
    }
    EXPECT_TRUE(view.transposed().transposed() == view);
    EXPECT_TRUE(view.transposed().reshaped({1, rows * columns}).transposed().load().to_ints() ==
                expected);
  }
}

TEST(Constant, FingerprintsGoByTheElementsAndNotByHowTheyAreStored) {
  constexpr int64_t kRows = 700;
  constexpr int64_t kColumns = 300;
  for (const DType dtype : {DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    const Tensor numbers = Tensor::of({kRows, kColumns}, iota(0, kRows * kColumns));
    const Constant matrix = Constant(numbers).cast(dtype);
    const Constant turned = matrix.transposed();
    Tensor stored = streamed(turned);
    EXPECT_EQ(Constant(stored).fingerprint(), turned.fingerprint());
    EXPECT_NE(matrix.reshaped(turned.shape()).fingerprint(), turned.fingerprint());
    stored.mutable_bytes().back() ^= std::byte{0x80};
    EXPECT_NE(Constant(stored).fingerprint(), turned.fingerprint());
  }
}

TEST(Constant, RecipesRunOnlyWhenNeeded) {
  int runs = 0;
  const auto make = [&runs] {
    ++runs;
    return Tensor::zeros(DType::kFloat32, {10, 10});
  };
  const Constant lazy =
      Constant::deferred(DType::kFloat32, {10, 10}, make).cast(DType::kFloat16).transposed();
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(streamed(lazy).size(), 100);
  EXPECT_EQ(runs, 1);
}

TEST(Constant, HalvesRoundToEvenAndNarrowingChecksTheRange) {
  std::vector<float> values(100, 2049);
  values[1] = 2051;
  const Ints rounded = Constant(Tensor::vector(values)).narrowed(DType::kFloat16).load().to_ints();
  EXPECT_EQ(sublist(rounded, 0, 2), (Ints{2048, 2052}));
  values[99] = 65520;
  EXPECT_THROW(Constant(Tensor::vector(values)).narrowed(DType::kFloat16).load(), Error);
}

}  // namespace
}  // namespace pippin
