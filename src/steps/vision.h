// Steps on pictures. A picture is channels-first, [..., channels, height, width], and holds bytes
// or floats. Where a step interpolates or mixes bytes, it rounds the result to bytes again.
#pragma once

#include "ops/image.h"

namespace pippin::steps {

struct Size {
  int64_t height;
  int64_t width;
};

enum class ResizePolicy : uint8_t {
  kStretch,  ///< Exactly the size.
  kCover,    ///< In proportion, and as small as covers the size.
  kFit,      ///< In proportion, and as large as fits within it.
};

/// Samples at the centres of pixels. With `antialias` the filter is Pillow's.
Value resize(Value picture, Size size, ResizePolicy policy, Resize::Mode filter, bool antialias);

/// An odd margin has its larger half at the bottom or the right.
Value center_crop(Value picture, Size size);
Value letter_box(Value picture, Size size, double fill);
/// How far the smaller of two centred lengths lies within the larger.
inline Dim margin(const Dim& larger, const Dim& smaller) { return floor_div(larger - smaller, 2); }

/// Between bytes and floats from 0 to 1, in any shape.
Value bytes_to_float(Value bytes);
Value float_to_bytes(Value floats);

/// (x - mean) / deviation. Each list has one entry, or one a channel.
Value normalize(Value picture, const std::vector<double>& mean,
                const std::vector<double>& deviation);

Value to_channels_first(Value picture);
Value to_channels_last(Value picture);

/// The luma of an RGB picture, as one channel.
Value grayscale(Value picture);
/// JPEG's full-range form, from 0 to 255, as three pictures of one channel.
Values rgb_to_ycbcr(Value picture);
Value ycbcr_to_rgb(Value y, Value cb, Value cr);

}  // namespace pippin::steps
