// The part of TFLite's C interface that a delegate needs. LiteRT's packages ship no headers, so
// the layouts are declared here. Members that Pippin does not use are only placeholders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace pippin::delegate::c {

// NOLINTBEGIN(performance-enum-size)
enum class Status : int { kOk = 0, kError = 1 };
enum class Allocation : int { kConstant = 1, kDynamic = 4 };
enum class QuantizationKind : int { kNone = 0, kAffine = 1 };
// NOLINTEND(performance-enum-size)

/// A count, which its elements follow in memory.
template <class T>
struct Array {
  int size;
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(this + 1), static_cast<size_t>(size)};
  }
};

struct AffineQuantization {
  Array<float>* scale;
  Array<int>* zero_point;
  int32_t quantized_dimension;
};

struct SparseLevel {
  int format;
  int dense_size;
  Array<int>* segments;
  Array<int>* indices;
};

struct Sparsity {
  Array<int>* traversal_order;
  Array<int>* block_map;
  SparseLevel* levels;
  int level_count;
};

struct Tensor {
  int type;
  void* data;
  Array<int>* dims;
  float scale;
  int32_t zero_point;
  Allocation allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  struct {
    QuantizationKind kind;
    void* parameters;
  } quantization;
  Sparsity* sparsity;
  const Array<int>* dims_signature;
};

struct Node {
  Array<int>* inputs;
  Array<int>* outputs;
  Array<int>* intermediates;
  Array<int>* temporaries;
  void* user_data;
  void* builtin_data;
  const void* custom_initial_data;
  int custom_initial_data_size;
};

struct Context;

struct Registration {
  void* (*init)(Context* context, const char* buffer, size_t length);
  void (*free)(Context* context, void* buffer);
  Status (*prepare)(Context* context, Node* node);
  Status (*invoke)(Context* context, Node* node);
  void* profiling_string;
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* registration_external;
  void* async_kernel;
  uint64_t inplace_operator;
};

struct Delegate {
  void* data;
  Status (*prepare)(Context* context, Delegate* delegate);
  void* copy_from_buffer_handle;
  void* copy_to_buffer_handle;
  void* free_buffer_handle;
  int64_t flags;
  void* opaque_delegate_builder;
};

/// With this flag, a resized input prepares the delegate's kernels again.
inline constexpr int64_t kAllowDynamicTensors = 1;
inline constexpr int32_t kDelegateCode = 51;

struct DelegateParams {
  Delegate* delegate;
  Array<int>* nodes;
  Array<int>* input_tensors;
  Array<int>* output_tensors;
};

/// Only the start of it: the interpreter owns every Context.
struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context* context, Array<int>** plan);
  Tensor* tensors;
  void* impl;
  /// Takes over `shape`, which comes from malloc.
  Status (*resize_tensor)(Context* context, Tensor* tensor, Array<int>* shape);
  void (*report_error)(Context* context, const char* format, ...);
  void* add_tensors;
  Status (*get_node_and_registration)(Context* context, int index, Node** node,
                                      Registration** registration);
  Status (*replace_node_subsets)(Context* context, Registration registration,
                                 const Array<int>* nodes, Delegate* delegate);
  int recommended_thread_count;
  void* get_external_context;
  void* set_external_context;
  bool allow_fp32_relax_to_fp16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer_in_arena;
  void* get_scratch_buffer;
  void* resize_tensor_explicit;
  Status (*preview_partitioning)(Context* context, const Array<int>* nodes,
                                 DelegateParams** partitions, int* count);
};

static_assert(sizeof(void*) == 8, "the layouts are checked for 64-bit systems only");
static_assert(sizeof(Tensor) == 112 && offsetof(Tensor, quantization) == 80);
static_assert(sizeof(Registration) == 88 && offsetof(Registration, builtin_code) == 40);
static_assert(sizeof(Delegate) == 56 && offsetof(Delegate, flags) == 40);
static_assert(offsetof(Node, builtin_data) == 40);
static_assert(offsetof(Context, preview_partitioning) == 152);

}  // namespace pippin::delegate::c
