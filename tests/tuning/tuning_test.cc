// The passes that fit a graph to fp16, to 32-bit integers and to the Neural Engine.
#include "base/lists.h"
#include "compression/compress.h"
#include "formats/coreml/program/write/write.h"
#include "support/graph_text.h"
#include "targets/narrow.h"
#include "targets/neural_engine/detours.h"
#include "targets/neural_engine/long_axes.h"
#include "tuning/precision.h"
#include "tuning/quantised.h"
#include "tuning/rescale.h"
#include "tuning/squares.h"

namespace pippin {
namespace {

void stay_on_unit(Graph& graph) {
  avoid_detours(graph, coreml::ProgramTarget(coreml::version_named("ios17")));
}

template <class Work>
auto on_module(Work work) {
  return [work](Graph& graph) {
    Module module(Model{.graph = std::move(graph)});
    work(module);
    graph = std::move(module.main().graph);
  };
}

/// A constant of seeded numbers, in the text form.
std::string seeded(const Shape& shape) {
  return fmt::format("const() value=f32{}{{{}}}", shape,
                     join(seeded_tensor(DType::kFloat32, shape, 7).to_doubles(), ","));
}

TEST(Precision, TakesTheRootOfLargeSquaresInHalves) {
  const std::string text = R"((%x: f32[4,64]) {
    %gain = const() value=f32[]{9000}
    %big = binary(%x, %gain) kind=mul
    %squares = binary(%big, %big) kind=mul
    %power = reduce(%squares) kind=mean axes=[1]
    %y = unary(%power) kind=sqrt
    return %y
  })";
  const auto scale_and_lower = [](Graph& graph) {
    scale_before_squaring(graph);
    EXPECT_TRUE(fp32_guards(graph).empty());
    graph = in_fp16(graph, {});
  };
  EXPECT_TRUE(after(scale_and_lower, text, 50).starts_with("cast binary unary reduce"));
}

TEST(Precision, RescalingEndsAtANorm) {
  const auto rescale = [](Graph& graph) {
    graph = rescaled(
        graph, [](Value x) { return x.data().name != "y"; }, 16);
  };
  EXPECT_EQ(after(rescale, R"((%x: f32[2,8]) {
    %a = unary(%x) kind=relu
    %y = layer_norm(%a) axis=1 epsilon=0.01
    return %y
  })"),
            "binary unary layer_norm");
}

TEST(Narrowing, BytesStillWrap) {
  const auto narrow = [](Module& module) { EXPECT_TRUE(narrow_to_32_bits(module.main()).empty()); };
  EXPECT_EQ(after(on_module(narrow), R"((%x: i32[8]) {
    %gain = const() value=i8[]{100}
    %small = cast(%x) to=i8
    %wrapped = binary(%small, %gain) kind=mul
    %y = cast(%wrapped) to=i32
    return %y
  })"),
            "binary binary binary binary binary");
}

TEST(Compression, APalettesScalesFollowTheLayer) {
  const auto pack = [](Module& module) {
    compress(module, {weight_form_named("palette6:scaled")}, {});
  };
  const std::string text =
      "(%x: f32[4,64]) { %w = " + seeded({64, 64}) + " %y = linear(%x, %w) return %y }";
  EXPECT_EQ(after(on_module(pack), text, 30), "palette linear binary");
}

TEST(Quantised, LevelsMoveAsFloats) {
  EXPECT_EQ(after(move_levels_as_floats, R"((%x: f32[2,4]) {
    %scale = const() value=f32[1,1]{0.01}
    %levels = quantize(%x, %scale) to=i8
    %turned = transpose(%levels) perm=[1,0]
    %y = dequantize(%turned, %scale)
    return %y
  })"),
            "quantize dequantize transpose quantize dequantize");
}

TEST(NeuralEngine, ConstantGathersBecomeSlices) {
  const auto gathered = [](const std::string& indices) {
    return after(stay_on_unit, "(%x: f32[2,6]) { %i = const() value=" + indices +
                                   " %y = gather(%x, %i) axis=1 return %y }");
  };
  EXPECT_EQ(gathered("i64[]{-1}"), "slice squeeze");
  EXPECT_EQ(gathered("i64[4]{0,2,4,1}"), "slice slice concat");
  EXPECT_EQ(gathered("i64[6]{0,3,1,4,2,5}"), "reshape transpose reshape");
}

TEST(NeuralEngine, ChannelsArePaddedByConcat) {
  EXPECT_EQ(after(stay_on_unit, R"((%x: f32[1,2,3,3]) {
    %pads = const() value=i64[8]{0,1,0,1,0,2,0,0}
    %y = pad(%x, %pads)
    return %y
  })"),
            "concat pad");
}

TEST(NeuralEngine, AFractionalResizeIsTwoProducts) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    EXPECT_EQ(after(stay_on_unit, fmt::format(R"((%x: f32[1,2,5,7]) {{
      %sizes = const() value=i64[2]{{13,4}}
      %mixing = const() value=f32[7,7]{{{}}}
      %features = matmul(%x, %mixing)
      %y = resize(%features, %sizes) axes=[2,3] mode={}
      return %y
    }})",
                                              join(iota(0, 49), ","), mode)),
              "matmul matmul matmul");
  }
}

TEST(NeuralEngine, ATiedVocabularyIsSplit) {
  const std::string text = "(%ids: i32[4]) { %w = " + seeded({kLongestSide + 3, 2}) + R"(
    %rows = gather(%w, %ids) axis=0
    %y = linear(%rows, %w)
    return %y
  })";
  EXPECT_TRUE(after(on_module(split_long_layers), text).ends_with("select linear linear concat"));
}

}  // namespace
}  // namespace pippin
