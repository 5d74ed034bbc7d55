#pragma once

#include <span>
#include <unordered_set>

#include "formats/coreml/container/weights.h"
#include "ir/model.h"
#include "ir/names.h"
#include "ir/value_map.h"
#include "wire/writer.h"

namespace pippin::coreml {

/// What an op is given for one parameter. A null Value leaves the parameter out.
struct Argument {
  Argument(std::string_view name, Value value);
  Argument(std::string_view name, Values values);
  Argument(std::string_view name, const Constant& value);
  Argument(std::string_view name, const Tensor& value);
  Argument(std::string_view name, bool flag);
  Argument(std::string_view name, const std::vector<bool>& flags);
  Argument(std::string_view name, int64_t number);
  Argument(std::string_view name, const Ints& numbers);
  Argument(std::string_view name, const char* text);

  std::string_view name;
  Values values;
  std::optional<Constant> constant;
  int bits = 0;  ///< If set, an inline constant of bytes is stored in this many bits an element.
};

using Arguments = std::vector<Argument>;

/// A scalar in the float type of `like`.
inline Tensor real(double number, Value like) { return Tensor::scalar(number, like.dtype()); }

/// Turns a legal graph into a MIL function. A constant is written where it is first used.
class Emitter {
 public:
  Emitter(int spec, WeightWriter& weights) : spec_(spec), weights_(weights) {}

  wire::Writer function(const Model& model, std::string_view opset);

  int spec() const { return spec_; }
  const Constant& zeros(DType dtype, int64_t length) { return weights_.zeros(dtype, length); }
  /// An op with the node's results, and with its regions as blocks.
  void emit(std::string_view type, const Arguments& arguments, const Node& node);
  void emit(std::string_view type, const Arguments& arguments, Value result);
  /// The constexpr ops take their constants in place: as attributes if they date from iOS 16.
  void emit_with_attributes(std::string_view type, const Arguments& constants, Value result);
  void emit_with_inline_inputs(std::string_view type, const Arguments& constants, Value result);

 private:
  struct State {
    std::string name;
    Value current;
    /// What is written to it: its next value, and each update in place that leads there.
    Values versions;
  };

  struct Block {
    wire::Writer operations;
    HashMap<Constant, std::string> constants;
  };

  /// A region's signature is empty.
  wire::Writer block(const Graph& graph, const Signature& signature);
  void classify(const Graph& graph, const Signature& signature);
  wire::Writer start_operation(std::string_view type, const Arguments& arguments);
  void finish_operation(wire::Writer& operation, const std::string& name);
  void finish_operation(wire::Writer& operation, std::string_view type, const Values& results);
  void read_state(Value value, const std::string& state);
  /// If `value` is the next value of a state, writes it there. Later ops read it back from that.
  void update_states(Value value);
  /// The name of the constant's sum with zeros in the shape of `like`. Core ML is reported to crash
  /// while loading a model that writes a constant itself to a state.
  std::string computed_copy(Value constant, Value like);
  void copy(Value value, const std::string& name);
  std::string name_of(Value value);
  std::string name_of(const Constant& value, std::string_view hint);
  const std::string& define(Value value, std::string_view fallback);

  int spec_;
  WeightWriter& weights_;
  Names names_;
  ValueMap<std::string> value_names_;
  std::unordered_set<Value> read_parameters_;
  std::vector<State> states_;
  std::vector<Block> blocks_;
};

}  // namespace pippin::coreml
