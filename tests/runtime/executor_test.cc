#include "runtime/executor.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <map>
#include <random>

#include "base/buffer_pool.h"
#include "ir/rewriter.h"
#include "ops/control.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

Tensor drawn(DType dtype, const Shape& shape, double lowest, double highest) {
  static std::mt19937 engine(1);
  std::uniform_real_distribution<double> uniform(lowest, highest);
  std::vector<double> numbers(element_count(shape));
  for (double& number : numbers) number = uniform(engine);
  return Tensor::of(shape, numbers).cast(dtype);
}

Graph graph_of(const Tensor& input, const std::function<Value(Value)>& body) {
  Builder b(folder());
  const Value y = body(b.parameter({input.dtype(), to_dims(input.shape())}));
  Graph graph = b.finish({y});
  tidy(graph);
  return graph;
}

TEST(Executor, FusedStepsRoundAsTheirNodesDo) {
  const Tensor x = drawn(DType::kFloat16, {37, 50}, -2, 2);
  const Executor executor(graph_of(x, [](Value in) {
    const Value weight = in.builder().constant(drawn(DType::kFloat16, {50, 50}, -1, 1));
    return tanh(linear(in, weight) * 0.3 + in) / 3;
  }));
  int seen = 0;
  int steps = 0;
  const Data apart = executor.run({x}, {.observe = [&](Value, const Tensor&) { ++seen; }});
  const Data fused = executor.run({x}, {.timed = [&](const Node&, double) { ++steps; }});
  EXPECT_EQ(seen, 5);
  EXPECT_EQ(steps, 1);
  EXPECT_TRUE(apart[0].tensor == fused[0].tensor);
}

/// Layers of each kind. On a constant they fold, by the plain kernels.
Value small_network(Value in, const Tensors& weights) {
  Builder& b = in.builder();
  const auto layer = [&](Value data, size_t index, int64_t stride) {
    const Tensor& own = weights[index];
    const Conv op{{stride, stride}, {1, 1}, Ints(4, own.dim(2) / 2), own.dim(0) / own.dim(1)};
    return b.add(op, data, b.constant(own), b.constant(weights.back()));
  };
  const Value wide = clip(layer(relu(layer(in, 0, 1)), 1, 1), -0.3, 0.7) + in;
  const Pool pool{Pool::Kind::kAverage, {2, 3}, {1, 1}, {1, 1}, {1, 1, 0, 1}};
  const Value small = b.add(pool, layer(layer(pad_axis(wide, 3, 1, 0), 0, 2), 2, 1));
  return b.add(Resize{{2, 3}, Resize::Mode::kLinear}, small, b.ints({15, 11}));
}

Tensors small_weights(DType real, int64_t channels) {
  return {drawn(real, {channels, channels, 3, 3}, -0.2, 0.2),
          drawn(real, {channels, 1, 5, 5}, -0.2, 0.2),
          drawn(real, {channels, channels, 1, 1}, -0.2, 0.2), drawn(real, {channels}, -1, 1)};
}

void expect_layers_like_the_plain_kernels() {
  for (const DType real : {DType::kFloat32, DType::kFloat16}) {
    for (const int64_t channels : {3, 5, 19, 40}) {
      const Tensor x = drawn(real, {2, channels, 13, 18}, -1, 1);
      const Tensors weights = small_weights(real, channels);
      const Executor executor(graph_of(x, [&](Value in) { return small_network(in, weights); }));
      Builder b(folder());
      const std::vector<double> expected =
          small_network(b.constant(x), weights).tensor("the result").to_doubles();
      const std::vector<double> found = executor.run({x})[0].tensor.to_doubles();
      ASSERT_EQ(found.size(), expected.size());
      for (size_t i = 0; i < found.size(); ++i)
        ASSERT_NEAR(found[i], expected[i], real == DType::kFloat16 ? 2e-2 : 2e-5);
    }
  }
}

TEST(Executor, LayersAgreeWithThePlainKernelsOnEachInstructionSet) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    expect_layers_like_the_plain_kernels();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Executor, AnObserverSeesEachValueInTheGraphsOwnLayout) {
  const Tensor x = drawn(DType::kFloat16, {1, 19, 13, 18}, -1, 1);
  const Tensors weights = small_weights(DType::kFloat16, 19);
  const Graph graph = graph_of(x, [&](Value in) { return small_network(in, weights); });
  std::vector<Value> values;
  for (const auto& node : graph.nodes) {
    if (node->as<Const>() != nullptr) continue;
    node->output().data().name = std::to_string(values.size());
    values.push_back(node->output());
  }
  std::map<std::string, Tensor> seen;
  const auto note = [&](Value value, const Tensor& tensor) { seen[value.data().name] = tensor; };
  Executor(graph).run({x}, {.observe = note});
  for (const Value value : values) {
    Graph part = Rewriter(folder()).run(graph);
    for (const auto& node : part.nodes) {
      if (node->output().data().name == value.data().name) part.results = {node->output()};
    }
    tidy(part);
    EXPECT_TRUE(seen[value.data().name] == Executor(part).run({x})[0].tensor) << value.data().name;
  }
}

TEST(Executor, APictureStaysChannelsLastBetweenLayers) {
  const Tensor x = drawn(DType::kFloat32, {1, 8, 6, 6}, -1, 1);
  const Executor executor(graph_of(x, [](Value in) {
    Builder& b = in.builder();
    const auto layer = [&](Value data) {
      const Tensor weights = drawn(DType::kFloat32, {8, data.dim(1).value(), 1, 1}, -1, 1);
      return b.add(Conv{{1, 1}, {1, 1}, Ints(4)}, data, b.constant(weights));
    };
    const Value first = layer(in);
    const Value joined = concat({pad_axis(first, 1, 0, 4), tanh(first)}, 1);
    return layer(b.add(DepthToSpace{2}, joined));
  }));
  int transposes = 0;
  const auto count = [&](const Node& node, double) { transposes += node.as<Transpose>() ? 1 : 0; };
  executor.run({x}, {.timed = count});
  EXPECT_EQ(transposes, 3);  // Of the input, of the blocks, and of the result.
}

/// A zero, from a table that makes the model too large for its matrices to be packed.
Value zero_from_large_table(Value index) {
  static const Tensor table = Tensor::zeros(DType::kInt8, {int64_t{1} << 26});
  return gather(index.builder().constant(table), index, 0);
}

/// `weights(b, expands)` are [33, 70]: compressed, or expanded by the plain kernels.
void expect_same_as_expanded(DType real, const std::function<Value(Builder&, bool)>& weights) {
  for (const auto& [rows, is_large] : {std::pair{1, true}, {20, true}, {20, false}}) {
    const Tensor x = drawn(real, {rows, 70}, -1, 1);
    const auto model = [&, adds_table = is_large](bool expands) {
      return Executor(graph_of(x, [&](Value in) {
        const Value w = weights(in.builder(), expands);
        const Value y = linear(in, w);
        Value row = cast(greater(take(y, 1, 0), 0), DType::kInt64) * 31 + 1;
        if (adds_table) row = row + cast(zero_from_large_table(row), DType::kInt64);
        return concat({y, matmul(y, w), gather(w, row, 0)}, 1);
      }));
    };
    const Tensor expected = model(true).run({x})[0].tensor;
    Executor compressed = model(false);
    EXPECT_TRUE(compressed.run({x})[0].tensor == expected);
    compressed.keep_weights();
    EXPECT_TRUE(compressed.run({x})[0].tensor == expected);
  }
}

TEST(Executor, ReadsQuantisedWeightsAsStored) {
  using enum DType;
  for (const DType real : {kFloat16, kFloat32}) {
    for (const DType level : {kInt4, kUInt4, kInt8, kUInt8}) {
      for (const Shape& blocks : {Shape{1, 1}, {33, 1}, {33, 10}, {1, 70}, {3, 70}}) {
        const Tensor levels = drawn(level, {33, 70}, lowest_value(level), highest_value(level) + 1);
        const Tensor zeros = drawn(level, blocks, lowest_value(level), highest_value(level));
        const Tensor scales = drawn(real, blocks, 0.001, 0.01);
        expect_same_as_expanded(real, [&](Builder& b, bool expands) {
          const Values parts{b.constant(levels), b.constant(scales), b.constant(zeros)};
          return expands ? Dequantize{}.decompose(parts[0], parts[1], parts[2])
                         : b.add_node(Dequantize{}, parts).front();
        });
      }
    }
  }
}

TEST(Executor, ReadsPalettesAsStored) {
  for (const Shape& shape : {Shape{4}, {16}, {256}, {11, 16}, {3, 64}}) {
    const DType real = shape.back() == 4 ? DType::kFloat32 : DType::kFloat16;
    const Tensor indices = drawn(DType::kUInt8, {33, 70}, 0, static_cast<double>(shape.back()));
    const Tensor table = drawn(real, shape, -1, 1);
    expect_same_as_expanded(real, [&](Builder& b, bool expands) {
      const Values parts{b.constant(indices), b.constant(table)};
      return expands ? Palette{}.decompose(parts[0], parts[1]) : b.add_node(Palette{}, parts)[0];
    });
  }
}

TEST(Executor, NeverOverwritesWhatTheCallerHolds) {
  const Tensor x = drawn(DType::kFloat32, {4096}, -1, 1);
  const Executor executor(graph_of(x, [](Value in) { return in + 1; }));
  Data first = executor.run({x});
  const std::vector<float> before = first[0].tensor.to_vector<float>();
  executor.run(first);
  EXPECT_EQ(first[0].tensor.to_vector<float>(), before);
  const auto* memory = first[0].tensor.data<float>();
  EXPECT_EQ(executor.run(std::move(first))[0].tensor.data<float>(), memory);
}

TEST(BufferPool, ATensorThatKeepsGrowingSeldomMoves) {
  const BufferPool pool;
  const BufferPool::Use use(pool);
  Tensor rows(DType::kFloat32, {1, 1024});
  int moves = 0;
  for (int64_t count = 2; count <= 1024; ++count) {
    const Tensor longer = pool.reuse(rows, {count, 1024});
    moves += longer ? 0 : 1;
    rows = longer ? longer : Tensor(DType::kFloat32, {count, 1024});
  }
  EXPECT_LE(moves, 40);
}

TEST(Folding, ThePartsOfAConstantShareItsRecipe) {
  int made = 0;
  Builder b(folder());
  const Value whole = b.constant(Constant::deferred(DType::kFloat32, {16, 5000}, [&] {
    ++made;
    return Tensor::zeros(DType::kFloat32, {16, 5000});
  }));
  for (int64_t row = 0; row < 16; ++row) take(whole, 0, row).constant()->load();
  EXPECT_EQ(made, 1);
}

TEST(Loops, NestedOnesShareABudgetForUnrolling) {
  const std::function<Value(Value, int)> nest = [&](Value x, int depth) {
    if (depth == 0) return tanh(x);
    const Value trips = x.builder().scalar(64, DType::kInt64);
    return loop(x.builder(), trips, {}, {x}, [&](Value /*trip*/, const Values& state) {
      return LoopStep{{nest(state[0], depth - 1)}};
    })[0];
  };
  int nodes = 0;
  const Graph graph = graph_of(Tensor::scalar(0), [&](Value x) { return nest(x, 3); });
  for_each_node(graph, [&](const Node&) { ++nodes; });
  EXPECT_LT(nodes, 2000);
}

}  // namespace
}  // namespace pippin
