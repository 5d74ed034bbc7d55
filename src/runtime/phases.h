// Each padded input plane is dealt into one phase for each offset within a stride. Every tap then
// reads one phase at a fixed distance from the output's position, and a row of outputs meets a run.
#pragma once

#include "runtime/simd/floats.h"

namespace pippin {

/// Each list has one entry a spatial axis, but `pads` has two.
struct SlidingWindow {
  Ints input;
  Ints output;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;

  int64_t rank() const { return std::ssize(input); }
  int64_t padded(int64_t axis) const { return pads[axis] + input[axis] + pads[rank() + axis]; }
  /// Not if the phases would be mostly padding that nothing reads.
  bool suits_phases() const;
};

class Phases {
 public:
  /// `window` must outlive it.
  explicit Phases(const SlidingWindow& window);

  /// Leaves the padding as it is. `scratch` holds the plane, and has slack.
  void deal(const simd::Floats& x, int64_t plane, float* scratch, float* phases) const;
  /// Every plane of x, padded with zeros. A loop may read `kOverrun` floats past the last.
  Tensor dealt(const simd::Floats& x) const;

  int64_t input_size() const { return std::ssize(input_rows_) * window_.input.back(); }
  int64_t output_width() const { return window_.output.back(); }
  int64_t output_size() const { return std::ssize(output_rows) * output_width(); }

  int64_t size = 1;     ///< Of all the phases of a plane.
  Ints taps{0};         ///< How far each lies from an output's position.
  Ints output_rows{0};  ///< Where each row's first output lies.

 private:
  /// Each of `offsets`, at `count` positions along one more axis of the padded plane.
  Ints extended(const Ints& offsets, int64_t axis, int64_t count, int64_t first,
                int64_t step) const;

  const SlidingWindow& window_;
  Ints pitches_;
  Ints phase_pitches_;
  Ints input_rows_{0};
  Ints first_columns_;  ///< Of an input row, in each phase.
};

}  // namespace pippin
