// The weight file of a package: a header, then for each blob a record and its data.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/constant.h"
#include "base/hash_map.h"
#include "base/output.h"
#include "base/progress.h"

namespace pippin::coreml {

/// How a program refers to the file that `write_package` writes.
inline constexpr std::string_view kWeightFileName = "@model_path/weights/weight.bin";

/// Lays out the file. No element is read before `save`.
class WeightWriter {
 public:
  /// The offset of the blob's record. Each element takes `bits`. Equal constants are stored once.
  int64_t add(const Constant& value, int bits);
  /// A vector of zeros, which is stored once however many layers lack a bias.
  const Constant& zeros(DType dtype, int64_t length);
  bool empty() const { return blobs_.empty(); }
  int64_t size() const { return end_; }
  void save(const std::string& path, const Progress& progress) const;

 private:
  struct Blob {
    Constant value;
    int bits;
    int64_t offset;
  };

  void write_batch(const OutputFile& file, size_t first, size_t last) const;

  std::vector<Blob> blobs_;
  HashMap<Constant, size_t> blob_numbers_;
  std::map<std::pair<DType, int64_t>, Constant> zeros_;
  int64_t end_ = 0;
};

/// The blob whose record is at `offset`, as a view of the file. Its elements take `bits` each
/// there. Fails if the record says otherwise.
Constant read_blob(const FileRef& file, uint64_t offset, DType dtype, int bits, const Shape& shape);

/// The elements in `bytes`, which lie in `file`. Those narrower than a byte fill each from its low
/// bit.
Constant packed_constant(const FileRef& file, Bytes bytes, DType dtype, int bits,
                         const Shape& shape);

}  // namespace pippin::coreml
