// For tests of passes on the text form.
#pragma once

#include <gtest/gtest.h>

#include "ir/text.h"
#include "ops/all.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"
#include "verification/inputs/samples.h"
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

inline Tensor result_of(const Graph& graph) {
  Data inputs;
  for (const Value input : graph.parameters()) {
    Shape shape;
    for (const Dim& size : input.shape()) shape.push_back(size.is_static() ? size.value() : 3);
    inputs.emplace_back(seeded_tensor(input.dtype(), shape, {-2, 1}, false, inputs.size()));
  }
  return Executor(graph).run(inputs).front().tensor;
}

/// The ops that are left after `pass`, which must keep the results.
inline std::string after(const std::function<void(Graph&)>& pass, std::string_view text,
                         double min_snr = 100) {
  Graph graph = parsed(text, folder());
  pass(graph);
  EXPECT_EQ(compare("", result_of(parsed(text)), result_of(graph), min_snr).problem, "");
  return op_names(graph);
}

}  // namespace pippin
