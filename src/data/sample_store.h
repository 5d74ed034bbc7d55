// Keeps many samples without keeping them in memory.
#pragma once

#include <memory>

#include "base/output.h"
#include "data/arrays.h"

namespace pippin {

/// Holds the first samples as they are. The large arrays of later ones go to a temporary file, and
/// come back as views of it, which take memory only from when they are read until `release`.
class SampleStore {
 public:
  void add(Arrays sample);
  /// All that were added, in their order. The store is spent.
  std::vector<Arrays> finish();

 private:
  struct Stored {
    size_t sample;
    size_t array;
    DType dtype;
    Shape shape;
    int64_t offset;
    size_t length;
  };

  /// Gives the offset of the bytes in the file.
  int64_t append(Bytes bytes);

  std::vector<Arrays> samples_;
  size_t held_bytes_ = 0;
  std::vector<Stored> stored_;
  std::unique_ptr<StagedOutput> staged_;
  std::unique_ptr<OutputFile> file_;
  int64_t end_ = 0;
};

/// Gives back the memory of a tensor that is such a view. It stays readable.
void release(const Tensor& sample);

}  // namespace pippin
