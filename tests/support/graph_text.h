// For tests of passes on the text form.
#pragma once

#include <gtest/gtest.h>

#include "ir/text.h"
#include "ops/all.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"
#include "verification/inputs/signals.h"
#include "verification/judge/compare.h"

namespace pippin {

inline Graph parsed(std::string_view text, const Folder* with = nullptr) {
  Graph graph = parse_graph(text, all_ops(), with);
  tidy(graph);
  return graph;
}

inline std::string op_names(const Graph& graph) {
  std::vector<std::string_view> names;
  for_each_node(graph, [&](const Node& node) {
    if (node.as<Const>() == nullptr) names.push_back(node.op.name());
  });
  return join(names, " ");
}

/// Floats lie in [-1, 1), and integers from -2 to 1.
inline Tensor seeded_tensor(DType dtype, const Shape& shape, uint64_t seed) {
  Noise noise(seed);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = is_float(dtype) ? noise.next() : std::floor(2 * noise.next());
  return Tensor::of(shape, values).cast(dtype);
}

inline Tensor result_of(const Graph& graph) {
  Data inputs;
  for (const Value input : graph.parameters()) {
    Shape shape;
    for (const Dim& size : input.shape()) shape.push_back(size.is_static() ? size.value() : 3);
    inputs.emplace_back(seeded_tensor(input.dtype(), shape, inputs.size()));
  }
  return Executor(graph).run(inputs).front().tensor;
}

/// The ops that are left after `pass`, which must keep the results.
inline std::string after(const std::function<void(Graph&)>& pass, std::string_view text,
                         double min_snr = 100) {
  Graph graph = parsed(text, folder());
  pass(graph);
  const Difference difference = compare(result_of(parsed(text)), result_of(graph));
  EXPECT_EQ(difference.problem, "");
  EXPECT_GE(difference.snr(), min_snr);
  return op_names(graph);
}

}  // namespace pippin
