#pragma once

#include <memory>

#include "base/tensor.h"

namespace pippin {

/// Keeps the memory of dead tensors for the next ones, so that a run finds its buffers mapped and
/// often still in cache. It holds at most twice what was ever in use at once. Threads may share it.
class BufferPool {
 public:
  /// While one lives, the tensors that its thread makes come from the pool. They may outlive both.
  class Use {
   public:
    explicit Use(const BufferPool& pool);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    const BufferPool* outer_;
  };

  BufferPool();

  /// From the pool that the thread uses, or else from the system.
  static std::shared_ptr<std::byte> allocate(int64_t bytes);

  /// A tensor of `shape` that begins with the elements of `spent`, and may be written to. Absent
  /// unless `spent` is the last holder of a buffer of this pool, which is large enough.
  Tensor reuse(const Tensor& spent, const Shape& shape) const;

 private:
  struct Stock;
  std::shared_ptr<Stock> stock_;
};

}  // namespace pippin
