#include "measure/samples.h"

#include <random>
#include <unordered_set>

#include "base/lists.h"
#include "ops/elementwise.h"
#include "passes/caches.h"

namespace pippin {
namespace {

/// Stands in for an upper bound that a model does not give.
constexpr int64_t kSpanOfUnbounded = 16;

bool mentions(const std::string& name, std::string_view word) {
  return name.find(word) != std::string::npos;
}

Shape shape_at(const Port& port, int64_t trial) {
  if (!port.shapes.empty()) return port.shapes[(std::ssize(port.shapes) - 1) * trial / 2];
  Shape shape;
  for (const Dim& size : port.type.shape()) {
    const int64_t lowest = size.is_static() ? size.value() : std::max<int64_t>(size.lowest(), 1);
    const int64_t highest =
        size.highest() >= Dim::kUnbounded ? lowest + kSpanOfUnbounded : size.highest();
    shape.push_back(lowest + (highest - lowest) * trial / 2);
  }
  return shape;
}

}  // namespace

std::vector<std::vector<Shape>> trial_shapes(const std::vector<Port>& inputs) {
  std::vector<Port> ports = inputs;
  // Lists pair by position, so they are ordered together.
  const auto leader =
      std::find_if(inputs.begin(), inputs.end(), [](const Port& p) { return !p.shapes.empty(); });
  if (leader != inputs.end()) {
    Ints order = iota(0, std::ssize(leader->shapes));
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return element_count(leader->shapes[a]) < element_count(leader->shapes[b]);
    });
    for (Port& port : ports) {
      if (port.shapes.size() == order.size()) port.shapes = pick(port.shapes, order);
    }
  }
  std::vector<std::vector<Shape>> trials;
  for (const int64_t trial : {0, 1, 2}) {
    std::vector<Shape> shapes;
    shapes.reserve(ports.size());
    for (const Port& port : ports) shapes.push_back(shape_at(port, trial));
    if (!contains(trials, shapes)) trials.push_back(shapes);
  }
  return trials;
}

IntegerRange suitable_range(const Graph& graph, Value input, const std::string& name) {
  if (input.dtype() == DType::kBool) return {name.find("mask") != std::string::npos ? 1 : 0, 1};
  if (name.find("mask") != std::string::npos) return {1, 1};
  std::unordered_set<Value> copies{input};
  std::optional<int64_t> table_size;
  std::optional<int64_t> compared;
  for_each_node(graph, [&](const Node& node) {
    const bool copied = node.op.has(kMovesFirstInput) || node.op.has(kKeepsOrder);
    if (copied && copies.contains(node.input(0))) copies.insert(node.output());
    if (const auto* op = node.as<Binary>(); op != nullptr && op->kind == Binary::Kind::kEqual) {
      const std::optional<double> other = node.input(1).scalar();
      if (copies.contains(node.input(0)) && other && !compared)
        compared = static_cast<int64_t>(*other);
    }
    if (!copies.contains(node.input(1))) return;
    for (const Dim& size : node.facts().indexed)
      table_size = std::min(table_size.value_or(Dim::kUnbounded), size.lowest());
  });
  if (table_size) return {0, std::max<int64_t>(*table_size - 1, 0)};
  if (compared && input.type().is_ranked() && input.size() == 1) return {*compared, *compared};
  if (bit_width(input.dtype()) > 8) return {1, 4};
  return {static_cast<int64_t>(lowest_value(input.dtype())),
          static_cast<int64_t>(highest_value(input.dtype()))};
}

Tensor seeded_tensor(DType dtype, const Shape& shape, IntegerRange range, bool positive,
                     uint64_t seed) {
  refuse_unless(dtype != DType::kString, "cannot make up strings; give --inputs");
  std::mt19937_64 engine(seed);  // Its output is standard, which that of the distributions is not.
  Tensor values(DType::kFloat64, shape);
  for (double& value : std::span(values.mutable_data<double>(), values.size())) {
    const double unit = static_cast<double>(engine() >> 40) * 0x1p-24;
    const auto span = static_cast<double>(range.highest - range.lowest + 1);
    const auto whole = static_cast<double>(range.lowest + static_cast<int64_t>(unit * span));
    value = !is_float(dtype) ? whole : positive ? unit : 2 * unit - 1;
  }
  return values.cast(dtype);
}

Arrays seeded_sample(const Model& model, bool positive) {
  const std::vector<std::vector<Shape>> trials = trial_shapes(model.signature.inputs);
  Arrays sample;
  for (const Value input : model.graph.parameters()) {
    const size_t i = sample.size();
    const Port& port = model.signature.inputs[i];
    const IntegerRange range =
        is_float(input.dtype()) ? IntegerRange{} : suitable_range(model.graph, input, port.name);
    const std::string& name = port.source_name.empty() ? port.name : port.source_name;
    sample.push_back({name, seeded_tensor(input.dtype(), trials[(trials.size() - 1) / 2][i], range,
                                          positive, i)});
  }
  return sample;
}

Arrays seeded_step(const Model& stateful, int64_t past, int64_t count) {
  Arrays step;
  const Values parameters = stateful.graph.parameters();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Port& port = stateful.signature.inputs[i];
    if (port.role == Port::Role::kState) continue;
    Shape shape;  // A mask's last axis spans the past too.
    for (const Dim& size : port.type.shape()) {
      const bool spans_past =
          mentions(port.name, "mask") && std::ssize(shape) + 1 == port.type.rank();
      shape.push_back(size.is_static() ? size.value() : count + (spans_past ? past : 0));
    }
    const DType dtype = port.type.dtype();
    const IntegerRange range =
        is_float(dtype) ? IntegerRange{} : suitable_range(stateful.graph, parameters[i], port.name);
    Tensor tensor = seeded_tensor(dtype, shape, range, /*positive=*/false, past + i);
    if (port.name == kPastLength || (mentions(port.name, "position") && tensor.size() == count)) {
      tensor = Tensor::of(shape, iota(past, past + tensor.size())).cast(dtype);
    }
    step.push_back({port.source_name.empty() ? port.name : port.source_name, tensor});
  }
  return step;
}

}  // namespace pippin
