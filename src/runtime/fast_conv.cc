// Convolutions and pools on channels-first data, with weights that are read as they are stored.
#include <cmath>
#include <utility>

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/conv.h"
#include "runtime/fast.h"
#include "runtime/phases.h"
#include "runtime/simd/lines.h"
#include "runtime/simd/product.h"

namespace pippin {
namespace {

using simd::Floats;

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
    const int64_t* row_start = &phases_.output_rows[first / width];
    int64_t skipped = first % width;
    if (skipped + count <= width) return in + *row_start + skipped;
    for (int64_t done = 0; done < count; done += width - std::exchange(skipped, 0))
      copy_roughly(in + *row_start++ + skipped, std::min(width - skipped, count - done),
                   scratch + done);
    return scratch;
  }

 private:
  const Phases& phases_;
  const float* planes_;
};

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
  const SlidingWindow window{
      sublist(x.shape(), 2), sublist(call.shape(), 2), sublist(call[1].shape(), 2),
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
    const Tensor planes = phases.dealt(x);
    convolve(conv.groups, size, call, outlet, [&](int64_t channel) {
      return UnfoldedRows(phases, planes.data<float>() + channel * phases.size);
    });
  }
  return true;
}

bool fast_max_pool(const Op& op, const FastCall& call) {
  const Pool& pool = *op.as<Pool>();
  const SlidingWindow window{sublist(call[0].shape(), 2),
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
