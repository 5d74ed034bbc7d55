// The text form, and graphs of any depth.
#include "ir/text.h"

#include <gtest/gtest.h>

#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "support/graph_text.h"

namespace pippin {
namespace {

TEST(Text, PrintsWhatItParses) {
  const std::string text = R"((%x: f32[n,4], %go: bool[]) {
  %0: f32[n,4] = if(%go) () {
    %1 = const() value=f32[]{2.5}
    %2: f32[n,4] = binary(%x, %1) kind=mul
    return %2
  } () {
    return %x
  }
  return %0
}
)";
  const std::string printed = print_graph(parsed(text));
  EXPECT_EQ(op_names(parsed(printed)), "if binary");
  EXPECT_EQ(print_graph(parsed(printed)), printed);
}

TEST(Text, RejectsWhatBreaksAContract) {
  EXPECT_THROW(parsed("(%x: f32[2]) { %0 = softmax(%x) axis=1 return %0 }"), Error);
  EXPECT_THROW(parsed("(%x: f32[2]) { %0 = unary(%y) kind=exp return %0 }"), Error);
  EXPECT_THROW(parsed("(%x: f32[2]) { %0 = unary(%x) kind=fun return %0 }"), Error);
}

TEST(Graph, DepthNeedsNoRecursion) {
  std::string text = "(%v0: f32[2]) {\n";
  constexpr int kDepth = 50000;
  for (int i = 0; i < kDepth; ++i) text += fmt::format("%v{} = unary(%v{}) kind=sin\n", i + 1, i);
  Graph graph = parsed(text + fmt::format("return %v{} }}", kDepth), folder());
  optimise(graph);
  EXPECT_EQ(graph.nodes.size(), kDepth);
}

}  // namespace
}  // namespace pippin
