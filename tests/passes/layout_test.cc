#include "passes/layout.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

Tensor wave(const Shape& shape) {
  std::vector<float> elements;
  for (int64_t i = 0; i < element_count(shape); ++i)
    elements.push_back(std::sin(static_cast<float>(i)));
  return Tensor::of(shape, elements);
}

/// A channels-last convolution, as the TFLite reader spells it.
Value convolve(Value x) {
  const int64_t channels = x.dim(-1).value();
  const Value weight = x.builder().constant(wave({channels, channels, 1, 1}));
  const Conv layer{.strides = {1, 1}, .dilations = {1, 1}, .pads = {0, 0, 0, 0}};
  return move_axis(x.builder().add(layer, move_axis(x, 3, 1), weight), 1, 3);
}

/// How many transposes the pass leaves. Also checks that the results stay as they were.
int transposes_left(const std::function<Values(Value)>& formula) {
  const Tensor input = wave({2, 3, 5, 4});
  Builder b(folder());
  Graph graph = b.finish(formula(b.parameter(Type(input.dtype(), to_dims(input.shape())))));
  tidy(graph);
  const Data before = Executor(graph).run({input});
  sink_transposes(graph);
  const Data after = Executor(graph).run({input});
  for (size_t i = 0; i < before.size(); ++i) {
    EXPECT_EQ(before[i].tensor.shape(), after[i].tensor.shape());
    const std::vector<double> want = before[i].tensor.to_doubles();
    const std::vector<double> got = after[i].tensor.to_doubles();
    for (size_t k = 0; k < want.size(); ++k) EXPECT_NEAR(got.at(k), want[k], 1e-4);
  }
  int count = 0;
  for_each_node(graph, [&](const Node& node) { count += node.as<Transpose>() != nullptr ? 1 : 0; });
  return count;
}

TEST(Layout, ResidualBlocksKeepOnlyTheOuterTransposes) {
  const auto network = [](Value x) {
    const Value bias = x.builder().constant(wave({4}));
    const Value first = relu(convolve(x) + bias) + x;
    return Values{convolve(first) * first};
  };
  EXPECT_EQ(transposes_left(network), 2);
}

TEST(Layout, OpsWithAxesFollowTheData) {
  const auto network = [](Value x) {
    const Values halves = split_evenly(pad_axis(convolve(x), 1, 1, 2), 3, 2);
    const Value joined = concat({softmax(halves[1], 3), tile(halves[0], {1, 1, 1, 2})}, 3);
    const Value picked = gather(slice(joined, 2, 1, 4), Ints{5, 0, 2}, 3);
    return Values{convolve(picked - reduce_mean(picked, {1, 2}, kKeepDims))};
  };
  EXPECT_EQ(transposes_left(network), 2);
}

TEST(Layout, QuantisationFollowsTheData) {
  const auto network = [](Value x) {
    const Value scale = x.builder().constant(Tensor::vector<float>({0.1F, 0.2F, 0.3F, 0.4F}));
    const Value levels = quantize(convolve(x), scale, {}, DType::kInt8, 3);
    return Values{convolve(dequantize(levels, scale, {}, 3))};
  };
  EXPECT_EQ(transposes_left(network), 2);
}

TEST(Layout, AReductionAbsorbsTheLastTranspose) {
  EXPECT_EQ(transposes_left([](Value x) { return Values{reduce_mean(convolve(x), {1, 2})}; }), 1);
  EXPECT_EQ(transposes_left([](Value x) { return Values{arg_max(convolve(x), 3)}; }), 1);
  EXPECT_EQ(transposes_left([](Value x) { return Values{reduce_max(convolve(x), {1})}; }), 2);
}

TEST(Layout, OneTransposeIsNotTradedForSeveral) {
  const auto fan_out = [](Value x) {
    const Value y = swap_axes(x, 1, 3);
    return Values{sin(y), cos(y), exp(y)};
  };
  EXPECT_EQ(transposes_left(fan_out), 1);
}

TEST(Layout, MovingOnlyUnitAxesIsAReshape) {
  const auto pooled = [](Value x) { return Values{convolve(reduce_mean(x, {1, 2}, kKeepDims))}; };
  EXPECT_EQ(transposes_left(pooled), 0);
}

}  // namespace
}  // namespace pippin
