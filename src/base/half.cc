#include "base/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/half.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pippin::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// On other targets Highway emulates fp16 by truncation, and without infinities.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)

size_t narrow(const std::byte* floats, std::byte* halves, size_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> half;
  const hn::Repartition<uint8_t, decltype(wide)> wide_bytes;
  const hn::Repartition<uint8_t, decltype(half)> half_bytes;
  size_t done = 0;
  for (; done + hn::Lanes(wide) <= count; done += hn::Lanes(wide)) {
    const auto raw = hn::LoadU(wide_bytes, reinterpret_cast<const uint8_t*>(floats + 4 * done));
    const auto narrowed = hn::BitCast(half_bytes, hn::DemoteTo(half, hn::BitCast(wide, raw)));
    hn::StoreU(narrowed, half_bytes, reinterpret_cast<uint8_t*>(halves + 2 * done));
  }
  return done;
}

size_t widen(const std::byte* halves, std::byte* floats, size_t count) {
  const hn::ScalableTag<float> wide;
  const hn::Rebind<hwy::float16_t, decltype(wide)> half;
  const hn::Repartition<uint8_t, decltype(wide)> wide_bytes;
  const hn::Repartition<uint8_t, decltype(half)> half_bytes;
  size_t done = 0;
  for (; done + hn::Lanes(wide) <= count; done += hn::Lanes(wide)) {
    const auto raw = hn::LoadU(half_bytes, reinterpret_cast<const uint8_t*>(halves + 2 * done));
    const auto widened = hn::BitCast(wide_bytes, hn::PromoteTo(wide, hn::BitCast(half, raw)));
    hn::StoreU(widened, wide_bytes, reinterpret_cast<uint8_t*>(floats + 4 * done));
  }
  return done;
}

#else

size_t narrow(const std::byte* /*floats*/, std::byte* /*halves*/, size_t /*count*/) { return 0; }
size_t widen(const std::byte* /*halves*/, std::byte* /*floats*/, size_t /*count*/) { return 0; }

#endif

}  // namespace pippin::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin {

HWY_EXPORT(narrow);
HWY_EXPORT(widen);

size_t narrow_to_half(const std::byte* floats, std::byte* halves, size_t count) {
  return HWY_DYNAMIC_DISPATCH(narrow)(floats, halves, count);
}

size_t widen_from_half(const std::byte* halves, std::byte* floats, size_t count) {
  return HWY_DYNAMIC_DISPATCH(widen)(halves, floats, count);
}

}  // namespace pippin
#endif
