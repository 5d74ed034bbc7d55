#include "ops/reduce.h"

#include <array>
#include <cmath>
#include <numeric>

#include "runtime/arithmetic.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

constexpr int64_t kWidestColumns = 256;
constexpr int64_t kExtremeLanes = 16;

/// Floats are summed as doubles, so that long sums lose nothing.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, T, double>;

template <class T>
T extreme(DType dtype, bool highest) {
  const double bound = highest ? highest_value(dtype) : lowest_value(dtype);
  if (is_float(dtype)) return static_cast<T>(bound * INFINITY);
  return Tensor::scalar(bound, dtype_of<T>()).template to_vector<T>().front();
}

template <class T, class Step>
Total<T> fold_line(const T* x, const Around& shape, Total<T> total, Step step) {
  for (int64_t i = 0; i < shape.length; ++i)
    total = step(total, static_cast<Total<T>>(x[i * shape.inner]));
  return total;
}

/// A minimum or a maximum of neighbours, in lanes that vectorise. Which zero or NaN wins may differ
/// from `fold_line`'s.
template <class Step>
float extreme_of_line(const float* x, int64_t count, Step step) {
  std::array<float, kExtremeLanes> lanes;
  std::copy_n(x + count - kExtremeLanes, kExtremeLanes, lanes.begin());
  for (int64_t i = 0; i + kExtremeLanes <= count; i += kExtremeLanes) {
#pragma GCC unroll 1
    for (int64_t j = 0; j < kExtremeLanes; ++j) lanes[j] = step(lanes[j], x[i + j]);
  }
  return std::accumulate(lanes.begin() + 1, lanes.end(), lanes[0], step);
}

/// Four sums side by side, since one alone would wait for each addition in turn.
template <class T>
Total<T> sum_line(const T* x, const Around& shape) {
  std::array<Total<T>, 4> sums{};
  int64_t i = 0;
  for (; i + 4 <= shape.length; i += 4) {
    for (int64_t j = 0; j < 4; ++j)
      sums[j] = scalar::kAdd(sums[j], static_cast<Total<T>>(x[(i + j) * shape.inner]));
  }
  for (; i < shape.length; ++i)
    sums[0] = scalar::kAdd(sums[0], static_cast<Total<T>>(x[i * shape.inner]));
  return scalar::kAdd(scalar::kAdd(sums[0], sums[1]), scalar::kAdd(sums[2], sums[3]));
}

template <class T>
Total<T> reduce_line(Reduce::Kind kind, const T* x, const Around& shape, T lowest, T highest) {
  using enum Reduce::Kind;
  using S = Total<T>;
  const auto add_square = [](S sum, S value) {
    return scalar::kAdd(sum, scalar::kMul(value, value));
  };
  switch (kind) {
    case kSum: return sum_line(x, shape);
    case kProd: return fold_line(x, shape, 1, scalar::kMul);
    case kMin: return fold_line(x, shape, highest, scalar::kMin);
    case kMax: return fold_line(x, shape, lowest, scalar::kMax);
    case kMean:
      if (std::is_integral_v<T> && shape.length == 0) return 0;
      return sum_line(x, shape) / static_cast<S>(shape.length);
    case kL1:
      return fold_line(x, shape, 0,
                       [](S sum, S value) { return scalar::kAdd(sum, scalar::kAbs(value)); });
    case kSumSquare: return fold_line(x, shape, 0, add_square);
    case kL2: return static_cast<S>(std::sqrt(fold_line(x, shape, 0, add_square)));
    default:
      const S largest = fold_line(x, shape, lowest, scalar::kMax);
      if (!std::isfinite(static_cast<double>(largest))) return largest;
      const auto add_exp = [=](S sum, S value) {
        return sum + static_cast<S>(std::exp(value - largest));
      };
      return largest + static_cast<S>(std::log(fold_line(x, shape, 0, add_exp)));
  }
}

/// `width` neighbouring lines at once, a row at a time. Their sums have the bits of `sum_line`'s.
template <class T>
void reduce_columns(Reduce::Kind kind, const T* x, const Around& shape, int64_t width, T lowest,
                    T* out) {
  if (kind == Reduce::Kind::kMax) {
    std::fill_n(out, width, lowest);
    for (int64_t i = 0; i < shape.length; ++i)
      std::transform(out, out + width, x + i * shape.inner, out, scalar::kMax);
    return;
  }
  std::array<std::array<Total<T>, kWidestColumns>, 4> sums;
  for (auto& row : sums) std::fill_n(row.begin(), width, 0);
  for (int64_t i = 0; i < shape.length; ++i) {
    Total<T>* row = sums[i < shape.length / 4 * 4 ? i % 4 : 0].data();
    for (int64_t j = 0; j < width; ++j) row[j] += x[i * shape.inner + j];
  }
  const auto divisor = static_cast<Total<T>>(kind == Reduce::Kind::kMean ? shape.length : 1);
  for (int64_t j = 0; j < width; ++j)
    out[j] = static_cast<T>(((sums[0][j] + sums[1][j]) + (sums[2][j] + sums[3][j])) / divisor);
}

template <class T>
void reduce_by_rows(Reduce::Kind kind, const T* x, const Around& shape, T lowest, T* out) {
  const int64_t width = std::min(shape.inner, kWidestColumns);
  const int64_t strips = (shape.inner + width - 1) / width;
  parallel_for(shape.outer * strips, shape.length * width, [&](int64_t first, int64_t last) {
    for (int64_t item = first; item < last; ++item) {
      const int64_t left = item % strips * width;
      const int64_t line = item / strips * shape.inner + left;
      reduce_columns(kind, x + shape.start(line), shape, std::min(width, shape.inner - left),
                     lowest, out + line);
    }
  });
}

Tensor run_reduce(const Reduce& op, const Call& call) {
  Tensor input = call[0];
  const int64_t count = std::ssize(op.axes);
  int64_t first = op.axes.front();
  if (op.axes.back() - first >= count) {
    input = permuted(input, chain(other_axes(op.axes, input.rank()), op.axes));
    first = input.rank() - count;
  }
  const Around shape(input.shape(), first, first + count);
  const bool needs_reals = op.kind == Reduce::Kind::kL2 || op.kind == Reduce::Kind::kLogSumExp;
  const DType dtype = needs_reals && !is_float(call.dtype()) ? DType::kFloat64 : call.dtype();
  const bool takes_lanes = (op.kind == Reduce::Kind::kMax || op.kind == Reduce::Kind::kMin) &&
                           !call.portable && shape.inner == 1 && shape.length >= 2 * kExtremeLanes;
  return with_compute_type(dtype, [&]<class T>(T) {
    const Tensor x = as<T>(input);
    const T lowest = extreme<T>(dtype, false);
    const T highest = extreme<T>(dtype, true);
    Tensor result(dtype_of<T>(), call.shape());
    if constexpr (std::is_same_v<T, float>) {
      using enum Reduce::Kind;
      if (shape.inner >= 4 && (op.kind == kSum || op.kind == kMean || op.kind == kMax)) {
        reduce_by_rows(op.kind, x.data<T>(), shape, lowest, result.mutable_data<T>());
        return result;
      }
    }
    parallel_for(shape.lines(), 2 * shape.length, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const T* values = x.data<T>() + shape.start(line);
        T& out = result.mutable_data<T>()[line];
        if constexpr (std::is_same_v<T, float>) {
          if (takes_lanes) {
            out = op.kind == Reduce::Kind::kMax
                      ? extreme_of_line(values, shape.length, scalar::kMax)
                      : extreme_of_line(values, shape.length, scalar::kMin);
            continue;
          }
        }
        out = static_cast<T>(reduce_line(op.kind, values, shape, lowest, highest));
      }
    });
    return result;
  });
}

template <class T, class Beats>
int64_t best_of_line(const T* values, const Around& shape, Beats beats) {
  int64_t best = 0;
  T leader = values[0];
  for (int64_t i = 1; i < shape.length; ++i) {
    const T candidate = values[i * shape.inner];
    best += (i - best) * static_cast<int64_t>(beats(candidate, leader));  // Without a branch.
    leader = beats(candidate, leader) ? candidate : leader;
  }
  return best;
}

Tensor run_arg_reduce(const ArgReduce& op, const Call& call) {
  const Around shape(call[0].shape(), op.axis);
  Tensor result(DType::kInt64, call.shape());
  with_compute_type(call[0].dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    parallel_for(shape.lines(), 2 * shape.length, [&](int64_t first, int64_t last) {
      for (int64_t line = first; line < last; ++line) {
        const T* values = x.data<T>() + shape.start(line);
        result.mutable_data<int64_t>()[line] = op.kind == ArgReduce::Kind::kMax
                                                   ? best_of_line(values, shape, std::greater<T>())
                                                   : best_of_line(values, shape, std::less<T>());
      }
    });
  });
  return result;
}

Tensor run_cum_sum(const CumSum& op, const Call& call) {
  const Around shape(call.shape(), op.axis);
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    Tensor result(dtype_of<T>(), x.shape());
    for (int64_t line = 0; line < shape.lines(); ++line) {
      T sum = 0;
      for (int64_t i = 0; i < shape.length; ++i) {
        const int64_t index =
            shape.start(line) + (op.reverse ? shape.length - 1 - i : i) * shape.inner;
        const T with_own = sum + x.data<T>()[index];
        result.mutable_data<T>()[index] = op.exclusive ? sum : with_own;
        sum = with_own;
      }
    }
    return result;
  });
}

}  // namespace

void add_reduce_kernels(KernelTable& table) {
  table.add(run_reduce);
  table.add(run_arg_reduce);
  table.add(run_cum_sum);
}

}  // namespace pippin
