#include "steps/vision.h"

#include "ops/checks.h"
#include "ops/elementwise.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::steps {
namespace {

constexpr int64_t kChannels = -3;
constexpr int64_t kHeight = -2;
constexpr int64_t kWidth = -1;

/// ITU-R BT.601.
constexpr double kRed = 0.299;
constexpr double kBlue = 0.114;
constexpr double kGreen = 1 - kRed - kBlue;
constexpr double kNeutralChroma = 128;

void require_picture(Value x) {
  require(x.rank() >= 3 && (is_float(x.dtype()) || x.dtype() == DType::kUInt8),
          "expects bytes or floats of shape [..., channels, height, width]");
}

Value as_floats(Value x) { return is_float(x.dtype()) ? x : cast(x, DType::kFloat32); }

Value rounded_to(DType dtype, Value x) {
  return is_float(dtype) ? x : cast(clip(round(x), 0, 255), dtype);
}

Dims with_size(Value picture, const Dim& height, const Dim& width) {
  return chain(sublist(picture.shape(), 0, picture.rank() - 2), {height, width});
}

/// length * numerator / denominator, with halves rounded to the even neighbour.
Dim in_proportion(const Dim& length, int64_t numerator, const Dim& denominator) {
  const Dim twice = 2 * length * numerator;
  return floor_div(twice + denominator, 4 * denominator) +
         ceil_div(twice - denominator, 4 * denominator);
}

Values colours_of(Value picture) {
  require_picture(picture);
  require(may_equal(picture.dim(kChannels), 3),
          "expects three channels, before the height and width");
  return split_evenly(as_floats(picture), kChannels, 3);
}

Value luma(const Values& rgb) { return kRed * rgb[0] + kGreen * rgb[1] + kBlue * rgb[2]; }

}  // namespace

Value resize(Value picture, Size size, ResizePolicy policy, Resize::Mode filter, bool antialias) {
  require_picture(picture);
  require(!antialias || filter != Resize::Mode::kNearest, "the nearest filter cannot antialias");
  Dim height = size.height;
  Dim width = size.width;
  if (policy != ResizePolicy::kStretch) {
    const auto choose = [&](const Dim& asked, const Dim& proportional) {
      return policy == ResizePolicy::kCover ? max(asked, proportional)
                                            : min(asked, max(proportional, 1));
    };
    height =
        choose(size.height, in_proportion(picture.dim(kHeight), size.width, picture.dim(kWidth)));
    width =
        choose(size.width, in_proportion(picture.dim(kWidth), size.height, picture.dim(kHeight)));
  }
  if (with_size(picture, height, width) == picture.shape()) return picture;
  const Resize op{.axes = iota(picture.rank() - 2, picture.rank()),
                  .mode = filter,
                  .rounding = Resize::Rounding::kHalfUp,
                  .cubic_a = antialias ? -0.5 : -0.75,
                  .exclude_outside = antialias,
                  .antialias = antialias};
  Builder& b = picture.builder();
  if (filter == Resize::Mode::kNearest) return b.add(op, picture, sizes(b, {height, width}));
  return rounded_to(picture.dtype(), b.add(op, as_floats(picture), sizes(b, {height, width})));
}

Value center_crop(Value picture, Size size) {
  require_picture(picture);
  Value cropped = picture;
  for (const auto& [axis, length] : {std::pair{kHeight, size.height}, {kWidth, size.width}}) {
    require(picture.dim(axis).highest() >= length, "the picture is smaller than {}x{}", size.height,
            size.width);
    const Dim start = margin(picture.dim(axis), length);
    cropped = slice(cropped, axis, start, start + length);
  }
  // This tells the size to the steps that follow, and fails at run time on too small a picture.
  return reshape(cropped, with_size(picture, size.height, size.width));
}

Value letter_box(Value picture, Size size, double fill) {
  require_picture(picture);
  require(is_float(picture.dtype()) || (0 <= fill && fill <= 255), "a fill of {} is not a byte",
          fill);
  Dims before(picture.rank() - 2);
  Dims after = before;
  for (const auto& [axis, length] : {std::pair{kHeight, size.height}, {kWidth, size.width}}) {
    require(picture.dim(axis).highest() <= length,
            "the picture may be larger than {}x{}; resize it to fit first", size.height,
            size.width);
    before.push_back(margin(length, picture.dim(axis)));
    after.push_back(length - picture.dim(axis) - before.back());
  }
  const Value padded = pad(picture, before, after, Pad::Mode::kConstant,
                           picture.builder().scalar(fill, picture.dtype()));
  return reshape(padded, with_size(picture, size.height, size.width));
}

Value bytes_to_float(Value bytes) {
  require(bytes.dtype() == DType::kUInt8, "expects u8");
  return as_floats(bytes) / 255;
}

Value float_to_bytes(Value floats) {
  require_float(floats);
  return rounded_to(DType::kUInt8, floats * 255);
}

Value normalize(Value picture, const std::vector<double>& mean,
                const std::vector<double>& deviation) {
  require(is_float(picture.dtype()), "expects floats; put bytes_to_float or cast before it");
  require(!contains(deviation, 0.0), "a deviation is zero");
  const auto per_channel = [&](const std::vector<double>& numbers) {
    Builder& b = picture.builder();
    if (numbers.size() == 1) return b.scalar(numbers[0], picture.dtype());
    require_picture(picture);
    require(picture.dim(kChannels) == std::ssize(numbers),
            "expects {} channels, before the height and width", numbers.size());
    return b.constant(Tensor::of({std::ssize(numbers), 1, 1}, numbers).cast(picture.dtype()));
  };
  const Value centred = picture - per_channel(mean);
  return centred / per_channel(deviation);
}

Value to_channels_first(Value picture) { return move_axis(picture, -1, kChannels); }

Value to_channels_last(Value picture) { return move_axis(picture, kChannels, -1); }

Value grayscale(Value picture) { return rounded_to(picture.dtype(), luma(colours_of(picture))); }

Values rgb_to_ycbcr(Value picture) {
  const Values rgb = colours_of(picture);
  const Value y = luma(rgb);
  const Value cb = (rgb[2] - y) / (2 * (1 - kBlue)) + kNeutralChroma;
  const Value cr = (rgb[0] - y) / (2 * (1 - kRed)) + kNeutralChroma;
  return {rounded_to(picture.dtype(), y), rounded_to(picture.dtype(), cb),
          rounded_to(picture.dtype(), cr)};
}

Value ycbcr_to_rgb(Value y, Value cb, Value cr) {
  require_picture(y);
  require(y.dim(kChannels) == 1, "expects pictures of one channel");
  for (const Value chroma : {cb, cr}) {
    require_same_dtype(y, chroma);
    require_shape(chroma, y.shape(), "Cb and Cr");
  }
  const Value light = as_floats(y);
  const Value red = (as_floats(cr) - kNeutralChroma) * (2 * (1 - kRed));
  const Value blue = (as_floats(cb) - kNeutralChroma) * (2 * (1 - kBlue));
  const Value green = red * (-kRed / kGreen) + blue * (-kBlue / kGreen);
  return rounded_to(y.dtype(), light + concat({red, green, blue}, kChannels));
}

}  // namespace pippin::steps
