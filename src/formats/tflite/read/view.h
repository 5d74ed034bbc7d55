// A TFLite model as the importers see it. The file reader and the delegate both produce this view.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/constant.h"
#include "formats/tflite/read/options.h"

namespace pippin::tflite {

/// real = (stored - zero) * scale. Both have the rank of the tensor, as the IR's ops want them.
struct Quantization {
  Constant scale;                ///< fp32
  std::optional<Constant> zero;  ///< In the tensor's own type. Left out where it is 0 throughout.
};

struct TensorView {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;  ///< -1 for a free size.
  /// The value that stands for a complex tensor has its two parts stacked on a new first axis.
  bool is_complex = false;
  bool is_variable = false;
  bool is_resource = false;
  /// One of TensorFlow's lists. The value that stands for it has the items along its first axis.
  bool is_list = false;
  std::optional<Quantization> quantization = {};
  std::optional<Constant> data = {};
  std::string obstacle = {};  ///< Why no operator that touches it can be imported.

  /// The scale of a 32-bit or 64-bit tensor counts only where it serves as a bias.
  bool is_quantized() const { return quantization && bit_width(dtype) <= 16; }
};

struct OperatorView {
  std::string name;  ///< Of a builtin as in the schema, or of a custom operator.
  bool is_custom = false;
  Ints inputs;  ///< Positions in the subgraph's tensors, or -1 for one that is left out.
  Ints outputs;
  Ints intermediates = {};  ///< Tensors that only give the scales of inner values.
  Options options = {};
  Bytes custom_options = {};
};

struct SubgraphView {
  std::vector<TensorView> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<OperatorView> operators;
};

inline constexpr int kCustomCode = 32;

/// The schema's name for a builtin code.
std::string builtin_name(int code);

/// Gives `tensor`, whose type and shape are set, one scale or one for each position along `axis`.
void set_quantization(TensorView& tensor, const std::vector<float>& scales, Ints zeros,
                      int64_t axis);

/// How the elements of a sparse tensor are stored: as a tree with one level for each axis and one
/// for each axis of a block.
struct Sparsity {
  struct Level {
    bool is_dense;
    int64_t size;   ///< Of a dense level.
    Ints segments;  ///< Of another: where each parent's children start in `indices`.
    Ints indices;
  };
  Ints order;         ///< The axis of each level. Axes of a block follow those of the tensor.
  Ints blocked_axes;  ///< The tensor's axis for each axis of a block.
  std::vector<Level> levels;
};

/// The elements of `tensor`, from bytes that `file` keeps alive.
Constant dense_data(const TensorView& tensor, FileRef file, Bytes bytes);
Constant sparse_data(const TensorView& tensor, FileRef file, Bytes bytes, Sparsity sparsity);

}  // namespace pippin::tflite
