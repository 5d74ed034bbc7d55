#include "sources/selection.h"

#include <charconv>
#include <cstdlib>
#include <set>

#include "base/lists.h"
#include "data/arrays.h"
#include "data/feeds.h"

namespace pippin {
namespace {

std::vector<std::string> pieces(const std::string& text, std::string_view separator) {
  std::vector<std::string> found;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    found.push_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return found;
}

/// "8" or "1..256". A range becomes a symbol of this name.
Dim parse_size(const std::string& text, const std::string& name) {
  Ints bounds;
  for (const std::string& digits : pieces(text, "..")) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, bounds.emplace_back());
    require(error == std::errc() && stop == end && bounds.back() >= 0 &&
                bounds.back() <= Dim::kUnbounded && bounds.size() <= 2,
            "'{}' is not a size; write one as 8 or as a range 1..256", text);
  }
  require(bounds.front() <= bounds.back(), "the range {} runs backward", text);
  return Dim::symbol(name, bounds.front(), bounds.back());
}

std::string axis_symbol(const Port& port, size_t axis) {
  return fmt::format("{}.{}", port.name, axis);
}

std::string symbol_name(const Dim& size) {
  return size.as_atom() != nullptr ? size.as_atom()->name : "";
}

/// Gives each input its type as the reader meets it, and remembers what it could not settle.
class Chooser {
 public:
  Chooser(const Selection& selection, FreeSizes free_sizes)
      : selection_(selection), free_sizes_(free_sizes) {}

  InputSetting choose(const Port& declared) {
    inputs_.push_back(declared.name);
    if (const auto bound = selection_.bindings.find(declared.name);
        bound != selection_.bindings.end()) {
      return {declared.type, bound_value(declared, bound->second)};
    }
    Port port = declared;
    if (free_sizes_ == FreeSizes::kSettle && port.type.kind() == Type::Kind::kOptional) {
      notices_.push_back(fmt::format("input '{}' is no longer optional", port.name));
      port.type = declared.type.element();
    }
    const auto given = selection_.shapes.find(port.name);
    if (given != selection_.shapes.end()) {
      port.type = in_context(fmt::format("--shape {}={}", port.name, given->second),
                             [&] { return given_type(port, given->second); });
    } else if (port.type.is_tensor()) {
      port.type = settled_type(port);
    }
    if (free_sizes_ == FreeSizes::kSettle && port.type.is_static() &&
        product(port.type.shape()) == 0) {
      notices_.push_back(fmt::format("input '{}' is empty, and is left out", port.name));
      return {port.type, Tensor(port.type.dtype(), to_ints(port.type.shape()))};
    }
    return {port.type};
  }

  void finish(Model& model) const {
    for (const auto* by_input : {&selection_.shapes, &selection_.bindings}) {
      for (const auto& [name, text] : *by_input) {
        require(contains(inputs_, name), "the model has no input '{}'; its inputs are: {}", name,
                join(inputs_));
      }
    }
    for (const auto& [name, text] : selection_.dims) {
      require(dim_names_.contains(name), "no input has a dimension '{}'; the names are: {}", name,
              dim_names_.empty() ? "none" : join(dim_names_));
    }
    require(missing_flags_.empty(),
            "the model leaves sizes free; give each as a number or a range LO..HI:\n  {}{}",
            join(missing_flags_, " "), flags_by_name());
    model.notices = chain(notices_, model.notices);
    for (Port& port : model.signature.inputs) {
      if (const auto listed = lists_.find(port.name); listed != lists_.end())
        port.shapes = listed->second;
    }
  }

  bool left_sizes_free() const { return !missing_flags_.empty(); }

 private:
  Type given_type(const Port& port, const std::string& text) {
    std::vector<Dims> shapes;
    for (const std::string& alternative : pieces(text, ",")) {
      Dims shape;
      for (const std::string& size : pieces(alternative, "x")) {
        if (!text.empty()) shape.push_back(parse_size(size, axis_symbol(port, shape.size())));
      }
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
    require(declared.rank() == std::ssize(shape), "the input is {}, of rank {}", declared,
            declared.rank());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Dim& size = declared.shape()[axis];
      if (!symbol_name(size).empty()) dim_names_.insert(symbol_name(size));
      require(!size.is_static() || size == shape[axis], "the input is {}: axis {} is fixed at {}",
              declared, axis, size);
    }
  }

  /// The other way to settle the free sizes, where each has a name.
  std::string flags_by_name() const {
    if (free_names_.contains("")) return {};
    std::string flags;
    for (const std::string& name : free_names_) flags += fmt::format(" --dim {}=SIZE", name);
    return "\nor\n " + flags;
  }

  Type settled_type(const Port& port) {
    const bool settles = free_sizes_ == FreeSizes::kSettle;
    if (!port.type.is_ranked()) {
      if (settles) missing_flags_.push_back(fmt::format("--shape {}=SHAPE", port.name));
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
        shape[axis] = in_context("--dim " + name, [&] { return parse_size(given->second, name); });
      } else if (settles && shape[axis].highest() >= Dim::kUnbounded) {
        if (is_batch(port, axis, name)) {
          notices_.push_back(
              fmt::format("input '{}' has a free batch size, which becomes 1; --shape sets another",
                          port.name));
          shape[axis] = 1;
        } else {
          complete = false;
          free_names_.insert(name);
        }
      }
      pattern.push_back(shape[axis].is_static() ? to_string(shape[axis]) : "SIZE");
    }
    if (!complete)
      missing_flags_.push_back(fmt::format("--shape {}={}", port.name, join(pattern, "x")));
    return port.type.with_shape(shape);
  }

  /// The first axis, unless its name or that of another says otherwise.
  static bool is_batch(const Port& port, size_t axis, const std::string& name) {
    const auto says = [](const std::string& text, std::string_view word) {
      return text.find(word) != std::string::npos;
    };
    const auto named_batch = [&](const Dim& size) { return says(symbol_name(size), "atch"); };
    const Dims& shape = port.type.shape();
    if (std::any_of(shape.begin(), shape.end(), named_batch)) return named_batch(shape[axis]);
    return axis == 0 && !says(name, "seq") && !says(name, "len") && !says(name, "time");
  }

  const Selection& selection_;
  FreeSizes free_sizes_;
  std::vector<std::string> inputs_;
  std::set<std::string> dim_names_;
  std::set<std::string> free_names_;  ///< Of the sizes left free. One without a name is "".
  std::map<std::string, std::vector<Shape>> lists_;
  std::vector<std::string> missing_flags_;
  std::vector<std::string> notices_;
};

}  // namespace

Model load(const ModelFile& file, const Selection& selection, FreeSizes free_sizes) {
  Chooser chooser(selection, free_sizes);
  Model model;
  try {
    model = file.read({.configure = [&](const Port& port) { return chooser.choose(port); },
                       .entry = selection.entry});
  } catch (const Error&) {
    if (!chooser.left_sizes_free()) throw;  // Otherwise the free sizes are what to tell of.
  }
  chooser.finish(model);
  if (!selection.outputs.empty()) cut_at(model, selection.outputs);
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
            "the main graph has no value '{}'; `pippin inspect --values` lists them", name);
    ports.push_back({name, named->type});
    results.push_back(named->value);
  }
  model.signature.outputs = ports;
  model.graph.results = results;
}

Tensor bound_value(const Port& port, const std::string& text) {
  return in_context(fmt::format("--bind {}={}", port.name, text), [&] {
    if (text.ends_with(".npy")) return fit_to_port(load_npy(text), port, /*loose_rank=*/false);
    std::vector<double> numbers;
    for (const std::string& word : pieces(text, ",")) {
      char* end = nullptr;
      const double number = std::strtod(word.c_str(), &end);
      const bool is_truth = word == "true" || word == "false";
      require(is_truth || (!word.empty() && *end == '\0'),
              "expected numbers, true, false or an .npy file");
      numbers.push_back(word == "true" ? 1 : number);
    }
    // Free sizes are 1, but for the last, which takes what is left. One number fills a fixed shape.
    Shape shape =
        port.type.is_ranked() ? Shape() : Shape(numbers.size() > 1 ? 1 : 0, std::ssize(numbers));
    std::optional<size_t> last_free;
    for (const Dim& size : port.type.is_ranked() ? port.type.shape() : Dims()) {
      if (!size.is_static()) last_free = shape.size();
      shape.push_back(size.is_static() ? size.value() : 1);
    }
    if (numbers.size() == 1) numbers.resize(element_count(shape), numbers[0]);
    if (last_free)
      shape[*last_free] = std::ssize(numbers) / std::max<int64_t>(element_count(shape), 1);
    require(element_count(shape) == std::ssize(numbers), "{} values do not fill {}", numbers.size(),
            port.type);
    return fit_to_port(Tensor::of(shape, numbers), port, /*loose_rank=*/false);
  });
}

}  // namespace pippin
