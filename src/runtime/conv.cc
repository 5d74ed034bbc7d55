#include "ops/conv.h"

#include <cmath>
#include <limits>

#include "base/checked.h"
#include "runtime/arithmetic.h"
#include "runtime/gemm.h"
#include "runtime/kernel.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

/// Elements of the matrix into which a convolution unfolds its input, a tile at a time.
constexpr int64_t kTileElements = 1 << 17;

/// Which element of an input plane each position of the kernel meets at each position of an output
/// plane. It works a row at a time, so one form serves any number of spatial axes.
class Windows {
 public:
  /// At kernel position `tap`, outputs `out`, `out + 1`, ... meet inputs `in`, `in + step()`, ...
  struct Segment {
    int64_t tap;
    int64_t out;
    int64_t in;
    int64_t count;
  };

  Windows(const Shape& input, const Shape& output, Ints kernel, Ints strides, Ints dilations,
          Ints pads)
      : input_(sublist(input, 2)),
        output_(sublist(output, 2)),
        kernel_(std::move(kernel)),
        strides_(std::move(strides)),
        dilations_(std::move(dilations)),
        pads_(std::move(pads)) {}

  int64_t input_size() const { return element_count(input_); }
  int64_t output_size() const { return element_count(output_); }
  int64_t taps() const { return element_count(kernel_); }
  int64_t step() const { return strides_.back(); }
  bool is_pointwise() const { return taps() == 1 && all_equal(strides_, 1) && all_equal(pads_, 0); }

  /// The segments of the outputs from `first` up to `last`, with `out` counted from `first`.
  std::vector<Segment> segments(int64_t first, int64_t last) const {
    std::vector<Segment> found;
    const int64_t width = output_.back();
    const int64_t count = taps();
    for (int64_t row = first / width; row * width < last; ++row) {
      for (int64_t tap = 0; tap < count; ++tap) {
        const int64_t row_start = input_row(row, tap / kernel_.back());
        const int64_t shift = tap % kernel_.back() * dilations_.back() - pads_[kernel_.size() - 1];
        const int64_t begin =
            std::max({-floor_quotient(shift, step()), first - row * width, int64_t{0}});
        const int64_t end = std::min(
            {floor_quotient(input_.back() - 1 - shift, step()) + 1, last - row * width, width});
        if (row_start < 0 || begin >= end) continue;
        found.push_back(
            {tap, row * width + begin - first, row_start + shift + begin * step(), end - begin});
      }
    }
    return found;
  }

 private:
  /// Where the input's row starts, or -1 in the padding.
  int64_t input_row(int64_t output_row, int64_t kernel_row) const {
    int64_t offset = 0;
    int64_t stride = input_.back();
    for (int64_t axis = std::ssize(kernel_) - 2; axis >= 0; --axis) {
      const int64_t index = output_row % output_[axis] * strides_[axis] +
                            kernel_row % kernel_[axis] * dilations_[axis] - pads_[axis];
      if (index < 0 || index >= input_[axis]) return -1;
      offset += index * stride;
      stride *= input_[axis];
      output_row /= output_[axis];
      kernel_row /= kernel_[axis];
    }
    return offset;
  }

  Shape input_;
  Shape output_;
  Ints kernel_;
  Ints strides_;
  Ints dilations_;
  Ints pads_;
};

using Segments = std::vector<Windows::Segment>;

/// out[i] = combine(out[i], in[i * step]), with a loop of its own for the step that vectorises.
template <class T, class Combine>
void sweep(T* out, const T* in, int64_t count, int64_t step, Combine combine) {
  if (step == 1) {
    for (int64_t i = 0; i < count; ++i) out[i] = combine(out[i], in[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = combine(out[i], in[i * step]);
  }
}

template <class T>
Tensor filled_with_bias(const Tensor& bias, const Shape& shape) {
  if (!bias) return Tensor::zeros(dtype_of<T>(), shape);
  Ints strides(shape.size());
  strides[1] = 1;
  return strided_copy(as<T>(bias), shape, strides);
}

template <class T>
void convolve_depthwise(const Windows& windows, const Tensor& x, const Tensor& weight, Tensor& y) {
  const int64_t in_size = windows.input_size();
  const int64_t out_size = windows.output_size();
  const int64_t taps = windows.taps();
  const Segments segments = windows.segments(0, out_size);
  parallel_for(y.dim(0) * y.dim(1), out_size * taps, [&](int64_t first, int64_t last) {
    for (int64_t plane = first; plane < last; ++plane) {
      const T* in = x.data<T>() + plane / (y.dim(1) / x.dim(1)) * in_size;
      const T* filter = weight.data<T>() + plane % y.dim(1) * taps;
      T* out = y.mutable_data<T>() + plane * out_size;
      for (const Windows::Segment& s : segments) {
        sweep(out + s.out, in + s.in, s.count, windows.step(),
              [factor = filter[s.tap]](T sum, T value) { return sum + factor * value; });
      }
    }
  });
}

/// A row for each channel and tap, with what the `width` outputs from `start` on meet there.
template <class T>
Tensor unfold(const Windows& windows, const T* planes, int64_t channels, int64_t start,
              int64_t width) {
  const int64_t in_size = windows.input_size();
  const int64_t block = windows.taps() * width;
  const Segments segments = windows.segments(start, start + width);
  Tensor unfolded(dtype_of<T>(), {channels, block});
  parallel_for(channels, 4 * block, [&](int64_t first, int64_t last) {
    for (int64_t channel = first; channel < last; ++channel) {
      T* rows = unfolded.mutable_data<T>() + channel * block;
      std::fill_n(rows, block, 0);
      for (const Windows::Segment& s : segments) {
        sweep(rows + s.tap * width + s.out, planes + channel * in_size + s.in, s.count,
              windows.step(), [](T, T value) { return value; });
      }
    }
  });
  return unfolded;
}

template <class T>
Tensor convolve(const Windows& windows, int64_t groups, const Call& call) {
  const Tensor x = as<T>(call[0]);
  const Tensor weight = as<T>(call[1]);
  const Tensor bias = bias_or_zeros<T>(call[2], weight.dim(0));
  Tensor y(dtype_of<T>(), call.shape());
  const int64_t in_size = windows.input_size();
  const int64_t out_size = windows.output_size();
  const int64_t channels = weight.dim(1);
  const int64_t filters = weight.dim(0) / groups;
  const int64_t depth = channels * windows.taps();
  const int64_t widest = std::max<int64_t>(kTileElements / std::max<int64_t>(depth, 1), 256);
  const int64_t tiles = windows.is_pointwise() ? 1 : (out_size + widest - 1) / widest;
  const int64_t tile = (out_size + tiles * 16 - 1) / (tiles * 16) * 16;  // Whole vectors.

  const auto convolve_tile = [&](int64_t item) {
    const int64_t group = item / tiles;  // Counted through the whole batch.
    const int64_t start = item % tiles * tile;
    const int64_t width = std::min(tile, out_size - start);
    if (width <= 0) return;
    const T* planes = x.data<T>() + group * channels * in_size;
    const Tensor unfolded =
        windows.is_pointwise() ? Tensor() : unfold(windows, planes, channels, start, width);
    const int64_t first_filter = group % groups * filters;
    gemm<T>({.rows = filters,
             .columns = width,
             .depth = depth,
             .a = {weight.data<T>() + first_filter * depth, depth},
             .b = {unfolded ? unfolded.data<T>() : planes, width},
             .c = {y.mutable_data<T>() + group * filters * out_size + start, out_size},
             .bias = {bias.data<T>() + first_filter, 1, 0}},
            call.portable);
  };
  parallel_for(y.dim(0) * groups * tiles, tile * depth * (1 + filters / 16),
               [&](int64_t first, int64_t last) {
                 for (int64_t item = first; item < last; ++item) convolve_tile(item);
               });
  return y;
}

Tensor run_conv(const Conv& op, const Call& call) {
  const bool is_depthwise = call[1].dim(1) == 1 && call[1].dim(0) <= 4 * op.groups;
  const Windows windows(call[0].shape(), call.shape(), sublist(call[1].shape(), 2), op.strides,
                        op.dilations, op.pads);
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    if (!is_depthwise) return convolve<T>(windows, op.groups, call);
    Tensor y = filled_with_bias<T>(call[2], call.shape());
    convolve_depthwise<T>(windows, as<T>(call[0]), as<T>(call[1]), y);
    return y;
  });
}

// The windows are those of the convolution that it undoes, so its input and output swap roles.
Tensor run_conv_transpose(const ConvTranspose& op, const Call& call) {
  const Windows windows(call.shape(), call[0].shape(), sublist(call[1].shape(), 2), op.strides,
                        op.dilations, op.pads);
  const int64_t in_size = windows.output_size();
  const int64_t plane = windows.input_size();
  const int64_t taps = windows.taps();
  const int64_t channels = call[1].dim(0) / op.groups;
  const int64_t filters = call[1].dim(1);
  const int64_t tile = std::max<int64_t>(8 * kTileElements / (filters * taps), 256);
  return with_ring_type(call.dtype(), [&]<class T>(T) {
    const Tensor x = as<T>(call[0]);
    const Tensor weight = as<T>(call[1]);
    Tensor y = filled_with_bias<T>(call[2], call.shape());
    std::vector<T> spread;
    for (int64_t start = 0; start < in_size; start += tile) {
      const int64_t width = std::min(tile, in_size - start);
      const Segments segments = windows.segments(start, start + width);
      for (int64_t group = 0; group < x.dim(0) * op.groups; ++group) {
        spread.resize(filters * taps * width);
        const Matrix<const T> filter_rows{
            weight.data<T>() + group % op.groups * channels * filters * taps, filters * taps};
        gemm<T>({.rows = filters * taps,
                 .columns = width,
                 .depth = channels,
                 .a = filter_rows.transposed(),
                 .b = {x.data<T>() + group * channels * in_size + start, in_size},
                 .c = {spread.data(), width}},
                call.portable);
        parallel_for(filters, taps * width, [&](int64_t first, int64_t last) {
          for (int64_t filter = first; filter < last; ++filter) {
            T* out = y.mutable_data<T>() + (group * filters + filter) * plane;
            for (const Windows::Segment& s : segments) {
              const T* in = &spread[(filter * taps + s.tap) * width + s.out];
              for (int64_t i = 0; i < s.count; ++i) out[s.in + i * windows.step()] += in[i];
            }
          }
        });
      }
    }
    return y;
  });
}

Tensor run_pool(const Pool& op, const Call& call) {
  const Windows windows(call[0].shape(), call.shape(), op.kernel, op.strides, op.dilations,
                        op.pads);
  const int64_t in_size = windows.input_size();
  const int64_t out_size = windows.output_size();
  const Segments segments = windows.segments(0, out_size);
  const bool averages = op.kind == Pool::Kind::kAverage;
  // Doubles hold every integer that pooling meets in practice.
  return with_real_type(is_float(call.dtype()) ? call.dtype() : DType::kFloat64, [&]<class T>(T) {
    std::vector<T> counts(out_size, op.count_pads ? windows.taps() : 0);
    for (const Windows::Segment& s : segments) {
      for (int64_t i = 0; i < s.count && !op.count_pads; ++i) ++counts[s.out + i];
    }
    const Tensor x = as<T>(call[0]);
    Tensor y(dtype_of<T>(), call.shape());
    parallel_for(y.dim(0) * y.dim(1), out_size * windows.taps(), [&](int64_t first, int64_t last) {
      for (int64_t plane = first; plane < last; ++plane) {
        const T* in = x.data<T>() + plane * in_size;
        T* out = y.mutable_data<T>() + plane * out_size;
        std::fill_n(out, out_size, averages ? 0 : -std::numeric_limits<T>::infinity());
        for (const Windows::Segment& s : segments) {
          if (averages) sweep(out + s.out, in + s.in, s.count, windows.step(), scalar::kAdd);
          if (!averages) sweep(out + s.out, in + s.in, s.count, windows.step(), scalar::kMax);
        }
        if (averages) sweep(out, counts.data(), out_size, 1, std::divides<T>());
      }
    });
    return y;
  });
}

}  // namespace

void add_conv_kernels(KernelTable& table) {
  table.add(run_conv);
  table.add(run_conv_transpose);
  table.add(run_pool);
}

}  // namespace pippin
