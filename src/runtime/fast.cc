#include "runtime/fast.h"

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/transformer.h"
#include "runtime/own_ops.h"
#include "runtime/simd/lines.h"

namespace pippin {
namespace {

using simd::kPiece;

void copy_run(const simd::Floats& x, int64_t from, int64_t count, const simd::Outlet& outlet,
              int64_t to) {
  std::array<float, kPiece + simd::kSlack> scratch;
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t length = std::min(kPiece, count - done);
    outlet.put(to + done, length, x.read(from + done, length, scratch.data()));
  }
}

/// `work(in, out, length)` on each run of elements from `axis` on.
template <class Work>
bool for_each_line(const FastCall& call, int64_t axis, const simd::Outlet& outlet, Work work) {
  const int64_t length = element_count({call.shape().begin() + axis, call.shape().end()});
  const int64_t step = std::max<int64_t>(kPiece / length, 1) * length;
  parallel_for(call.result.size() / length, 4 * length + 64, [&](int64_t first, int64_t last) {
    float* lines = simd::thread_scratch(2 * (step + simd::kSlack));
    for (int64_t start = first * length; start < last * length; start += step) {
      const int64_t count = std::min(step, last * length - start);
      const int64_t with_slack = count + simd::kSlack;
      float* copy = lines + step + simd::kSlack;
      // Only this task's own lines may be read, since the others may be written in place.
      const bool has_slack = length % simd::kSlack == 0 || start + with_slack <= last * length;
      if (!has_slack) call[0].copy(start, count, copy);
      const float* in = has_slack ? call[0].read(start, count, copy) : copy;
      for (int64_t i = 0; i < count; i += length) work(in + i, lines + i, length);
      outlet.put(start, count, lines);
    }
  });
  return true;
}

bool normalise(const FastCall& call, int64_t axis, double epsilon, bool centres) {
  using enum simd::Function;
  return for_each_line(call, axis,
                       call.outlet({call.with_input(kMul, 1), call.with_input(kAdd, 2)}),
                       [=](const float* in, float* out, int64_t length) {
                         simd::standardise(in, out, length, epsilon, centres);
                       });
}

}  // namespace

const simd::Floats& FastCall::operator[](size_t index) const {
  static const simd::Floats absent;
  return index < inputs.size() && inputs[index] != nullptr ? *inputs[index] : absent;
}

simd::Stage FastCall::with_input(simd::Function function, size_t index, int64_t inner) const {
  const simd::Floats& input = (*this)[index];
  if (!input) return {};
  return {.function = function, .operand = &input, .spread = {input.size(), inner}};
}

simd::Outlet FastCall::outlet(std::initializer_list<simd::Stage> own) const {
  return {result, own, tail};
}

// Clipping before rounding gives the same, if the clipped numbers are rounded too.
simd::BoundedOutlet FastCall::bounded_outlet() const {
  using enum simd::Function;
  const auto clip = std::ranges::find_if(
      tail, [](const simd::Stage& stage) { return stage.function != kIdentity; });
  const bool clips = clip != tail.end() && (clip->function == kRelu || clip->function == kClip);
  if (!clips ||
      (!clip->rounds && std::any_of(tail.begin(), clip, std::mem_fn(&simd::Stage::rounds))))
    return {{}, {result, {}, tail}};
  const simd::Bounds bounds =
      clip->function == kRelu ? simd::Bounds{.lowest = 0} : simd::Bounds{clip->alpha, clip->beta};
  return {bounds,
          {result, std::array{simd::Stage{.rounds = clip->rounds}}, {clip + 1, tail.end()}}};
}

FastKernel fast_kernel_for(const Node& node) {
  if (node.as<ChannelsLastPool>() != nullptr) return fast_channels_last_pool;
  if (!is_fp32_or_fp16(node.output()) || !node.output().type().is_ranked()) return nullptr;
  if (node.as<Linear>() != nullptr) return fast_linear;
  if (node.as<Conv>() != nullptr) return fast_conv;
  if (node.as<PackedLayer>() != nullptr) return fast_packed_layer;
  if (node.as<Interpolate>() != nullptr) return fast_interpolate;
  if (node.as<LayerNorm>() != nullptr) return fast_layer_norm;
  if (node.as<RmsNorm>() != nullptr) return fast_rms_norm;
  if (const auto* op = node.as<MatMul>()) return op->transpose_a ? nullptr : fast_matmul;
  if (const auto* op = node.as<Pool>())
    return op->kind == Pool::Kind::kMax ? fast_max_pool : nullptr;
  if (const auto* op = node.as<Softmax>())
    return op->axis + 1 == node.output().rank() ? fast_softmax : nullptr;
  if (const auto* op = node.as<Attention>())
    return op->cap > 0 || op->causal || op->has_window() ? nullptr : fast_attention;
  return nullptr;
}

bool fast_copy(const Op& /*op*/, const FastCall& call) {
  const simd::Outlet outlet = call.outlet();
  const int64_t size = call.result.size();
  parallel_for((size + kPiece - 1) / kPiece, 2 * kPiece, [&](int64_t first, int64_t last) {
    const int64_t start = first * kPiece;
    copy_run(call[0], start, std::min(last * kPiece, size) - start, outlet, start);
  });
  return true;
}

bool fast_gather(const Op& /*op*/, const FastCall& call) {
  const Ints rows = call[1].codes().to_ints();
  const auto is_outside = [&](int64_t row) { return row < 0 || row >= call[0].dim(0); };
  if (std::ranges::any_of(rows, is_outside)) return false;
  const int64_t length = call.result.size() / std::ssize(rows);
  const simd::Outlet outlet = call.outlet();
  parallel_for(std::ssize(rows), 2 * length, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      copy_run(call[0], rows[i] * length, length, outlet, i * length);
  });
  return true;
}

bool fast_softmax(const Op& op, const FastCall& call) {
  return for_each_line(call, op.as<Softmax>()->axis, call.outlet(), simd::softmax);
}

bool fast_layer_norm(const Op& op, const FastCall& call) {
  const LayerNorm& norm = *op.as<LayerNorm>();
  return normalise(call, norm.axis, norm.epsilon, /*centres=*/true);
}

bool fast_rms_norm(const Op& op, const FastCall& call) {
  return normalise(call, call.result.rank() - 1, op.as<RmsNorm>()->epsilon, /*centres=*/false);
}

}  // namespace pippin
