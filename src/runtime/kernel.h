// What kernels are made of. Each family's file adds its kernels to the table.
#pragma once

#include <functional>
#include <unordered_map>

#include "base/buffer_pool.h"
#include "base/lists.h"
#include "base/parallel.h"
#include "ir/op.h"

namespace pippin {

/// One run of a node. The inputs have passed the op's type rule.
struct Call {
  const Tensors& inputs;
  /// Of the results. Every size is fixed, unless it depends on the inputs' elements.
  const Types& types;
  /// The result must not depend on the processor's vector instructions.
  bool portable;
  /// Set if the caller has no further use for `inputs`.
  const BufferPool* pool = nullptr;

  /// Absent if the input is left out.
  const Tensor& operator[](size_t index) const;
  /// A tensor of `shape` that may be written to, and begins with the first input's elements. It is
  /// that input itself where nothing else needs it.
  Tensor first_input_as(const Shape& shape) const;
  Shape shape(size_t result = 0) const { return to_ints(types[result].shape()); }
  DType dtype(size_t result = 0) const { return types[result].dtype(); }
};

class KernelTable {
 public:
  using Kernel = std::function<Tensors(const Op&, const Call&)>;

  /// A result may be left in the type in which it was computed: the caller rounds it.
  template <class T>
  void add(Tensor (*kernel)(const T&, const Call&)) {
    kernels_[&kOpInfo<T>] = [kernel](const Op& op, const Call& call) {
      Tensors results;
      results.push_back(kernel(*op.as<T>(), call));  // A list in braces would copy it.
      return results;
    };
  }
  template <class T>
  void add(Tensors (*kernel)(const T&, const Call&)) {
    kernels_[&kOpInfo<T>] = [kernel](const Op& op, const Call& call) {
      return kernel(*op.as<T>(), call);
    };
  }

  /// Null if the op has none.
  const Kernel* find(const Op& op) const;

 private:
  std::unordered_map<const OpInfo*, Kernel> kernels_;
};

void add_classical_kernels(KernelTable& table);
void add_conv_kernels(KernelTable& table);
void add_detection_kernels(KernelTable& table);
void add_elementwise_kernels(KernelTable& table);
void add_index_kernels(KernelTable& table);
void add_linear_kernels(KernelTable& table);
void add_norm_kernels(KernelTable& table);
void add_random_kernels(KernelTable& table);
void add_recurrent_kernels(KernelTable& table);
void add_reduce_kernels(KernelTable& table);
void add_shape_kernels(KernelTable& table);
void add_text_kernels(KernelTable& table);
void add_tree_kernels(KernelTable& table);

/// The op's kernel, on inputs that are known to give results of the call's types.
Tensors run_kernel(const Op& op, const Call& call);
/// The types of the op's results on these inputs. Fails if they break its type rule.
Types result_types(const Op& op, const Tensors& inputs);

/// Calls `work` with a zero of the type in which elements of `dtype` are computed.
template <class Work>
auto with_real_type(DType dtype, const Work& work) {
  return dtype == DType::kFloat64 ? work(0.0) : work(0.0F);
}

template <class Work>
auto with_compute_type(DType dtype, const Work& work) {
  if (is_float(dtype)) return with_real_type(dtype, work);
  return dtype == DType::kUInt64 ? work(uint64_t{0}) : work(int64_t{0});
}

/// For sums of products, which wrap alike whether signed or not.
template <class Work>
auto with_ring_type(DType dtype, const Work& work) {
  return is_float(dtype) ? with_real_type(dtype, work) : work(uint64_t{0});
}

/// Calls `work` with a zero of the unsigned type as wide as an element.
template <class Work>
auto with_word_type(DType dtype, const Work& work) {
  if (byte_size(dtype) == 1) return work(uint8_t{0});
  if (byte_size(dtype) == 2) return work(uint16_t{0});
  return byte_size(dtype) == 4 ? work(uint32_t{0}) : work(uint64_t{0});
}

template <class T>
Tensor as(const Tensor& tensor) {
  return tensor.cast(dtype_of<T>());
}

template <class T>
Tensor bias_or_zeros(const Tensor& bias, int64_t length) {
  return bias ? as<T>(bias) : Tensor::zeros(dtype_of<T>(), {length});
}

/// A shape as [outer, length, inner] around a run of axes.
struct Around {
  Around(const Shape& shape, int64_t first, int64_t last) {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
      (axis < first ? outer : axis < last ? length : inner) *= shape[axis];
  }
  Around(const Shape& shape, int64_t axis) : Around(shape, axis, axis + 1) {}

  /// The lines along the axis, and where each starts. Its elements are `inner` apart.
  int64_t lines() const { return outer * inner; }
  int64_t start(int64_t line) const {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
  }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace pippin
