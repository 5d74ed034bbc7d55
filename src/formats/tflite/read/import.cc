#include "formats/tflite/read/import.h"

#include <set>
#include <utility>

#include "formats/tflite/read/operation.h"
#include "ir/names.h"
#include "ir/ports.h"
#include "ops/elementwise.h"
#include "ops/opaque.h"

namespace pippin::tflite {
namespace {

/// Subgraphs that call each other can expand without bound.
constexpr int64_t kMostOperators = 1 << 21;
constexpr size_t kDeepestCall = 64;

Importers merged(std::vector<Importers> families) {
  Importers all;
  for (Importers& family : families) all.merge(family);
  return all;
}

const Importers& importers(bool custom) {
  static const Importers builtins =
      merged({control_importers(), conv_importers(), detection_importers(), elementwise_importers(),
              index_importers(), linear_importers(), recurrent_importers(), shape_importers(),
              stablehlo_importers()});
  static const Importers customs =
      merged({mediapipe_importers(), custom_detection_importers(), flex_importers(),
              landmark_importers(), signal_importers()});
  return custom ? customs : builtins;
}

/// Empty if the operator has an importer.
std::string why_unknown(const OperatorView& op) {
  if (importers(op.is_custom).contains(op.name)) return {};
  if (!op.is_custom) return fmt::format("the operator {} is not supported", op.name);
  if (op.name.starts_with("Flex"))
    return fmt::format("the Flex operator {} needs TensorFlow itself", op.name);
  return fmt::format("the custom operator {} is not supported", op.name);
}

const Importer& importer_for(const OperatorView& op) {
  const Importers& table = importers(op.is_custom);
  const auto found = table.find(op.name);
  if (found == table.end()) refuse("{}", why_unknown(op));
  return found->second;
}

const TensorView& tensor_at(const SubgraphView& subgraph, int64_t index) {
  require(0 <= index && index < std::ssize(subgraph.tensors), "there is no tensor {}", index);
  return subgraph.tensors[index];
}

Type declared_type(const TensorView& tensor, const std::function<Dim(size_t axis)>& free_size) {
  Dims shape;
  for (const int64_t size : tensor.shape)
    shape.push_back(size == -1 ? free_size(shape.size()) : size);
  return {tensor.dtype, tensor.is_complex ? chain({2}, shape) : shape};
}

DType real_dtype(const TensorView& tensor) {
  return tensor.is_quantized() ? DType::kFloat32 : tensor.dtype;
}

std::vector<NamedTensor> named(const SubgraphView& subgraph, const Ints& indices,
                               std::string_view role) {
  std::vector<NamedTensor> ports;
  std::set<std::string> taken;
  for (const int64_t index : indices) {
    std::string name = tensor_at(subgraph, index).name;
    if (name.empty()) name = fmt::format("{}_{}", role, ports.size());
    while (!taken.insert(name).second) name += fmt::format("_{}", ports.size());
    ports.push_back({name, index});
  }
  return ports;
}

/// The variable tensors of recurrent layers, which TFLite keeps from one run to the next.
std::set<int64_t> streaming_variables(const SubgraphView& subgraph) {
  std::set<int64_t> variables;
  for (const OperatorView& op : subgraph.operators) {
    if (!op.name.ends_with("LSTM") && !op.name.ends_with("RNN") && op.name != "SVDF") continue;
    for (const int64_t input : op.inputs) {
      if (input != -1 && tensor_at(subgraph, input).is_variable) variables.insert(input);
    }
  }
  return variables;
}

bool is_written(const SubgraphView& subgraph, int64_t variable) {
  const auto gives_it = [&](const OperatorView& op) { return contains(op.outputs, variable); };
  return streaming_variables(subgraph).contains(variable) ||
         std::ranges::any_of(subgraph.operators, gives_it);
}

class ModelImporter final : Environment {
 public:
  ModelImporter(const std::vector<SubgraphView>& subgraphs, const ReadOptions& options,
                std::set<std::string> kept = {})
      : subgraphs_(subgraphs),
        model_(options),
        builder_(model_.builder()),
        kept_(std::move(kept)) {}

  /// The variables that were read before the run assigned them, and those that it assigned.
  std::set<std::string> read_first;
  std::set<std::string> assigned;

  Model run(const Entry& entry) {
    const SubgraphView& subgraph = enter(entry.subgraph);
    Values values(subgraph.tensors.size());
    for (const NamedTensor& input : entry.inputs) {
      const TensorView& tensor = port_tensor(subgraph, input);
      const auto symbol = [&](size_t axis) {
        return Dim::symbol(fmt::format("size{}_{}", input.index, axis));
      };
      state_names_.take(input.name);
      values[input.index] = model_.add_input({input.name, declared_type(tensor, symbol)});
    }
    const std::vector<NamedTensor> memories = add_memories(subgraph, values);
    add_operators(subgraph, values);
    require(!entry.outputs.empty(), "the model has no outputs");
    for (const NamedTensor& output : entry.outputs) {
      const Value value = value_of(subgraph, values, output.index);
      if (value.produced_by<Opaque>() == nullptr) port_tensor(subgraph, output);
      model_.add_output({output.name, {}}, value);
    }
    for (const auto& [name, index] : memories)
      add_state_output(model_, name, to_real(values[index], subgraph.tensors[index]));
    for (const auto& [name, handle] : states_)
      add_state_output(
          model_, name,
          handle.empty() ? full(builder_, {1}, 1, DType::kFloat32) : variables_.at(handle));
    model_.model().format = "TFLite";
    return model_.finish();
  }

 private:
  /// As real numbers, since state starts as zeros whatever the zero point.
  std::vector<NamedTensor> add_memories(const SubgraphView& subgraph, Values& values) {
    std::vector<NamedTensor> memories;
    for (const int64_t index : streaming_variables(subgraph)) {
      const TensorView& tensor = subgraph.tensors[index];
      if (values[index] || tensor.data || !tensor.obstacle.empty()) continue;
      memories.push_back({state_names_.fresh(tensor.name.empty() ? "state" : tensor.name), index});
      const Type type(real_dtype(tensor), to_dims(tensor.shape));
      values[index] = to_stored(add_state_input(model_, memories.back().name, type), tensor);
    }
    return memories;
  }

  Values call(int64_t index, const Values& arguments) override {
    const SubgraphView& subgraph = enter(index);
    const std::shared_ptr<const Source> caller = builder_.source();
    require(arguments.size() == subgraph.inputs.size(), "subgraph {} takes {} inputs, but gets {}",
            index, subgraph.inputs.size(), arguments.size());
    Values values(subgraph.tensors.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      tensor_at(subgraph, subgraph.inputs[i]);
      values[subgraph.inputs[i]] = arguments[i];
    }
    add_operators(subgraph, values);
    Values results;
    for (const int64_t output : subgraph.outputs) {
      results.push_back(value_of(subgraph, values, output));
    }
    builder_.set_source(caller);
    calls_.pop_back();
    return results;
  }

  Values call_in_region(int64_t index, const Values& arguments) override {
    const bool was_in_region = std::exchange(in_region_, true);
    Values results = call(index, arguments);
    in_region_ = was_in_region;
    return results;
  }

  Value variable_handle(const std::string& name) override {
    if (!contains(variable_names_, name)) variable_names_.push_back(name);
    const auto position = std::find(variable_names_.begin(), variable_names_.end(), name);
    return builder_.scalar(static_cast<double>(position - variable_names_.begin()), DType::kInt32);
  }

  Value read_variable(Value handle) override {
    const auto found = variables_.find(handle.ints("the handle of a variable"));
    refuse_unless(found != variables_.end(), "reads a variable that has no initial value");
    if (!assigned.contains(name_of(handle))) read_first.insert(name_of(handle));
    return found->second;
  }

  void assign_variable(Value handle, Value value) override {
    refuse_unless(!in_region_, "assigning a variable in a branch or a loop is not supported");
    if (!is_initialising_) assigned.insert(name_of(handle));
    const bool becomes_state = is_initialising_ && kept_.erase(name_of(handle)) > 0;
    variables_[handle.ints("the handle of a variable")] =
        becomes_state ? add_state(handle, value) : value;
  }

  const std::string& name_of(Value handle) const {
    const double position = handle.scalar().value_or(-1);
    refuse_unless(0 <= position && position < std::ssize(variable_names_),
                  "the variable is not known before the run");
    return variable_names_[static_cast<size_t>(position)];
  }

  /// State starts as zeros, so another initial value needs a further state that tells of a first
  /// run.
  Value add_state(Value handle, Value initial) {
    const std::string& key = name_of(handle);
    const std::string name = state_names_.fresh(key.substr(key.find('\0') + 1));
    const Value state = add_state_input(model_, name, initial.type());
    states_.emplace_back(name, handle.ints("the handle of a variable"));
    if (initial.constant() != nullptr && all_equal(initial.tensor("a value").to_doubles(), 0.0))
      return state;
    const std::string flag =
        states_.emplace_back(state_names_.fresh(name + "_is_set"), Ints()).first;
    const Value is_set = add_state_input(model_, flag, {DType::kFloat32, {1}});
    return select(greater(reshape(is_set, {}), 0), state, initial);
  }

  const SubgraphView& enter(int64_t index) {
    require(0 <= index && index < std::ssize(subgraphs_), "there is no subgraph {}", index);
    require(!contains(calls_, index), "subgraph {} calls itself", index);
    refuse_unless(calls_.size() < kDeepestCall, "subgraphs are nested too deeply");
    calls_.push_back(index);
    if (counted_.insert(index).second) {
      for (const OperatorView& op : subgraphs_[index].operators)
        ++model_.model().op_counts[op.name];
    }
    return subgraphs_[index];
  }

  static const TensorView& port_tensor(const SubgraphView& subgraph, const NamedTensor& port) {
    const TensorView& tensor = tensor_at(subgraph, port.index);
    refuse_unless(tensor.obstacle.empty(), "'{}': {}", port.name, tensor.obstacle);
    refuse_unless(!tensor.is_complex && !tensor.is_resource && !tensor.is_list,
                  "'{}': complex numbers, resources and lists cannot be inputs or outputs",
                  port.name);
    return tensor;
  }

  Value value_of(const SubgraphView& subgraph, Values& values, int64_t index) {
    const TensorView& tensor = tensor_at(subgraph, index);
    Value& value = values[index];
    if (value) return value;
    if (tensor.is_variable && is_written(subgraph, index)) {
      const std::string reason = fmt::format(
          "the variable '{}' lasts from one run to the next, which is supported only for a "
          "recurrent layer in the main graph, starting from zeros",
          tensor.name);
      value = builder_.add(Opaque{"tflite", "tensor", {}, {Type()}, reason});
    } else if (tensor.data) {
      value = builder_.constant(*tensor.data);
    } else if (!tensor.obstacle.empty()) {
      value = builder_.add(Opaque{"tflite", "tensor", {}, {Type()}, tensor.obstacle});
    } else {
      require(tensor.is_variable || contains(tensor.shape, 0),
              "tensor '{}' is read before it is written", tensor.name);
      value = to_stored(full(builder_, to_dims(tensor.shape), 0, real_dtype(tensor)), tensor);
    }
    return value;
  }

  void add_operators(const SubgraphView& subgraph, Values& values) {
    for (const OperatorView& op : subgraph.operators) {
      refuse_unless(++operator_count_ <= kMostOperators, "the model expands to too many operators");
      for (const int64_t index : chain(op.outputs, op.intermediates)) tensor_at(subgraph, index);
      Values inputs;
      for (const int64_t input : op.inputs) {
        if (input != -1) inputs.push_back(value_of(subgraph, values, input));
      }
      const std::string name = op.outputs.empty() ? "" : subgraph.tensors[op.outputs[0]].name;
      // The converter joins the names of all the ops that it fused, which can fill a screen.
      builder_.set_source(
          std::make_shared<Source>(Source{op.name, name.substr(0, name.find(';'))}));
      const bool was_initialising =
          std::exchange(is_initialising_, is_initialising_ || op.name == "CALL_ONCE");
      const Values results = import_operator(subgraph, op, inputs, values);
      is_initialising_ = was_initialising;
      for (size_t i = 0; i < op.outputs.size(); ++i) {
        values[op.outputs[i]] = results[i];
        const std::string& output = subgraph.tensors[op.outputs[i]].name;
        if (!output.empty()) model_.name(results[i], output, in_region_);
      }
    }
  }

  Values import_operator(const SubgraphView& subgraph, const OperatorView& op, const Values& inputs,
                         Values& values) {
    const auto convert = [&] { return stored_results(subgraph, op, values); };
    // An Opaque with no results would vanish, and with it the effect that the operator has.
    if (op.outputs.empty()) return in_context(op.name, convert);
    const size_t depth = calls_.size();
    const bool was_in_region = in_region_;
    return import_or_opaque(builder_, inputs, convert, [&] {
      calls_.resize(depth);
      in_region_ = was_in_region;
      Opaque stand_in{
          "tflite", op.name, std::string(as_text(op.custom_options)), {}, why_unknown(op)};
      for (const int64_t output : op.outputs) {
        const TensorView& tensor = subgraph.tensors[output];
        // An empty shape is a scalar's, or one that the converter did not know.
        const auto unknown = [](size_t) { return Dim::fresh(); };
        stand_in.results.push_back(tensor.shape.empty() ? Type::unranked(tensor.dtype)
                                                        : declared_type(tensor, unknown));
      }
      return stand_in;
    });
  }

  Values stored_results(const SubgraphView& subgraph, const OperatorView& op, Values& values) {
    using enum Importer::Style;
    const Importer& importer = importer_for(op);
    const TensorView* first_quantized = nullptr;
    bool is_complex = false;
    for (const int64_t index : chain(op.inputs, op.outputs)) {
      if (index == -1) continue;
      const TensorView& tensor = subgraph.tensors[index];
      refuse_unless(tensor.obstacle.empty(), "{}", tensor.obstacle);
      refuse_unless(!tensor.is_list || importer.style == kTakesLists,
                    "lists are not supported here");
      is_complex = is_complex || tensor.is_complex;
      if (first_quantized == nullptr && tensor.is_quantized()) first_quantized = &tensor;
    }
    refuse_unless(!is_complex || importer.style == kMoves || importer.style == kTakesComplex,
                  "complex numbers are not supported here");
    Values results = is_complex && importer.style == kMoves
                         ? moved_parts(importer, subgraph, op, values)
                         : importer.run(Operation(builder_, *this, subgraph, op, values));
    require(results.size() == op.outputs.size(), "gives {} results, but the file lists {}",
            results.size(), op.outputs.size());

    const bool keeps_scale = (importer.style == kKeepsScale || importer.style == kMoves) &&
                             first_quantized != nullptr && first_quantized->quantization &&
                             first_quantized->quantization->scale.size() == 1;
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorView& tensor = subgraph.tensors[op.outputs[i]];
      const bool same_scale = keeps_scale && tensor.dtype == first_quantized->dtype;
      results[i] = to_stored(results[i], same_scale ? *first_quantized : tensor);
      refuse_unless(results[i].dtype() == tensor.dtype || tensor.is_list,
                    "a result of {} from these inputs is not supported", tensor.dtype);
    }
    return results;
  }

  /// Imports the operator once for the real parts and once for the imaginary parts.
  Values moved_parts(const Importer& importer, const SubgraphView& subgraph, const OperatorView& op,
                     const Values& values) {
    std::vector<Values> parts;
    for (const int64_t part : {0, 1}) {
      Values halves = values;
      for (const int64_t input : op.inputs) {
        if (input >= 0 && subgraph.tensors[input].is_complex)
          halves[input] = take(values[input], 0, part);
      }
      parts.push_back(importer.run(Operation(builder_, *this, subgraph, op, halves)));
    }
    Values results;
    for (size_t i = 0; i < parts[0].size(); ++i)
      results.push_back(stack({parts[0][i], parts[1][i]}, 0));
    return results;
  }

  const std::vector<SubgraphView>& subgraphs_;
  ModelBuilder model_;
  Builder& builder_;
  Ints calls_;                 ///< The subgraphs being imported, outermost first.
  std::set<int64_t> counted_;  ///< Those whose operators are in the op counts.
  int64_t operator_count_ = 0;
  bool in_region_ = false;
  std::vector<std::string> variable_names_;
  std::map<Ints, Value> variables_;  ///< By the contents of their handles.
  bool is_initialising_ = false;
  std::set<std::string> kept_;  ///< The variables that are yet to become state.
  Names state_names_;
  /// Each with its variable's handle, or with none if it is a flag.
  std::vector<std::pair<std::string, Ints>> states_;
};

/// The variables through which a run of any of the entries can reach a later one.
std::set<std::string> kept_variables(const std::vector<SubgraphView>& subgraphs,
                                     const std::vector<Entry>& entries, const Folder* folder) {
  const auto assigns = [](const SubgraphView& subgraph) {
    return std::ranges::count(subgraph.operators, "ASSIGN_VARIABLE", &OperatorView::name) > 0;
  };
  if (std::ranges::none_of(subgraphs, assigns)) return {};
  const ReadOptions as_declared{folder};
  std::set<std::string> read_first;
  std::set<std::string> assigned;
  for (const Entry& entry : entries) {
    ModelImporter scout(subgraphs, as_declared);
    scout.run(entry);
    read_first.merge(scout.read_first);
    assigned.merge(scout.assigned);
  }
  std::erase_if(assigned, [&](const std::string& name) { return !read_first.contains(name); });
  return assigned;
}

}  // namespace

Entry main_entry(const SubgraphView& subgraph) {
  return {0, named(subgraph, subgraph.inputs, "input"),
          named(subgraph, subgraph.outputs, "output")};
}

Model import_model(const std::vector<SubgraphView>& subgraphs, const Entry& entry,
                   const std::vector<Entry>& signatures, const ReadOptions& options) {
  const std::set<std::string> kept =
      kept_variables(subgraphs, chain({entry}, signatures), options.folder);
  return ModelImporter(subgraphs, options, kept).run(entry);
}

}  // namespace pippin::tflite
