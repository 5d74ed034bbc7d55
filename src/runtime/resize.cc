// A linear Resize. The op's decomposition says where each output lies, so no grid is spelt here.
#include "ops/elementwise.h"
#include "ops/index.h"
#include "runtime/fast.h"
#include "runtime/kernel.h"
#include "runtime/own_ops.h"
#include "runtime/pixels.h"
#include "runtime/simd/windows.h"

namespace pippin {
namespace {

bool is_binary(Value value, Binary::Kind kind) {
  const auto* op = value.produced_by<Binary>();
  return op != nullptr && op->kind == kind;
}

/// The Gather of `term`, if that is gather(...) * weights.
Value gathered_in(Value term) {
  const bool matches =
      is_binary(term, Binary::Kind::kMul) && term.operand(0).produced_by<Gather>() != nullptr;
  return matches && term.operand(0).operand(1).rank() == 1 ? term.operand(0) : Value();
}

/// y, which the decomposition made from x, with an Interpolate for each sum of two taps.
Value interpolated(Value y, Value x) {
  if (y == x || !is_binary(y, Binary::Kind::kAdd)) return y;
  const Value first = gathered_in(y.operand(0));
  const Value second = gathered_in(y.operand(1));
  if (!first || !second || first.operand(0) != second.operand(0)) return y;
  return y.builder().add(Interpolate{first.produced_by<Gather>()->axis},
                         interpolated(first.operand(0), x), first.operand(1),
                         y.operand(0).operand(1), second.operand(1), y.operand(1).operand(1));
}

}  // namespace

Values as_interpolations(const Node& resize) {
  if (resize.output().dtype() != DType::kFloat32) return {};
  return {interpolated(resize.op.decompose(resize).front(), resize.input(0))};
}

bool fast_interpolate(const Op& op, const FastCall& call) {
  const Tensor x = widened(call[0]);
  const Around in(x.shape(), op.as<Interpolate>()->axis);
  const std::array indices{call[1].codes().to_ints(), call[3].codes().to_ints()};
  const std::array weights{widened(call[2]), widened(call[4])};
  const int64_t count = std::ssize(indices[0]);
  for (const Ints& list : indices) {
    const auto [lowest, highest] = std::ranges::minmax(list);
    require(0 <= lowest && highest < in.length, "cannot resize an axis of size {}", in.length);
  }
  constexpr int64_t kMostLines = 256;
  const int64_t step = std::clamp<int64_t>(2 * simd::kPiece / in.inner, 1, kMostLines);
  const simd::Outlet outlet = call.outlet();
  parallel_for(in.outer * count, in.inner + 8, [&](int64_t first, int64_t last) {
    float* scratch = simd::thread_scratch(step * in.inner);
    std::array<simd::Mixture, kMostLines> mixtures;
    const float* source = x.data<float>() + first / count * in.length * in.inner;
    for (int64_t line = first, i = first % count; line < last; line += step) {
      const std::span lines(mixtures.data(), std::min(step, last - line));
      for (simd::Mixture& mixture : lines) {
        mixture = {source + indices[0][i] * in.inner, source + indices[1][i] * in.inner,
                   weights[0].data<float>()[i], weights[1].data<float>()[i]};
        if (++i < count) continue;
        i = 0;
        source += in.length * in.inner;
      }
      float* out = outlet.buffer(line * in.inner, scratch);
      simd::mix_lines(lines, in.inner, out);
      outlet.put(line * in.inner, std::ssize(lines) * in.inner, out);
    }
  });
  return true;
}

}  // namespace pippin
