#include "ops/norm.h"

#include <cmath>

#include "runtime/kernel.h"

namespace pippin {
namespace {

Tensor run_softmax(const Softmax& op, const Call& call) {
  const Around shape(call.shape(), op.axis);
  const int64_t end = shape.length * shape.inner;
  return with_real_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    Tensor y(dtype_of<T>(), x.shape());
    parallel_for(shape.lines(), 8 * shape.length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const T* in = x.data<T>() + shape.start(line);
        T* out = y.mutable_data<T>() + shape.start(line);
        T largest = in[0];
        double sum = 0;
        for (int64_t i = 0; i < end; i += shape.inner) largest = std::max(largest, in[i]);
        for (int64_t i = 0; i < end; i += shape.inner) sum += out[i] = std::exp(in[i] - largest);
        for (int64_t i = 0; i < end; i += shape.inner) out[i] /= static_cast<T>(sum);
      }
    });
    return y;
  });
}

template <class T>
void standardise_row(const T* in, T* out, int64_t length, double epsilon) {
  double sum = 0;
  double squares = 0;
  for (int64_t i = 0; i < length; ++i) sum += in[i];
  const double mean = sum / static_cast<double>(length);
  for (int64_t i = 0; i < length; ++i) squares += (in[i] - mean) * (in[i] - mean);
  const double scale = 1 / std::sqrt(squares / static_cast<double>(length) + epsilon);
  for (int64_t i = 0; i < length; ++i) out[i] = static_cast<T>((in[i] - mean) * scale);
}

Tensor run_layer_norm(const LayerNorm& op, const Call& call) {
  const Around shape(call.shape(), op.axis, call[0].rank());
  const int64_t length = shape.length;
  return with_real_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    const Tensor gamma = as<T>(call[1]);
    const Tensor beta = as<T>(call[2]);
    Tensor y(dtype_of<T>(), x.shape());
    parallel_for(shape.outer, 4 * length, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) {
        const T* in = x.data<T>() + row * length;
        T* out = y.mutable_data<T>() + row * length;
        standardise_row(in, out, length, op.epsilon);
        if (gamma) std::transform(out, out + length, gamma.data<T>(), out, std::multiplies<T>());
        if (beta) std::transform(out, out + length, beta.data<T>(), out, std::plus<T>());
      }
    });
    return y;
  });
}

}  // namespace

void add_norm_kernels(KernelTable& table) {
  table.add(run_softmax);
  table.add(run_layer_norm);
}

}  // namespace pippin
