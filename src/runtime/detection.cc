#include "ops/detection.h"

#include <array>
#include <cmath>

#include "runtime/kernel.h"

namespace pippin {
namespace {

struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }

  bool overlaps(const Box& other, float most) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float shared = std::max(height, 0.0F) * std::max(width, 0.0F);
    return shared > 0 && shared / (area() + other.area() - shared) > most;
  }

  float top;
  float left;
  float bottom;
  float right;
};

Tensor run_non_max_suppression(const NonMaxSuppression& /*op*/, const Call& call) {
  const Tensor boxes = as<float>(call[0]);
  const Tensor scores = as<float>(call[1]);
  const int64_t limit = call[2].to_ints().front();
  const auto overlap = static_cast<float>(call[3].item());
  const auto floor = call[4] ? static_cast<float>(call[4].item()) : -INFINITY;
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  Ints chosen;
  for (int64_t row = 0; row < scores.dim(0) * classes; ++row) {
    const float* score = scores.data<float>() + row * count;
    Ints candidates = iota(0, count);
    std::erase_if(candidates, [&](int64_t i) { return !(score[i] > floor); });
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](int64_t i, int64_t j) { return score[i] > score[j]; });
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (std::ssize(kept) >= limit) break;
      const Box box(boxes.data<float>() + (row / classes * count + i) * 4);
      const auto hides = [&](const Box& better) { return better.overlaps(box, overlap); };
      if (std::any_of(kept.begin(), kept.end(), hides)) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {row / classes, row % classes, i});
    }
  }
  return Tensor::of({std::ssize(chosen) / 3, 3}, chosen);
}

/// The two pixels that a sample lies between along one axis, each with its weight.
template <class Real>
struct Between {
  std::array<int64_t, 2> pixels;
  std::array<Real, 2> weights;
};

/// The samples of one region along one axis, bin after bin.
template <class Real>
std::vector<Between<Real>> samples_along(const RoiAlign& op, Real first, Real last, int64_t bins,
                                         int64_t extent) {
  constexpr double kMostSamples = 1 << 24;
  const Real shift = op.half_pixel ? 0.5 : 0;
  const Real start = first * static_cast<Real>(op.scale) - shift;
  const Real length = last * static_cast<Real>(op.scale) - shift - start;
  const Real bin = (op.half_pixel ? length : std::max<Real>(length, 1)) / bins;
  const Real count = op.samples > 0 ? op.samples : std::ceil(bin);
  require(std::isfinite(start + bin) && count * bins <= kMostSamples,
          "cannot sample a box from {} to {}", first, last);
  std::vector<Between<Real>> samples;
  for (int64_t i = 0; i < bins; ++i) {
    for (int64_t sample = 0; sample < count; ++sample) {
      const Real position = start + i * bin + (sample + Real{0.5}) * bin / count;
      const Real inside = -1 <= position && position <= extent ? 1 : 0;
      const Real clamped = std::clamp<Real>(position, 0, extent - 1);
      const auto low = static_cast<int64_t>(clamped);
      const Real share = clamped - low;
      samples.push_back(
          {{low, std::min(low + 1, extent - 1)}, {inside * (1 - share), inside * share}});
    }
  }
  return samples;
}

template <class Real>
Real pool_bin(const Real* picture, int64_t width, std::span<const Between<Real>> rows,
              std::span<const Between<Real>> columns, bool averages) {
  if (rows.empty() || columns.empty()) return 0;
  Real pooled = averages ? 0 : -INFINITY;
  for (const Between<Real>& row : rows) {
    for (const Between<Real>& column : columns) {
      const auto tap = [&](int i, int j) {
        return picture[row.pixels[i] * width + column.pixels[j]] *
               (row.weights[i] * column.weights[j]);
      };
      pooled = averages ? pooled + (tap(0, 0) + tap(0, 1) + tap(1, 0) + tap(1, 1))
                        : std::max({pooled, tap(0, 0), tap(0, 1), tap(1, 0), tap(1, 1)});
    }
  }
  return averages ? pooled / (rows.size() * columns.size()) : pooled;
}

template <class Real>
Tensor align_regions(const RoiAlign& op, const Call& call) {
  const Tensor x = as<Real>(call[0]);
  const Tensor boxes = as<Real>(call[1]);
  const Ints owners = call[2].to_ints();
  const int64_t channels = x.dim(1);
  const int64_t pixels = x.dim(2) * x.dim(3);
  require(pixels > 0, "cannot sample an empty picture");
  Tensor result(dtype_of<Real>(), call.shape());
  const int64_t per_region = result.size() / std::ssize(owners);
  parallel_for(std::ssize(owners), 16 * per_region, [&](int64_t first, int64_t last) {
    Real* out = result.mutable_data<Real>() + first * per_region;
    for (int64_t region = first; region < last; ++region) {
      const int64_t owner = owners[region];
      require(0 <= owner && owner < x.dim(0), "a box is in picture {} of {}", owner, x.dim(0));
      const Real* box = boxes.data<Real>() + 4 * region;
      const auto rows = samples_along(op, box[1], box[3], op.height, x.dim(2));
      const auto columns = samples_along(op, box[0], box[2], op.width, x.dim(3));
      const size_t down = rows.size() / op.height;
      const size_t across = columns.size() / op.width;
      for (int64_t channel = 0; channel < channels; ++channel) {
        const Real* picture = x.data<Real>() + (owner * channels + channel) * pixels;
        for (int64_t i = 0; i < op.height; ++i) {
          for (int64_t j = 0; j < op.width; ++j) {
            *out++ = pool_bin(picture, x.dim(3), std::span(rows).subspan(i * down, down),
                              std::span(columns).subspan(j * across, across), op.averages);
          }
        }
      }
    }
  });
  return result;
}

Tensor run_roi_align(const RoiAlign& op, const Call& call) {
  return with_real_type(call.dtype(),
                        [&]<class Real>(Real /*zero*/) { return align_regions<Real>(op, call); });
}

}  // namespace

void add_detection_kernels(KernelTable& table) {
  table.add(run_non_max_suppression);
  table.add(run_roi_align);
}

}  // namespace pippin
