#include "verification/judge/parts.h"

#include <algorithm>
#include <cmath>

#include "base/lists.h"

namespace pippin {
namespace {

/// With fewer elements, a slice can be small by chance.
constexpr int64_t kFewestInSlice = 8;
constexpr int64_t kLongestAxis = 1 << 17;
/// Slices whose scales differ by this factor, with none between, belong to different parts.
constexpr double kGap = 8;
/// What is so much smaller than the whole may be all that rounding left of a zero.
constexpr double kResidue = 1e-6;
constexpr double kMinorShare = 0.04;
/// A value from here on that both models give exactly is a mask's, and no signal.
constexpr double kMaskMagnitude = 1e9;

/// What a ReLU has mostly cleared is small, but its errors are those of its input.
bool is_dense(const Power& power) { return 2 * power.zeros <= power.count; }

std::string name_of(const Ints& unordered, size_t axis) {
  const Ints indices = sorted(unordered);
  if (indices.size() == 1) return fmt::format("index {} of axis {}", indices.front(), axis);
  const bool is_run = indices.back() - indices.front() + 1 == std::ssize(indices);
  return fmt::format("{}indices {} to {} of axis {}", is_run ? "" : "some of the ", indices.front(),
                     indices.back(), axis);
}

}  // namespace

void Power::add(double want, double got, double ignored_error) {
  ++count;
  if (want == 0) ++zeros;
  if (!std::isfinite(want) || (want == got && std::abs(want) >= kMaskMagnitude)) return;
  signal += want * want;
  largest = std::max(largest, std::abs(want));
  if (std::abs(want - got) > ignored_error) noise += (want - got) * (want - got);
}

void Power::add(const Power& other) {
  signal += other.signal;
  noise += other.noise;
  largest = std::max(largest, other.largest);
  count += other.count;
  zeros += other.zeros;
}

double Power::rms() const { return std::sqrt(signal / std::max<double>(count, 1)); }

double Power::snr() const { return noise == 0 ? INFINITY : 10 * std::log10(signal / noise); }

PartTally::PartTally(Shape shape, double ignored_error)
    : shape_(std::move(shape)), ignored_error_(ignored_error) {
  for (const int64_t size : shape_)
    slices_.emplace_back(1 < size && size <= kLongestAxis ? size : 0);
}

Power PartTally::add(std::span<const double> want, std::span<const double> got) {
  Power own;
  const int64_t width = shape_.empty() ? 1 : shape_.back();
  const Ints strides = strides_of(shape_);
  for (int64_t start = 0; start < std::ssize(want); start += width) {
    Power row;
    for (int64_t i = 0; i < width; ++i) row.add(want[start + i], got[start + i], ignored_error_);
    own.add(row);
    for (size_t axis = 0; axis + 1 < shape_.size(); ++axis) {
      if (!slices_[axis].empty()) slices_[axis][start / strides[axis] % shape_[axis]].add(row);
    }
    for (size_t i = 0; !slices_.empty() && i < slices_.back().size(); ++i)
      slices_.back()[i].add(want[start + i], got[start + i], ignored_error_);
  }
  whole_.add(own);
  return own;
}

std::vector<Ints> PartTally::groups_along(size_t axis) const {
  const std::vector<Power>& slices = slices_[axis];
  Ints order = iota(0, std::ssize(slices));
  std::erase_if(order, [&](int64_t index) {
    return slices[index].count < kFewestInSlice || slices[index].rms() <= kResidue * whole_.rms();
  });
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t index) { return slices[index].signal; });
  std::vector<Ints> groups;
  for (const int64_t index : order) {
    if (groups.empty() || slices[groups.back().back()].rms() > kGap * slices[index].rms())
      groups.emplace_back();
    groups.back().push_back(index);
  }
  return groups;
}

std::vector<Part> PartTally::parts(bool singly) const {
  std::vector<Part> parts;
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::vector<Power>& slices = slices_[axis];
    const std::vector<Ints> groups = groups_along(axis);
    for (const Ints& indices : groups) {
      Power sum;
      for (const int64_t index : indices) sum.add(slices[index]);
      const bool is_minor = std::ssize(indices) < kMinorShare * shape_[axis];
      if (groups.size() > 1 && is_dense(sum))
        parts.push_back({name_of(indices, axis), sum, is_minor});

      Ints typical = singly ? indices : Ints();
      std::erase_if(typical, [&](int64_t index) {
        return !is_dense(slices[index]) || kGap * slices[index].rms() < sum.rms();
      });
      const auto worst =
          std::ranges::min_element(typical, {}, [&](int64_t index) { return slices[index].snr(); });
      if (worst != typical.end()) parts.push_back({name_of({*worst}, axis), slices[*worst], true});
    }
  }
  return parts;
}

}  // namespace pippin
