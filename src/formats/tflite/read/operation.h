// What an importer works with.
#pragma once

#include <functional>
#include <map>

#include "base/lists.h"
#include "formats/tflite/read/view.h"
#include "ir/builder.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::tflite {

/// What lies outside one subgraph.
class Environment {
 public:
  virtual ~Environment() = default;

  /// Adds the nodes of a subgraph. The arguments and results are as stored, not dequantised.
  virtual Values call(int64_t subgraph, const Values& arguments) = 0;
  /// The same, inside a branch or a loop.
  virtual Values call_in_region(int64_t subgraph, const Values& arguments) = 0;

  /// A constant that stands for the resource variable of this name.
  virtual Value variable_handle(const std::string& name) = 0;
  virtual Value read_variable(Value handle) = 0;
  virtual void assign_variable(Value handle, Value value) = 0;
};

/// One operator with the values of its inputs. Importers compute in real numbers: `input`
/// dequantises, and a float result is quantised if its tensor is.
class Operation {
 public:
  /// `values` has an entry for each tensor of the subgraph.
  Operation(Builder& builder, Environment& environment, const SubgraphView& subgraph,
            const OperatorView& view, Values& values)
      : builder_(builder),
        environment_(environment),
        subgraph_(subgraph),
        view_(view),
        values_(values) {}

  Builder& builder() const { return builder_; }
  Environment& environment() const { return environment_; }
  const Options& options() const { return view_.options; }
  Bytes custom_options() const { return view_.custom_options; }

  int64_t input_count() const { return std::ssize(view_.inputs); }
  int64_t output_count() const { return std::ssize(view_.outputs); }
  bool has_input(int64_t index) const { return index < input_count() && view_.inputs[index] >= 0; }
  const TensorView& input_tensor(int64_t index) const;
  const TensorView& output_tensor(int64_t index = 0) const;
  int64_t intermediate_count() const { return std::ssize(view_.intermediates); }
  const TensorView& intermediate(int64_t index) const {
    return subgraph_.tensors[view_.intermediates.at(index)];
  }
  DType output_dtype(int64_t index = 0) const { return output_tensor(index).dtype; }

  Value input(int64_t index) const;
  Values inputs() const;
  /// Null if the input is left out or has no elements.
  Value optional_input(int64_t index) const;
  /// The same, for an input that may be quantised to 32 or 64 bits.
  Value bias(int64_t index) const;
  /// The input without dequantisation.
  Value stored(int64_t index) const;
  Values stored_from(int64_t first) const;
  /// An input of sizes or positions, as int64.
  Value indices(int64_t index) const;
  /// The only element of a constant input.
  int64_t integer(int64_t index, std::string_view what) const;

  /// Gives the variable tensor at an input a new value.
  void update(int64_t index, Value value) const;
  /// Applies the fused activation of the options.
  Value activate(Value x) const;

 private:
  Builder& builder_;
  Environment& environment_;
  const SubgraphView& subgraph_;
  const OperatorView& view_;
  Values& values_;
};

/// The real numbers that a tensor's stored value stands for, and the reverse.
Value to_real(Value stored, const TensorView& tensor);
Value to_stored(Value real, const TensorView& tensor);

enum class FusedActivation : uint8_t {
  kNone,
  kRelu,
  kReluN1To1,
  kRelu6,
  kTanh,
  kSignBit,
  kSigmoid
};
Value activate(Value x, int64_t fused_activation);

inline Value channels_first(Value x) { return move_axis(x, -1, 1); }
inline Value channels_last(Value x) { return move_axis(x, 1, -1); }

struct Importer {
  enum class Style : uint8_t {
    kComputes,
    /// TFLite works on the stored numbers of the first quantised input, whatever scale the result
    /// claims.
    kKeepsScale,
    /// The same, and it only moves elements, so that they may be complex too.
    kMoves,
    kTakesComplex,
    kTakesLists,
  };

  // NOLINTBEGIN(google-explicit-constructor)
  Importer(Values (*function)(const Operation&), Style style = Style::kComputes)
      : run(function), style(style) {}
  Importer(Value (*function)(const Operation&), Style style = Style::kComputes)
      : run([function](const Operation& op) { return Values{function(op)}; }), style(style) {}
  // NOLINTEND(google-explicit-constructor)

  std::function<Values(const Operation&)> run;
  Style style;
};

using Importers = std::map<std::string_view, Importer>;

Importers control_importers();
Importers conv_importers();
Importers detection_importers();
Importers elementwise_importers();
Importers index_importers();
Importers linear_importers();
Importers recurrent_importers();
Importers shape_importers();
Importers stablehlo_importers();
/// By the name of the custom operator.
Importers mediapipe_importers();
Importers custom_detection_importers();
Importers flex_importers();
Importers landmark_importers();
Importers signal_importers();

}  // namespace pippin::tflite
