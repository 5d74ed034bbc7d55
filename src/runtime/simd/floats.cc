#include "runtime/simd/floats.h"

#include <algorithm>

// clang-format off
#include "runtime/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/floats.cc"
#include <hwy/foreach_target.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace pippin::simd::HWY_NAMESPACE {

void widen(const uint16_t* in, int64_t count, float* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(load_halves(in + i), out + i);
  if (i == count) return;
  std::array<uint16_t, kLanes> rest{};
  for (int64_t j = i; j < count; ++j) rest[j - i] = in[j];
  store(load_halves(rest.data()), out + i);
}

void spread_nibbles(const uint8_t* HWY_RESTRICT in, int64_t bytes, uint8_t* HWY_RESTRICT out) {
  const hn::CappedTag<uint8_t, kSlackBytes> tag;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(decltype(tag)()));
  int64_t i = 0;
  for (; i + kStep <= bytes; i += kStep) {
    const auto both = hn::LoadU(tag, in + i);
    hn::StoreInterleaved2(hn::And(both, hn::Set(tag, 15)), hn::ShiftRight<4>(both), tag,
                          out + 2 * i);
  }
  for (; i < bytes; ++i) {
    out[2 * i] = in[i] & 15;
    out[2 * i + 1] = in[i] >> 4;
  }
}

/// `planes` has 16 low bytes and then 16 high ones. `in` and `out` have slack.
void look_up_halves(const uint8_t* in, int64_t count, const uint8_t* planes, uint8_t* out) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < 2 * count; ++i) out[i] = planes[i % 2 * 16 + in[i / 2]];
#else
  const hn::CappedTag<uint8_t, kSlackBytes> bytes;
  const auto low = hn::LoadDup128(bytes, planes);
  const auto high = hn::LoadDup128(bytes, planes + 16);
  for (int64_t i = 0; i < count; i += hn::MaxLanes(bytes)) {
    const auto indices = hn::And(hn::LoadU(bytes, in + i), hn::Set(bytes, 15));
    hn::StoreInterleaved2(hn::TableLookupBytes(low, indices), hn::TableLookupBytes(high, indices),
                          bytes, out + 2 * i);
  }
#endif
}

template <class Level, class Out>
HWY_INLINE void scale_vector(const Level* in, Vector zero, Vector scale, Out* out) {
  const auto levels =
      hn::PromoteTo(hn::RebindToSigned<Tag>(), hn::LoadU(hn::Rebind<Level, Tag>(), in));
  const Vector value = hn::Mul(hn::Sub(hn::ConvertTo(Tag(), levels), zero), scale);
  if constexpr (std::is_same_v<Out, float>) {
    store(value, out);
  } else {
    store_halves(value, out);
  }
}

/// Each run of `block` levels has one scale.
template <class Level, class Out>
void scale_blocks(const Level* in, int64_t first, int64_t count, const Scaling& by, Out* out) {
  const int64_t block = by.blocks.block;
  const float* scale = by.scales + first / block;
  const float* zero = by.zeros != nullptr ? by.zeros + first / block : nullptr;
  const Vector shift = all(by.shift);
  for (int64_t i = 0, end = block - first % block; i < count; i = end, end += block) {
    const Vector subtracted = zero != nullptr ? hn::Add(shift, all(*zero++)) : shift;
    const Vector factor = all(*scale++);
    const int64_t last = std::min(end, count);
    for (; i + 4 * kLanes <= last; i += 4 * kLanes) {
#pragma GCC unroll 4
      for (int64_t at = 0; at < 4 * kLanes; at += kLanes)
        scale_vector<Level, Out>(in + i + at, subtracted, factor, out + i + at);
    }
    for (; i < last; i += kLanes) scale_vector<Level, Out>(in + i, subtracted, factor, out + i);
  }
}

/// Each run of `inner` levels has as many scales.
template <class Level, class Out>
void scale_lines(const Level* in, int64_t first, int64_t count, const Scaling& by, Out* out) {
  const auto [block, inner] = by.blocks;
  for (int64_t i = 0; i < count;) {
    const int64_t skipped = (first + i) % inner;
    const int64_t end = std::min(count, i + inner - skipped);
    for (int64_t at = (first + i) / inner / block * inner + skipped; i < end;
         i += kLanes, at += kLanes) {
      const Vector zero =
          hn::Add(all(by.shift), by.zeros != nullptr ? load(by.zeros + at) : all(0));
      scale_vector<Level, Out>(in + i, zero, load(by.scales + at), out + i);
    }
    i = end;
  }
}

/// `in` has slack, and starts at element `first` of the weights.
template <class Level, class Out>
void scale_as(const uint8_t* in, int64_t first, int64_t count, const Scaling& by, Out* out) {
  const auto loop = by.blocks.inner == 1 ? scale_blocks<Level, Out> : scale_lines<Level, Out>;
  loop(reinterpret_cast<const Level*>(in), first, count, by, out);
}

void scale_to_floats(const uint8_t* in, int64_t first, int64_t count, const Scaling& by,
                     float* out) {
  (by.are_signed ? scale_as<int8_t, float> : scale_as<uint8_t, float>)(in, first, count, by, out);
}

void scale_to_halves(const uint8_t* in, int64_t first, int64_t count, const Scaling& by,
                     uint16_t* out) {
  (by.are_signed ? scale_as<int8_t, uint16_t> : scale_as<uint8_t, uint16_t>)(in, first, count, by,
                                                                             out);
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {
namespace {

HWY_EXPORT(widen);
HWY_EXPORT(spread_nibbles);
HWY_EXPORT(look_up_halves);
HWY_EXPORT(scale_to_floats);
HWY_EXPORT(scale_to_halves);

constexpr int64_t kNibbleValues = 16;

Tensor byte_planes(const Tensor& tables) {
  const int64_t entries = tables.shape().back();
  Tensor planes = Tensor::zeros(DType::kUInt8, {tables.size() / entries, 2, kNibbleValues});
  for (int64_t i = 0; i < tables.size(); ++i) {
    uint8_t* low = planes.mutable_data<uint8_t>() + i / entries * 2 * kNibbleValues + i % entries;
    low[0] = tables.data<uint16_t>()[i] & 0xFF;
    low[kNibbleValues] = tables.data<uint16_t>()[i] >> 8;
  }
  return planes;
}

Tensor floats_with_slack(const Tensor& numbers) {
  Tensor padded = Tensor::zeros(DType::kFloat32, {numbers.size() + kSlack});
  convert_elements(numbers.bytes().data(), numbers.dtype(), padded.mutable_bytes().data(),
                   DType::kFloat32, numbers.size());
  return padded;
}

Tensor in_nibbles(const Tensor& codes, uint8_t added) {
  Tensor packed(DType::kUInt8, {(codes.size() + 1) / 2});
  const auto* in = codes.data<uint8_t>();
  auto* out = packed.mutable_data<uint8_t>();
  const int64_t pairs = codes.size() / 2;
  for (int64_t i = 0; i < pairs; ++i)
    out[i] = ((in[2 * i] + added) & 15) | ((in[2 * i + 1] + added) & 15) << 4;
  if (pairs < packed.size()) out[pairs] = (in[2 * pairs] + added) & 15;
  return packed;
}

}  // namespace

std::optional<Blocks> Blocks::of(const Shape& data, const Shape& scales) {
  Blocks found;
  int64_t axis = std::ssize(data) - 1;
  for (; axis >= 0 && scales[axis] == data[axis]; --axis) found.inner *= data[axis];
  for (; axis >= 0 && scales[axis] == 1; --axis) found.block *= data[axis];
  if (axis < 0) return found;
  found.block *= data[axis] / scales[axis];
  if (!std::equal(data.begin(), data.begin() + axis, scales.begin())) return std::nullopt;
  return found;
}

Floats::Floats(Tensor numbers)
    : codes_(std::move(numbers)),
      width_(byte_size(codes_.dtype())),
      are_halves_(codes_.dtype() == DType::kFloat16) {}

Floats Floats::of_levels(const Tensor& levels, const Tensor& scales, const Tensor& zeros) {
  Floats result(levels);
  result.form_ = Form::kLevels;
  result.are_signed_ = !is_unsigned(levels.dtype());
  result.are_halves_ = scales.dtype() == DType::kFloat16;
  result.blocks_ = Blocks::of(levels.shape(), scales.shape()).value_or(Blocks());
  result.factors_ = floats_with_slack(scales);
  if (zeros) result.zeros_ = floats_with_slack(zeros);
  return result;
}

Floats Floats::of_palette(const Tensor& indices, const Tensor& table) {
  const int64_t entries = table.shape().back();
  const auto* codes = indices.data<uint8_t>();
  uint8_t bits = 0;  // A table's length is a power of two.
  for (int64_t i = 0; i < indices.size(); ++i) bits |= codes[i];
  require(bits < entries, "an index lies outside its palette of {}", entries);
  Floats result(indices);
  result.form_ = Form::kPalette;
  result.blocks_.block = indices.size() / (table.size() / entries);
  result.factors_ = table.cast(DType::kFloat32);
  result.are_halves_ = table.dtype() == DType::kFloat16 && entries <= kNibbleValues;
  if (result.are_halves_) result.planes_ = byte_planes(table);
  return result;
}

Floats Floats::compacted() const {
  const bool fits = form_ == Form::kPalette
                        ? factors_.shape().back() <= kNibbleValues
                        : form_ == Form::kLevels && bit_width(codes_.dtype()) <= 4;
  if (!fits || are_nibbles_) return *this;
  const uint8_t added = are_signed_ ? kNibbleValues / 2 : 0;
  Floats result = *this;
  result.codes_ = in_nibbles(codes_, added);
  result.shape_ = shape();
  result.code_of_zero_ = added;
  result.are_nibbles_ = true;
  result.are_signed_ = false;
  return result;
}

Floats Floats::reshaped(Shape shape) const {
  Floats result = *this;
  if (are_nibbles_) {
    result.shape_ = std::move(shape);
  } else {
    result.codes_ = codes_.reshaped(std::move(shape));
  }
  return result;
}

const std::byte* Floats::address(int64_t index) const {
  return codes_.data<std::byte>() + (are_nibbles_ ? index / 2 : index * width_);
}

const float* Floats::read(int64_t first, int64_t count, float* scratch) const {
  if (codes_.dtype() == DType::kFloat32) return codes_.data<float>() + first;
  copy(first, count, scratch);
  return scratch;
}

void Floats::copy(int64_t first, int64_t count, float* out) const {
  const bool are_bytes = codes_.dtype() == DType::kInt8 || codes_.dtype() == DType::kUInt8;
  if (form_ == Form::kPlain && !are_halves_ && !are_bytes) {
    return convert_elements(address(first), codes_.dtype(), reinterpret_cast<std::byte*>(out),
                            DType::kFloat32, count);
  }
  std::array<uint16_t, kLongestHalves + kSlackBytes> scratch;
  for (int64_t done = 0; done < count; done += kLongestHalves) {
    const int64_t length = std::min(kLongestHalves, count - done);
    if (are_halves_) {
      HWY_DYNAMIC_DISPATCH(widen)(halves(first + done, length, scratch.data()), length, out + done);
    } else {
      decode(first + done, length, out + done);
    }
  }
}

const uint16_t* Floats::halves(int64_t first, int64_t count, uint16_t* scratch) const {
  if (form_ == Form::kPlain) return codes_.data<uint16_t>() + first;
  std::array<uint8_t, kLongestHalves + 2 * kSlackBytes> spread;
  const uint8_t* codes = bytes(first, count, spread.data());
  if (form_ == Form::kLevels) {
    HWY_DYNAMIC_DISPATCH(scale_to_halves)(codes, first, count, scaling(), scratch);
    return scratch;
  }
  for (int64_t done = 0, group = first / blocks_.block; done < count; ++group) {
    const int64_t end = std::min(count, (group + 1) * blocks_.block - first);
    const uint8_t* planes = planes_.data<uint8_t>() + group * 2 * kNibbleValues;
    auto* found = reinterpret_cast<uint8_t*>(scratch + done);
    HWY_DYNAMIC_DISPATCH(look_up_halves)(codes + done, end - done, planes, found);
    done = end;
  }
  return scratch;
}

void Floats::decode(int64_t first, int64_t count, float* out) const {
  std::array<uint8_t, kLongestHalves + 2 * kSlackBytes> spread;
  const uint8_t* codes = bytes(first, count, spread.data());
  if (form_ != Form::kPalette)
    return HWY_DYNAMIC_DISPATCH(scale_to_floats)(codes, first, count, scaling(), out);
  for (int64_t done = 0, group = first / blocks_.block; done < count; ++group) {
    const int64_t end = std::min(count, (group + 1) * blocks_.block - first);
    const float* table = factors_.data<float>() + group * factors_.shape().back();
    for (; done < end; ++done) out[done] = table[codes[done]];
  }
}

const uint8_t* Floats::bytes(int64_t first, int64_t count, uint8_t* scratch) const {
  const auto* stored = reinterpret_cast<const uint8_t*>(address(first));
  if (are_nibbles_) {
    HWY_DYNAMIC_DISPATCH(spread_nibbles)(stored, (first % 2 + count + 1) / 2, scratch);
    return scratch + first % 2;
  }
  if (first + count + kSlackBytes <= codes_.size()) return stored;
  std::copy_n(stored, count, scratch);
  return scratch;
}

Scaling Floats::scaling() const {
  static constexpr float kOne = 1;
  if (form_ == Form::kPlain)
    return {{.block = codes_.size()}, &kOne, nullptr, 0, codes_.dtype() == DType::kInt8};
  return {blocks_, factors_.data<float>(), zeros_.data<float>(), code_of_zero_, are_signed_};
}

}  // namespace pippin::simd
#endif
