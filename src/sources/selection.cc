#include "sources/selection.h"

#include <set>
#include <utility>

#include "base/lists.h"
#include "base/option.h"
#include "base/words.h"
#include "sources/free_graph.h"

namespace pippin {
namespace {

constexpr size_t kMostListedShapes = 1 << 12;

Dim as_dim(const SizeRange& size, const std::string& name) {
  return Dim::symbol(name, size.lowest, size.highest);
}

SizeRange hull_of(const std::vector<SizeRange>& sizes) {
  return {std::ranges::min(sizes, {}, &SizeRange::lowest).lowest,
          std::ranges::max(sizes, {}, &SizeRange::highest).highest};
}

std::string axis_symbol(const Port& port, size_t axis) {
  return fmt::format("{}.{}", port.name, axis);
}

std::string symbol_name(const Dim& size) {
  return size.as_atom() != nullptr ? size.as_atom()->name : "";
}

/// Gives each input its type as the reader meets it, and remembers what it could not settle.
class InputTyper {
 public:
  InputTyper(const Selection& selection, FreeSizes free_sizes, FreeGraph& declared)
      : selection_(selection), free_sizes_(free_sizes), declared_(declared) {}

  InputSetting choose(const Port& declared) {
    inputs_.push_back(declared.name);
    if (const auto bound = selection_.bindings.find(declared.name);
        bound != selection_.bindings.end()) {
      return {declared.type, bound->second.value_for(declared)};
    }
    if (free_sizes_ == FreeSizes::kSettle && declared_.is_cut_off(declared)) {
      notices_.add("input_left_out",
                   "input '{}' leads to none of the chosen outputs, and is left out",
                   declared.name);
      return {declared.type, Binding::of_list("0").value_for(declared)};
    }
    Port port = declared;
    if (free_sizes_ == FreeSizes::kSettle && port.type.kind() == Type::Kind::kOptional) {
      notices_.add("input_required", "input '{}' is no longer optional", port.name);
      port.type = declared.type.element();
    }
    const auto given = selection_.shapes.find(port.name);
    if (given != selection_.shapes.end()) {
      port.type = in_context(fmt::format("{} for '{}'", Option{"shape"}, port.name),
                             [&] { return given_type(port, given->second); });
    } else if (port.type.is_tensor()) {
      port.type = settled_type(port);
      list_by_dims(port);
    }
    if (free_sizes_ == FreeSizes::kSettle && port.type.is_static() &&
        product(port.type.shape()) == 0) {
      notices_.add("input_left_out", "input '{}' is empty, and is left out", port.name);
      return {port.type, Tensor(port.type.dtype(), to_ints(port.type.shape()))};
    }
    return {port.type};
  }

  void finish(Model& model) const {
    const auto require_inputs = [&](const auto& by_input) {
      for (const auto& [name, setting] : by_input) {
        if (!contains(inputs_, name))
          fail("the model has no input '{}'; its inputs are: {}", name, join(inputs_));
      }
    };
    require_inputs(selection_.shapes);
    require_inputs(selection_.bindings);
    require_inputs(selection_.default_shapes);
    for (const auto& [name, sizes] : selection_.dims) {
      require(dim_names_.contains(name), "no input has a dimension '{}'; the names are: {}", name,
              dim_names_.empty() ? "none" : join(dim_names_));
    }
    require(missing_options_.empty(),
            "the model leaves sizes free; give each as a number or a range LO..HI:\n  {}{}",
            join(ways_to_settle(), "\nor\n  "), advice_for_decoders());
    model.notices.add(notices_);
    for (Port& port : model.signature.inputs) {
      if (const auto listed = lists_.find(port.name); listed != lists_.end())
        port.shapes = listed->second;
      if (const auto usual = selection_.default_shapes.find(port.name);
          usual != selection_.default_shapes.end())
        set_default_shape(port, usual->second);
    }
  }

  bool left_sizes_free() const { return !missing_options_.empty(); }

 private:
  static void set_default_shape(Port& port, const Shape& shape) {
    const bool fits =
        port.shapes.empty()
            ? port.type.is_ranked() && std::ranges::equal(port.type.shape(), shape, may_equal)
            : contains(port.shapes, shape);
    require(fits, "{}: the input does not take that shape",
            Option{"default-shape", join(shape, "x"), port.name});
    if (port.shapes.empty()) port.usual_shape = shape;
    std::stable_partition(port.shapes.begin(), port.shapes.end(),
                          [&](const Shape& listed) { return listed == shape; });
  }

  /// The lists of all inputs pair by position.
  void list_by_dims(const Port& port) {
    const auto has_list = [&](const Dim& size) {
      const auto given = selection_.dims.find(symbol_name(size));
      return given != selection_.dims.end() && given->second.size() > 1;
    };
    if (!port.type.is_ranked() || std::ranges::none_of(port.type.shape(), has_list)) return;
    const auto is_free = [&](const Dim& size) { return !size.is_static() && !has_list(size); };
    if (std::ranges::any_of(port.type.shape(), is_free)) {
      require(free_sizes_ == FreeSizes::kKeep,
              "input '{}' has a list of sizes, so its other sizes must be fixed", port.name);
      return;
    }
    for (const auto& sizes : listed_sizes(selection_)) {
      Shape& shape = lists_[port.name].emplace_back();
      for (const Dim& size : port.type.shape())
        shape.push_back(size.is_static() ? size.value() : sizes.at(symbol_name(size)));
    }
  }

  Type given_type(const Port& port, const std::vector<ShapeRange>& alternatives) {
    std::vector<Dims> shapes;
    for (const ShapeRange& alternative : alternatives) {
      Dims shape;
      for (const SizeRange& size : alternative)
        shape.push_back(as_dim(size, axis_symbol(port, shape.size())));
      require_within(port.type, shape);
      if (!contains(shapes, shape)) shapes.push_back(shape);
    }
    if (shapes.size() == 1) return port.type.with_shape(shapes[0]);
    for (const Dims& shape : shapes) {
      require(is_static(shape) && shape.size() == shapes[0].size(),
              "a list takes fixed shapes of one rank");
      lists_[port.name].push_back(to_ints(shape));
    }
    Dims hull;
    for (size_t axis = 0; axis < shapes[0].size(); ++axis) {
      Ints sizes;
      for (const Dims& shape : shapes) sizes.push_back(shape[axis].value());
      hull.push_back(
          Dim::symbol(axis_symbol(port, axis), sorted(sizes).front(), sorted(sizes).back()));
    }
    return port.type.with_shape(hull);
  }

  void require_within(const Type& declared, const Dims& shape) {
    if (!declared.is_ranked()) return;
    require(declared.rank() == std::ssize(shape),
            "the input is {}, of rank {}; put x between its sizes, as in 1x3x224x224", declared,
            declared.rank());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& size = declared.shape()[axis];
      if (!symbol_name(size).empty()) dim_names_.insert(symbol_name(size));
      require(!size.is_static() || size == shape[axis] || size == 0,
              "the input is {}: axis {} is fixed at {}", declared, axis, size);
    }
  }

  std::string advice_for_decoders() const {
    const auto is_cache = [](const std::string& name) { return mentions(name, {"past", "cache"}); };
    if (std::ranges::none_of(inputs_, is_cache)) return {};
    return fmt::format("\nor, for a language model, keep its caches as state:\n  {} {}",
                       Option{"state", "512"}, Option{"chunk", "1,64"});
  }

  /// By input, unless there are many. By name, if each free size has one.
  std::vector<std::string> ways_to_settle() const {
    constexpr size_t kMostInputs = 8;
    const std::string by_input = join(missing_options_, " ");
    if (free_names_.contains("")) return {by_input};
    std::vector<std::string> options;
    options.reserve(free_names_.size());
    for (const std::string& name : free_names_)
      options.push_back(to_string(Option{"dim", "SIZE", name}));
    if (missing_options_.size() > kMostInputs) return {join(options, " ")};
    return {by_input, join(options, " ")};
  }

  Type settled_type(const Port& port) {
    const bool settles = free_sizes_ == FreeSizes::kSettle;
    if (!port.type.is_ranked()) {
      if (settles) missing_options_.push_back(to_string(Option{"shape", "SHAPE", port.name}));
      free_names_.insert("");
      return port.type;
    }
    Dims shape = port.type.shape();
    std::vector<std::string> pattern;
    bool complete = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string name = symbol_name(shape[axis]);
      if (!name.empty()) dim_names_.insert(name);
      if (const auto given = selection_.dims.find(name); given != selection_.dims.end()) {
        shape[axis] = as_dim(hull_of(given->second), name);
      } else if (settles && shape[axis].highest() >= Dim::kUnbounded) {
        if (is_batch(port, axis, name)) {
          notices_.add("batch_size",
                       "input '{}' has a free batch size, which becomes 1; {} sets another",
                       port.name, Option{"shape"});
          shape[axis] = 1;
        } else {
          complete = false;
          free_names_.insert(name);
        }
      }
      pattern.push_back(shape[axis].is_static() ? to_string(shape[axis]) : "SIZE");
    }
    if (!complete)
      missing_options_.push_back(to_string(Option{"shape", join(pattern, "x"), port.name}));
    return port.type.with_shape(shape);
  }

  /// The first axis, unless a name says otherwise or its entries meet in the graph.
  bool is_batch(const Port& port, size_t axis, const std::string& name) {
    const auto named_batch = [](const Dim& size) { return mentions(symbol_name(size), {"batch"}); };
    const Dims& shape = port.type.shape();
    if (std::any_of(shape.begin(), shape.end(), named_batch)) return named_batch(shape[axis]);
    return axis == 0 && !mentions(name, {"seq", "len", "time", "frame"}) &&
           !declared_.mixes_first_axis(port);
  }

  const Selection& selection_;
  FreeSizes free_sizes_;
  FreeGraph& declared_;
  std::vector<std::string> inputs_;
  std::set<std::string> dim_names_;
  std::set<std::string> free_names_;  ///< Of the sizes left free. One without a name is "".
  std::map<std::string, std::vector<Shape>> lists_;
  std::vector<std::string> missing_options_;
  Notices notices_;
};

}  // namespace

ModelFile with_chosen_inputs(const ModelFile& file, const Selection& selection) {
  std::vector<std::string> names;
  for (const auto& [name, shapes] : selection.shapes) names.push_back(name);
  for (const auto& [name, binding] : selection.bindings) names.push_back(name);
  return file.overriding(names);
}

std::vector<std::map<std::string, int64_t>> listed_sizes(const Selection& selection) {
  std::vector<std::map<std::string, int64_t>> all(1);
  for (const auto& [name, sizes] : selection.dims) {
    if (sizes.size() == 1) continue;
    require(all.size() * sizes.size() <= kMostListedShapes,
            "the lists of sizes make more than {} shapes", kMostListedShapes);
    for (auto earlier : std::exchange(all, {})) {
      for (const SizeRange& size : sizes) {
        earlier[name] = size.lowest;
        all.push_back(earlier);
      }
    }
  }
  return all;
}

Model load(const ModelFile& file, const Selection& selection, FreeSizes free_sizes) {
  FreeGraph declared(with_chosen_inputs(file, selection), selection);
  InputTyper typer(selection, free_sizes, declared);
  Model model;
  try {
    model = with_chosen_inputs(file, selection)
                .read({.configure = [&](const Port& port) { return typer.choose(port); },
                       .entry = selection.entry});
  } catch (const Error&) {
    if (!typer.left_sizes_free()) throw;  // Otherwise the free sizes are what to tell of.
  }
  typer.finish(model);
  if (!selection.outputs.empty()) cut_at(model, selection.outputs);
  file.describe(model);
  return model;
}

void cut_at(Model& model, const std::vector<std::string>& names) {
  std::vector<Port> ports;
  Values results;
  for (const std::string& name : names) {
    const std::vector<Port>& outputs = model.signature.outputs;
    const auto port =
        std::find_if(outputs.begin(), outputs.end(), [&](const Port& p) { return p.name == name; });
    if (port != outputs.end()) {
      ports.push_back(*port);
      results.push_back(model.graph.results[port - outputs.begin()]);
      continue;
    }
    const auto named = std::find_if(model.values.begin(), model.values.end(),
                                    [&](const NamedValue& v) { return v.name == name && v.value; });
    require(named != model.values.end(),
            "the main graph has no value '{}'; inspect with {} lists them", name, Option{"values"});
    ports.push_back({name, named->type});
    results.push_back(named->value);
  }
  for (size_t i = 0; i < model.signature.outputs.size(); ++i) {
    if (!model.signature.outputs[i].is_state() || contains(names, model.signature.outputs[i].name))
      continue;
    ports.push_back(model.signature.outputs[i]);
    results.push_back(model.graph.results[i]);
  }
  model.signature.outputs = ports;
  model.graph.results = results;
}

}  // namespace pippin
