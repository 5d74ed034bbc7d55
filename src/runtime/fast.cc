#include "runtime/fast.h"

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/transformer.h"
#include "runtime/simd/lines.h"

namespace pippin {
namespace {

constexpr int64_t kPiece = 1024;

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
  parallel_for(call.result.size() / length, 4 * length, [&](int64_t first, int64_t last) {
    Tensor scratch(DType::kFloat32, {length + simd::kSlack});
    auto* line = scratch.mutable_data<float>();
    for (int64_t start = first * length; start < last * length; start += length) {
      work(call[0].read(start, length, line), line, length);
      outlet.put(start, length, line);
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
  return index < inputs.size() ? inputs[index] : absent;
}

simd::Stage FastCall::with_input(simd::Function function, size_t index, int64_t inner) const {
  const simd::Floats& input = (*this)[index];
  if (!input) return {};
  return {.function = function, .operand = &input, .spread = {element_count(input.shape()), inner}};
}

simd::Outlet FastCall::outlet(std::initializer_list<simd::Stage> own) const {
  return {result, own, tail};
}

FastKernel fast_kernel_for(const Node& node) {
  if (!is_fp32_or_fp16(node.output()) || !node.output().type().is_ranked()) return nullptr;
  if (node.as<Linear>() != nullptr) return fast_linear;
  if (node.as<Conv>() != nullptr) return fast_conv;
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
