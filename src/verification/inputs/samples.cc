#include "verification/inputs/samples.h"

#include <bit>
#include <random>

#include "base/lists.h"
#include "data/feeds.h"
#include "decoders/chunking.h"
#include "verification/inputs/input_profile.h"

namespace pippin {
namespace {

enum class Trying : uint8_t { kTypical, kSmallest, kLargest };

constexpr int64_t kTypicalLength = 64;
constexpr int64_t kTypicalSide = 256;
/// Stands in for an upper bound that a model does not give.
constexpr int64_t kSpanOfUnbounded = 16;
/// Roughly how many multiply-adds take as long as making one element.
constexpr double kWorkOfElement = 50;
constexpr double kLargestRun = 3e11;
constexpr int64_t kLargestTensor = int64_t{1} << 27;
constexpr int64_t kLargestWeights = int64_t{1} << 30;
constexpr int64_t kMostNodes = 10'000;

/// A power of two where the range has room, since strides often need one.
int64_t typical_size(int64_t lowest, int64_t highest, int64_t usual) {
  const auto floor_power = [](int64_t n) {
    return static_cast<int64_t>(std::bit_floor<uint64_t>(n));
  };
  const int64_t wish = std::max(usual, floor_power(highest / kTypicalLength));
  if (wish < highest) return std::max(wish, lowest);
  const int64_t middle = (lowest + highest) / 2;
  return floor_power(middle) > lowest ? floor_power(middle) : middle;
}

Shape shape_at(const Port& port, Trying trying) {
  if (!port.shapes.empty()) {
    if (trying == Trying::kTypical) return port.shapes[(port.shapes.size() - 1) / 2];
    return trying == Trying::kSmallest ? port.shapes.front() : port.shapes.back();
  }
  const int64_t usual = picture_has_channels_last(port.type) ? kTypicalSide : kTypicalLength;
  Shape shape;
  for (const Dim& size : port.type.is_ranked() ? port.type.shape() : Dims()) {
    const int64_t lowest = size.is_static() ? size.value() : std::max<int64_t>(size.lowest(), 1);
    const int64_t highest = size.highest() >= Dim::kUnbounded ? lowest + kSpanOfUnbounded
                                                              : std::max(size.highest(), lowest);
    const bool is_batch = shape.empty() && port.type.rank() == 4;
    shape.push_back(trying == Trying::kTypical ? typical_size(lowest, highest, is_batch ? 2 : usual)
                    : trying == Trying::kSmallest ? lowest
                                                  : highest);
  }
  return shape;
}

/// Lists pair by position, so they are ordered together.
std::vector<Port> with_lists_ordered(const std::vector<Port>& inputs) {
  std::vector<Port> ports = inputs;
  const auto leader =
      std::ranges::find_if(inputs, [](const Port& port) { return !port.shapes.empty(); });
  if (leader == inputs.end()) return ports;
  Ints order = iota(0, std::ssize(leader->shapes));
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return element_count(leader->shapes[i]); });
  for (Port& port : ports) {
    if (port.shapes.size() == order.size()) port.shapes = pick(port.shapes, order);
  }
  return ports;
}

/// How many examples the arrays hold, for inputs that each take one. Otherwise 1.
int64_t example_count(const Arrays& sample, const std::vector<Port>& inputs) {
  const int64_t count =
      sample.empty() || sample[0].tensor.rank() == 0 ? 1 : sample[0].tensor.dim(0);
  for (const Array& array : sample) {
    const auto takes_one = [&](const Port& port) {
      return (port.name == array.name || port.source_name == array.name) && port.type.is_ranked() &&
             port.type.rank() == array.tensor.rank() && port.type.rank() > 1 &&
             port.type.shape()[0] == 1;
    };
    if (array.is_picture || std::ranges::none_of(inputs, takes_one) || array.tensor.dim(0) != count)
      return 1;
  }
  return std::max<int64_t>(count, 1);
}

Tensor example(const Tensor& batch, int64_t index) {
  const Shape shape = chain({1}, sublist(batch.shape(), 1));
  if (batch.dtype() == DType::kString) {
    const int64_t size = element_count(shape);
    return Tensor::from_strings(shape,
                                sublist(batch.to_strings(), index * size, (index + 1) * size));
  }
  const size_t bytes = batch.bytes().size() / batch.dim(0);
  return Tensor::from_bytes(batch.dtype(), shape, batch.bytes().subspan(index * bytes, bytes));
}

}  // namespace

std::vector<InputShapes> trial_shapes(const std::vector<Port>& inputs) {
  const std::vector<Port> ports = with_lists_ordered(inputs);
  std::vector<InputShapes> trials;
  for (const Trying trying : {Trying::kTypical, Trying::kSmallest, Trying::kLargest}) {
    InputShapes shapes;
    for (const Port& port : ports) shapes.push_back(shape_at(port, trying));
    if (!contains(trials, shapes)) trials.push_back(shapes);
  }
  return trials;
}

double work_of(Value result, const Tensor& computed) {
  const Node* node = result.producer();
  if (node == nullptr) return 0;
  const double products = result == node->output() ? multiply_adds(*node) : 0;
  return products + kWorkOfElement * static_cast<double>(computed.size());
}

int64_t runs_within(double budget, double work, int64_t fewest, int64_t most) {
  return static_cast<int64_t>(std::clamp<double>(budget / std::max(work, 1.0), fewest, most));
}

void require_small_enough_to_run(const Graph& graph) {
  const auto is_small = [](Value value) {
    return !value.type().is_static() || value.size().value() <= kLargestTensor;
  };
  refuse_unless(std::ranges::all_of(graph.parameters(), is_small),
                "it takes a tensor of more than {} elements", kLargestTensor);
  int64_t bytes = 0;
  int64_t nodes = 0;
  double products = 0;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Const>()) {
      bytes += op->value.byte_count();
      return;
    }
    ++nodes;
    products += multiply_adds(node);
    refuse_unless(node.op.has(kNeverFolded) || is_small(node.output()),
                  "it computes a tensor of more than {} elements", kLargestTensor);
  });
  refuse_unless(bytes <= kLargestWeights, "it has more than {} of weights",
                format_bytes(kLargestWeights));
  refuse_unless(nodes <= kMostNodes, "it has more than {} ops", kMostNodes);
  refuse_unless(products <= kLargestRun, "one run takes more than {:g} multiply-adds", kLargestRun);
}

void name_pictures(Arrays& sample, const std::vector<Port>& inputs) {
  for (Array& array : sample) {
    if (!array.name.empty()) continue;
    std::vector<Port> suited = inputs;
    if (suited.size() > 1) std::erase_if(suited, [](const Port& port) { return !port.is_image(); });
    require(suited.size() == 1, "a folder of pictures suits a model with one image input");
    array.name = suited.front().name_in_source();
  }
}

std::vector<Arrays> examples_in(Arrays sample, const std::vector<Port>& inputs) {
  name_pictures(sample, inputs);
  require_all_used(inputs, sample);
  const int64_t count = example_count(sample, inputs);
  std::vector<Arrays> examples(count, sample);
  for (int64_t index = 0; count > 1 && index < count; ++index) {
    for (Array& array : examples[index]) array.tensor = example(array.tensor, index);
  }
  const Feeds feeds(examples.front(), /*loose_rank=*/true);
  for (const Port& port : inputs) feeds.of(port);
  return examples;
}

std::vector<Arrays> examples_for(const Arrays& sample, const std::vector<Port>& inputs,
                                 const Manifest& manifest, int64_t singles) {
  const std::optional<Chunking> chunking = Chunking::of(inputs, manifest);
  if (!chunking) return examples_in(sample, inputs);
  const int64_t length = chunking->length_of(sample, inputs);
  const int64_t chunk = chunking->chunk_of(inputs);
  examples_in(chunking->step(sample, inputs, 0, 1, chunk), inputs);
  std::vector<Arrays> steps;
  for (int64_t first = 0; first < length;) {
    const int64_t count = std::clamp<int64_t>(length - singles - first, 1, chunk);
    steps.push_back(chunking->step(sample, inputs, first, count, count));
    first += count;
  }
  return steps;
}

Tensor seeded_tensor(DType dtype, const Shape& shape, IntegerRange range, bool positive,
                     uint64_t seed) {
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

}  // namespace pippin
