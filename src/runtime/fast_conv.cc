// Each padded input plane is dealt into one phase for each offset within a stride. Every tap then
// reads one phase at a fixed distance from the output's place, and a row of outputs meets a run.
#include <cmath>
#include <utility>

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/conv.h"
#include "runtime/fast.h"
#include "runtime/simd/lines.h"
#include "runtime/simd/product.h"

namespace pippin {
namespace {

using simd::Floats;

/// Each list has one entry a spatial axis, but `pads` has two.
struct Window {
  Ints input;
  Ints output;
  Ints kernel;
  const Ints& strides;
  const Ints& dilations;
  const Ints& pads;

  int64_t rank() const { return std::ssize(input); }
  int64_t padded(int64_t axis) const { return pads[axis] + input[axis] + pads[rank() + axis]; }

  /// Not if the phases would be mostly padding that nothing reads.
  bool suits_phases() const {
    double size = 1;
    for (int64_t axis = 0; axis < rank(); ++axis)
      size *= static_cast<double>(padded(axis)) + static_cast<double>(strides[axis]);
    const int64_t needed = element_count(input) + element_count(output) + element_count(kernel);
    return sorted(pads).front() >= 0 && element_count(input) > 0 &&
           size <= 16 * static_cast<double>(needed) + 4096;
  }
};

class Phases {
 public:
  explicit Phases(const Window& window)
      : window_(window), pitches_(window.rank()), phase_pitches_(window.rank()) {
    const int64_t last = window.rank() - 1;
    for (int64_t axis = last; axis >= 0; --axis) {
      pitches_[axis] = size;
      size *= (window.padded(axis) + window.strides[axis] - 1) / window.strides[axis];
    }
    for (int64_t axis = last; axis >= 0; --axis) {
      phase_pitches_[axis] = size;
      size *= window.strides[axis];
    }
    for (int64_t axis = 0; axis <= last; ++axis) {
      taps = extended(taps, axis, window.kernel[axis], 0, window.dilations[axis]);
      if (axis == last) break;
      input_rows_ = extended(input_rows_, axis, window.input[axis], window.pads[axis], 1);
      output_rows = extended(output_rows, axis, window.output[axis], 0, window.strides[axis]);
    }
    const int64_t phases = std::min(window.strides[last], window.input[last]);
    first_columns_ = extended({0}, last, phases, window.pads[last], 1);
  }

  /// Leaves the padding as it is. `scratch` has room for the plane, and slack.
  void deal(const Floats& x, int64_t plane, float* scratch, float* phases) const {
    const int64_t width = window_.input.back();
    const int64_t step = window_.strides.back();
    const float* in = x.read(plane * input_size(), input_size(), scratch);
    for (const int64_t row : input_rows_) {
      for (int64_t first = 0; first < std::ssize(first_columns_); ++first) {
        float* out = phases + row + first_columns_[first];
        if (step == 1) {
          std::copy_n(in, width, out);
        } else if (step == 2) {  // A loop of its own, which vectorises.
          for (int64_t i = 0; i < (width - first + 1) / 2; ++i) out[i] = in[first + 2 * i];
        } else {
          for (int64_t i = first; i < width; i += step) *out++ = in[i];
        }
      }
      in += width;
    }
  }

  int64_t input_size() const { return std::ssize(input_rows_) * window_.input.back(); }
  int64_t output_width() const { return window_.output.back(); }
  int64_t output_size() const { return std::ssize(output_rows) * output_width(); }

  int64_t size = 1;     ///< Of all the phases of a plane.
  Ints taps{0};         ///< How far each lies from an output's place.
  Ints output_rows{0};  ///< The place of each row's first output.

 private:
  /// Each of `places`, at `count` positions along one more axis of the padded plane.
  Ints extended(const Ints& places, int64_t axis, int64_t count, int64_t first,
                int64_t step) const {
    const int64_t stride = window_.strides[axis];
    Ints more;
    more.reserve(places.size() * count);
    for (const int64_t place : places) {
      for (int64_t at = first; at < first + count * step; at += step)
        more.push_back(place + at % stride * phase_pitches_[axis] + at / stride * pitches_[axis]);
    }
    return more;
  }

  const Window& window_;
  Ints pitches_;
  Ints phase_pitches_;
  Ints input_rows_{0};
  Ints first_columns_;  ///< Of an input row, in each phase.
};

/// Copies in whole pieces of a fixed size, so both ends need slack.
void copy_roughly(const float* in, int64_t count, float* out) {
  for (int64_t i = 0; i < count; i += simd::kSlack)
    std::memcpy(out + i, in + i, simd::kSlack * sizeof(float));
}

/// A row for each channel and tap, with what each output meets there.
class UnfoldedRows : public simd::Rows {
 public:
  UnfoldedRows(const Phases& phases, const float* planes) : phases_(phases), planes_(planes) {}

  const float* read(int64_t row, int64_t first, int64_t count, float* scratch) const override {
    const int64_t taps = std::ssize(phases_.taps);
    const int64_t width = phases_.output_width();
    const float* in = planes_ + row / taps * phases_.size + phases_.taps[row % taps];
    const int64_t* place = &phases_.output_rows[first / width];
    int64_t skipped = first % width;
    if (skipped + count <= width) return in + *place + skipped;
    for (int64_t done = 0; done < count; done += width - std::exchange(skipped, 0))
      copy_roughly(in + *place++ + skipped, std::min(width - skipped, count - done),
                   scratch + done);
    return scratch;
  }

 private:
  const Phases& phases_;
  const float* planes_;
};

Tensor dealt(const Phases& phases, const Floats& x) {
  const int64_t planes = x.dim(0) * x.dim(1);
  Tensor all(DType::kFloat32, {planes * phases.size + simd::kSlack});
  parallel_for(planes, 2 * phases.size, [&](int64_t first, int64_t last) {
    Tensor scratch(DType::kFloat32, {phases.input_size() + simd::kSlack});
    for (int64_t plane = first; plane < last; ++plane) {
      float* out = all.mutable_data<float>() + plane * phases.size;
      std::fill_n(out, phases.size, 0);
      phases.deal(x, plane, scratch.mutable_data<float>(), out);
    }
  });
  return all;
}

/// For results whose every plane comes from one plane of the input. `slide(plane, in, out, count)`
/// goes over that as one long line, and makes some results between the rows that are dropped.
template <class Slide>
void slide_over_planes(const Phases& phases, const FastCall& call, float padding,
                       const simd::Outlet& outlet, Slide slide) {
  const int64_t width = phases.output_width();
  const int64_t count = phases.output_rows.back() + width;
  const int64_t size = phases.output_size();
  const int64_t copies = call.shape()[1] / call[0].dim(1);
  const int64_t cost = count * (std::ssize(phases.taps) + 8) / 16;
  parallel_for(call.result.size() / size, cost, [&](int64_t first, int64_t last) {
    const std::array lengths{phases.size + simd::kOverrun, count + simd::kOverrun,
                             std::max(size, phases.input_size()) + simd::kSlack};
    Tensor scratch(DType::kFloat32, {lengths[0] + lengths[1] + lengths[2]});
    auto* in = scratch.mutable_data<float>();
    float* line = in + lengths[0];
    float* dense = line + lengths[1];
    std::fill_n(in, lengths[0], padding);
    for (int64_t plane = first; plane < last; ++plane) {
      phases.deal(call[0], plane / copies, dense, in);
      slide(plane, in, line, count);
      for (int64_t row = 0; row < std::ssize(phases.output_rows); ++row)
        copy_roughly(line + phases.output_rows[row], width, dense + row * width);
      outlet.put(plane * size, size, dense);
    }
  });
}

void convolve_depthwise(const Phases& phases, const FastCall& call, const simd::Outlet& outlet) {
  const int64_t filters = call[1].dim(0);
  const int64_t taps = std::ssize(phases.taps);
  Tensor scratch(DType::kFloat32, {filters * taps + simd::kSlack});
  const float* weights = call[1].read(0, filters * taps, scratch.mutable_data<float>());
  slide_over_planes(
      phases, call, 0, outlet, [&](int64_t plane, const float* in, float* out, int64_t count) {
        simd::weighted_sum(in, phases.taps, weights + plane % filters * taps, out, count);
      });
}

/// `rows_from(channel)` gives the unfolded input from that channel of the whole batch on.
template <class RowsFrom>
void convolve(int64_t groups, int64_t size, const FastCall& call, const simd::Outlet& outlet,
              RowsFrom rows_from) {
  const Floats& weight = call[1];
  const int64_t filters = weight.dim(0) / groups;
  const int64_t depth = element_count(weight.shape()) / weight.dim(0);
  simd::for_each_product(call[0].dim(0) * groups, (filters + 8) * size * depth, [&](int64_t group) {
    const auto put = [&](int64_t filter, int64_t first, int64_t count, const float* values) {
      outlet.put((group * filters + filter) * size + first, count, values);
    };
    const simd::StoredRows own(weight, group % groups * filters * depth, depth);
    simd::multiply({filters, size, depth, own, rows_from(group * weight.dim(1)), false, put});
  });
}

}  // namespace

bool fast_conv(const Op& op, const FastCall& call) {
  const Conv& conv = *op.as<Conv>();
  const Floats& x = call[0];
  const Window window{sublist(x.shape(), 2), sublist(call.shape(), 2), sublist(call[1].shape(), 2),
                      conv.strides,          conv.dilations,           conv.pads};
  if (!window.suits_phases() || x.dim(1) == 0) return false;
  const int64_t size = element_count(window.output);
  const simd::Outlet outlet = call.outlet({call.with_input(simd::Function::kAdd, 2, size)});
  const bool is_pointwise =
      all_equal(window.kernel, 1) && all_equal(conv.strides, 1) && all_equal(conv.pads, 0);
  if (call[1].dim(1) == 1 && call[1].dim(0) <= 4 * conv.groups) {
    convolve_depthwise(Phases(window), call, outlet);
  } else if (is_pointwise && size == 1 && conv.groups == 1) {
    return fast_linear(op, call);
  } else if (is_pointwise) {
    convolve(conv.groups, size, call, outlet,
             [&](int64_t channel) { return simd::StoredRows(x, channel * size, size); });
  } else {
    const Phases phases(window);
    const Tensor planes = dealt(phases, x);
    convolve(conv.groups, size, call, outlet, [&](int64_t channel) {
      return UnfoldedRows(phases, planes.data<float>() + channel * phases.size);
    });
  }
  return true;
}

bool fast_max_pool(const Op& op, const FastCall& call) {
  const Pool& pool = *op.as<Pool>();
  const Window window{sublist(call[0].shape(), 2),
                      sublist(call.shape(), 2),
                      pool.kernel,
                      pool.strides,
                      pool.dilations,
                      pool.pads};
  if (!window.suits_phases()) return false;
  const Phases phases(window);
  slide_over_planes(phases, call, -INFINITY, call.outlet(),
                    [&](int64_t /*plane*/, const float* in, float* out, int64_t count) {
                      simd::largest(in, phases.taps, out, count);
                    });
  return true;
}

}  // namespace pippin
