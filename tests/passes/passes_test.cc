// Passes on the text form. Each case shows the ops that are left, and that the results are the
// same.
#include <gtest/gtest.h>

#include "formats/coreml/program/write/write.h"
#include "ir/rewriter.h"
#include "ir/text.h"
#include "ops/all.h"
#include "passes/legalise.h"
#include "passes/optimise.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"
#include "support/graph_text.h"
#include "verification/inputs/samples.h"
#include "verification/judge/compare.h"

namespace pippin {
namespace {

void for_ios17(Graph& graph) {
  const coreml::ProgramTarget target(coreml::version_named("ios17"));
  EXPECT_EQ(describe(legalise(graph, target)), "");
}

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

TEST(Optimise, SharesEqualNodesAndDropsDeadOnes) {
  EXPECT_EQ(after(optimise, R"((%x: f32[4]) {
    %a = unary(%x) kind=exp
    %b = unary(%x) kind=exp
    %dead = unary(%x) kind=sin
    %y = binary(%a, %b) kind=add
    return %y
  })"),
            "unary binary");
}

TEST(Optimise, ResolvesArithmeticOnSymbolicShapes) {
  EXPECT_EQ(after(optimise, R"((%x: f32[n,2,6]) {
    %shape = shape_of(%x)
    %first = const() value=i64[1]{0}
    %batch = gather(%shape, %first) axis=0
    %rest = const() value=i64[1]{12}
    %wanted = concat(%batch, %rest) axis=0
    %y = reshape(%x, %wanted)
    return %y
  })"),
            "reshape");
}

TEST(Optimise, KeepsACastThatRounds) {
  EXPECT_EQ(after(optimise, R"((%x: f32[4]) {
    %wide = cast(%x) to=f64
    %back = cast(%wide) to=f32
    %half = cast(%back) to=f16
    %y = cast(%half) to=f32
    return %y
  })"),
            "cast cast");
}

TEST(Optimise, RecognisesAChannelShuffle) {
  EXPECT_EQ(after(optimise, R"((%x: f32[1,6,2,2]) {
    %split = const() value=i64[5]{1,2,3,2,2}
    %whole = const() value=i64[4]{1,6,2,2}
    %a = reshape(%x, %split)
    %b = transpose(%a) perm=[0,2,1,3,4]
    %y = reshape(%b, %whole)
    return %y
  })"),
            "channel_shuffle");
}

TEST(Legalise, TakesAHighRankApart) {
  EXPECT_EQ(after(for_ios17, R"((%x: f32[128]) {
    %deep = const() value=i64[7]{2,2,2,2,2,2,2}
    %flat = const() value=i64[1]{128}
    %a = reshape(%x, %deep)
    %b = transpose(%a) perm=[0,1,2,6,5,4,3]
    %c = softmax(%b) axis=3
    %y = reshape(%c, %flat)
    return %y
  })"),
            "reshape transpose reshape softmax reshape");
}

TEST(Legalise, WrapsIndicesAndGathersBoolsAsIntegers) {
  EXPECT_EQ(after(for_ios17, R"((%x: bool[5], %i: i32[8]) {
    %y = gather(%x, %i) axis=0
    return %y
  })"),
            "cast binary binary select gather cast");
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
