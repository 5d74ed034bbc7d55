#include "runtime/simd/floats.h"

#include <algorithm>
#include <cstring>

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
  for (int64_t i = 0; i < bytes; ++i) {
    out[2 * i] = in[i] & 15;
    out[2 * i + 1] = in[i] >> 4;
  }
}

/// Each byte is read as signed, once the bits of `flip` have been flipped.
HWY_INLINE Vector load_levels(const uint8_t* in, int8_t flip) {
  const hn::Rebind<int8_t, Tag> bytes;
  const auto levels =
      hn::Xor(hn::LoadU(bytes, reinterpret_cast<const int8_t*>(in)), hn::Set(bytes, flip));
  return hn::ConvertTo(Tag(), hn::PromoteTo(hn::RebindToSigned<Tag>(), levels));
}

/// `in`, `scales` and `zeros` have slack. `in` starts at element `first` of the weights.
void scale_levels(const uint8_t* in, int64_t first, int64_t count, Blocks blocks,
                  const float* scales, const float* zeros, int8_t flip, float shift, bool rounds,
                  float* out) {
  const bool is_uniform = blocks.inner == 1;
  const int64_t run = is_uniform ? blocks.block : blocks.inner;  // One scale, or each in turn.
  int64_t number = first / run;
  for (int64_t done = 0, skipped = first % run; done < count; skipped = 0, ++number) {
    const int64_t end = std::min(count, done + run - skipped);
    if (is_uniform) {
      const Vector zero = all(zeros != nullptr ? shift + zeros[number] : shift);
      const Vector scale = all(scales[number]);
      for (int64_t i = done; i < end; i += kLanes) {
        const Vector value = hn::Mul(hn::Sub(load_levels(in + i, flip), zero), scale);
        store(rounds ? rounded_to_half(value) : value, out + i);
      }
    } else {
      int64_t at = number / blocks.block * blocks.inner + skipped;
      for (int64_t i = done; i < end; i += kLanes, at += kLanes) {
        const Vector zero = zeros != nullptr ? hn::Add(all(shift), load(zeros + at)) : all(shift);
        const Vector value = hn::Mul(hn::Sub(load_levels(in + i, flip), zero), load(scales + at));
        store(rounds ? rounded_to_half(value) : value, out + i);
      }
    }
    done = end;
  }
}

}  // namespace pippin::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pippin::simd {
namespace {

HWY_EXPORT(widen);
HWY_EXPORT(spread_nibbles);
HWY_EXPORT(scale_levels);

constexpr int64_t kNibbleValues = 16;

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

Floats Floats::of_levels(const Tensor& levels, const Tensor& scales, const Tensor& zeros) {
  Floats result(levels);
  result.form_ = Form::kLevels;
  result.rounds_ = scales.dtype() == DType::kFloat16;
  result.blocks_ = Blocks::of(levels.shape(), scales.shape()).value_or(Blocks());
  result.code_of_zero_ = levels.dtype() == DType::kUInt8 ? INT8_MIN : 0;
  result.factors_ = floats_with_slack(scales);
  if (zeros) result.zeros_ = floats_with_slack(zeros);
  return result;
}

Floats Floats::of_palette(const Tensor& indices, const Tensor& table) {
  uint8_t largest = 0;
  for (const uint8_t index : std::span(indices.data<uint8_t>(), indices.size()))
    largest = std::max(largest, index);
  require(largest < table.size(), "a palette of {} has no entry {}", table.size(), largest);
  Floats result(indices);
  result.form_ = Form::kPalette;
  result.factors_ = table.cast(DType::kFloat32);
  return result;
}

Floats Floats::compacted() const {
  Floats result = *this;
  if (form_ == Form::kLevels && bit_width(codes_.dtype()) <= 4) {
    const uint8_t added = is_unsigned(codes_.dtype()) ? 0 : kNibbleValues / 2;
    result.codes_ = in_nibbles(codes_, added);
    result.code_of_zero_ = added;
    result.are_nibbles_ = true;
  } else if (form_ == Form::kPalette && factors_.size() <= kNibbleValues) {
    std::vector<float> table = factors_.to_vector<float>();
    table.resize(kNibbleValues);
    std::vector<float> pairs;
    for (const float high : table) {
      for (const float low : table) pairs.insert(pairs.end(), {low, high});
    }
    result.codes_ = in_nibbles(codes_, 0);
    result.factors_ = Tensor::vector(pairs);
    result.are_nibbles_ = true;
  }
  return result;
}

Floats Floats::reshaped(Shape shape) const {
  Floats result = *this;
  result.shape_ = std::move(shape);
  return result;
}

const std::byte* Floats::address(int64_t index) const {
  return codes_.data<std::byte>() + (are_nibbles_ ? index / 2 : index * byte_size(codes_.dtype()));
}

const float* Floats::read(int64_t first, int64_t count, float* scratch) const {
  if (codes_.dtype() == DType::kFloat32) return codes_.data<float>() + first;
  copy(first, count, scratch);
  return scratch;
}

void Floats::copy(int64_t first, int64_t count, float* out) const {
  if (form_ == Form::kLevels) return decode_levels(first, count, out);
  if (form_ == Form::kPalette) return decode_palette(first, count, out);
  if (codes_.dtype() == DType::kFloat16)
    return HWY_DYNAMIC_DISPATCH(widen)(codes_.data<uint16_t>() + first, count, out);
  convert_elements(address(first), codes_.dtype(), reinterpret_cast<std::byte*>(out),
                   DType::kFloat32, count);
}

void Floats::decode_levels(int64_t first, int64_t count, float* out) const {
  constexpr int64_t kPiece = 2048;
  std::array<uint8_t, kPiece + 2 * kSlack> bytes;
  const int8_t flip = code_of_zero_ == INT8_MIN ? INT8_MIN : 0;
  for (int64_t at = first; at < first + count; at += kPiece) {
    const int64_t length = std::min(kPiece, first + count - at);
    const auto* levels = reinterpret_cast<const uint8_t*>(address(at));
    if (are_nibbles_) {
      HWY_DYNAMIC_DISPATCH(spread_nibbles)(levels, (at % 2 + length + 1) / 2, bytes.data());
      levels = &bytes[at % 2];
    } else if (at + length + kSlack > codes_.size()) {
      std::copy_n(levels, length, bytes.data());
      levels = bytes.data();
    }
    HWY_DYNAMIC_DISPATCH(scale_levels)
    (levels, at, length, blocks_, factors_.data<float>(), zeros_.data<float>(), flip, code_of_zero_,
     rounds_, out + (at - first));
  }
}

void Floats::decode_palette(int64_t first, int64_t count, float* out) const {
  const auto* indices = reinterpret_cast<const uint8_t*>(address(first));
  const auto* table = factors_.data<float>();
  if (!are_nibbles_) {
    for (int64_t i = 0; i < count; ++i) out[i] = table[indices[i]];
    return;
  }
  int64_t done = first % 2;
  if (done == 1 && count > 0) out[0] = table[2 * *indices++ + 1];
#pragma GCC unroll 8
  for (; done < count; done += 2)
    std::memcpy(out + done, table + 2 * size_t{*indices++}, 2 * sizeof(float));
}

}  // namespace pippin::simd
#endif
