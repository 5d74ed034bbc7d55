#include "runtime/phases.h"

#include "base/lists.h"
#include "base/parallel.h"
#include "runtime/simd/lines.h"

namespace pippin {

using simd::Floats;

bool SlidingWindow::suits_phases() const {
  double size = 1;
  for (int64_t axis = 0; axis < rank(); ++axis)
    size *= static_cast<double>(padded(axis)) + static_cast<double>(strides[axis]);
  const int64_t needed = element_count(input) + element_count(output) + element_count(kernel);
  return sorted(pads).front() >= 0 && element_count(input) > 0 &&
         size <= 16 * static_cast<double>(needed) + 4096;
}

Phases::Phases(const SlidingWindow& window)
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

Ints Phases::extended(const Ints& offsets, int64_t axis, int64_t count, int64_t first,
                      int64_t step) const {
  const int64_t stride = window_.strides[axis];
  Ints more;
  more.reserve(offsets.size() * count);
  for (const int64_t offset : offsets) {
    for (int64_t at = first; at < first + count * step; at += step)
      more.push_back(offset + at % stride * phase_pitches_[axis] + at / stride * pitches_[axis]);
  }
  return more;
}

void Phases::deal(const Floats& x, int64_t plane, float* scratch, float* phases) const {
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

Tensor Phases::dealt(const Floats& x) const {
  const int64_t planes = x.dim(0) * x.dim(1);
  Tensor all(DType::kFloat32, {planes * size + simd::kOverrun});
  std::fill_n(all.mutable_data<float>() + planes * size, simd::kOverrun, 0);
  parallel_for(planes, 2 * size, [&](int64_t first, int64_t last) {
    Tensor scratch(DType::kFloat32, {input_size() + simd::kSlack});
    for (int64_t plane = first; plane < last; ++plane) {
      float* out = all.mutable_data<float>() + plane * size;
      std::fill_n(out, size, 0);
      deal(x, plane, scratch.mutable_data<float>(), out);
    }
  });
  return all;
}

}  // namespace pippin
