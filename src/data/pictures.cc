#include "data/pictures.h"

#include "base/limits.h"
#include "base/lists.h"
#include "base/option.h"
#include "base/output.h"
#include "data/picture_codec.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"
#include "runtime/executor.h"

namespace pippin {
namespace {

using Role = Port::Role;

Tensor computed(const Tensor& input, const std::function<Value(Value)>& formula) {
  Builder b(folder());
  Graph graph = b.finish({formula(b.parameter(Type(input.dtype(), to_dims(input.shape()))))});
  tidy(graph);
  return Executor(graph).run({input}).front().tensor;
}

/// The height and width that the port takes which are nearest to `given`.
Ints nearest_size(const Ints& given, const Port& port) {
  const Dims& shape = port.type.shape();
  if (contains(port.shapes, chain({1, shape[1].value()}, given))) return given;
  if (!port.shapes.empty()) return sublist(port.shapes.front(), 2);
  return {std::clamp(given[0], shape[2].lowest(), shape[2].highest()),
          std::clamp(given[1], shape[3].lowest(), shape[3].highest())};
}

/// A side in proportion is rounded as the publishers do: down for a crop, and else to the nearest.
Ints scaled_size(const Ints& original, const Ints& input, const Framing& framing) {
  constexpr double kSlack = 1e-3;  // For a share that was printed with few digits.
  const bool is_letterbox = framing.fit == Framing::Fit::kLetterbox;
  std::array<double, 2> ratios{};
  for (const int axis : {0, 1}) {
    const double side = std::floor(static_cast<double>(input[axis]) / framing.crop_share + kSlack);
    ratios[axis] = side / static_cast<double>(original[axis]);
  }
  if (is_letterbox) ratios.fill(std::ranges::min(ratios));
  if (framing.fit == Framing::Fit::kCrop) ratios.fill(std::ranges::max(ratios));
  Ints scaled;
  for (const int axis : {0, 1}) {
    const double side = ratios[axis] * static_cast<double>(original[axis]);
    const double whole = std::floor(side + (is_letterbox ? 0.5 : kSlack));
    scaled.push_back(static_cast<int64_t>(std::clamp<double>(whole, 1, kPixelLimit.most)));
  }
  return scaled;
}

/// A scaled picture at the input's size.
Value cropped_or_padded(Value x, const PictureFrame& frame, double fill) {
  for (const int axis : {0, 1}) {
    const int64_t before = frame.offset[axis];
    const int64_t spare = frame.input[axis] - frame.scaled[axis];
    if (spare < 0) x = slice(x, 2 + axis, -before, frame.input[axis] - before);
    if (spare > 0)
      x = pad_axis(x, 2 + axis, before, spare - before, x.builder().scalar(fill, x.dtype()));
  }
  return x;
}

/// Leaves enough pixels that the stretch to `size` decides the result, and not the decoder's
/// filter.
Tensor decode_for(Bytes encoded, Ints size) {
  for (int64_t& side : size) side = std::max<int64_t>(2 * side, 512);
  return evaluate(Transpose{{0, 3, 1, 2}}, {decode_picture(encoded, size)}).front();
}

/// To whole levels, with halves rounded up. torchvision does so after the width and again after the
/// height, and a detector's scores can tell the difference.
Value stretched(Value x, int64_t axis, int64_t size) {
  if (x.dim(axis) == size) return x;
  const Resize stretch{
      .axes = {axis}, .mode = Resize::Mode::kLinear, .exclude_outside = true, .antialias = true};
  return floor(x.builder().add(stretch, x, x.builder().ints({size})) + 0.5);
}

/// With the weights of ITU-R BT.601.
Value luma(Value rgb) {
  const Value weights =
      rgb.builder().constant(Tensor::of<float>({3, 1, 1}, {0.299F, 0.587F, 0.114F}));
  return reduce_sum(rgb * weights, {1}, kKeepDims);
}

Value as_bytes_in_range(Value x) {
  return cast(clip(round(cast(x, DType::kFloat32)), 0, 255), DType::kUInt8);
}

}  // namespace

Tensor load_picture(const std::string& path) {
  const FileRef file = MappedFile::open(path);
  in_context(path, [&] { return decode_picture(file->bytes(), {1, 1}); });
  return Tensor::from_bytes(DType::kUInt8, {std::ssize(file->bytes())}, file->bytes());
}

double PictureFrame::to_original(int axis, double coordinate) const {
  return (coordinate - static_cast<double>(offset[axis])) * original[axis] / scaled[axis];
}

double PictureFrame::to_input(int axis, double coordinate) const {
  return coordinate * scaled[axis] / original[axis] + static_cast<double>(offset[axis]);
}

Tensor picture_pixels(const Tensor& picture) {
  if (picture.rank() == 1) return decode_picture(picture.bytes(), picture_size(picture.bytes()));
  return evaluate(Transpose{{0, 2, 3, 1}}, {picture}).front();
}

PictureFrame frame_of(const Tensor& picture, const Port& port) {
  // In a format without images, steps take a picture as such an array.
  const bool takes_rgb_bytes = port.type.is_ranked() && port.type.dtype() == DType::kUInt8 &&
                               port.type.rank() == 4 && port.type.shape()[1] == 3 &&
                               port.type.shape()[3] != 3;
  require(port.is_image() || takes_rgb_bytes,
          "it takes an array, not a picture; convert the model with {}",
          Option{"image", port.name});
  const bool is_encoded = picture.rank() == 1;
  const bool is_rgb = picture.rank() == 4 && picture.dim(0) == 1 && picture.dim(1) == 3;
  require(picture.dtype() == DType::kUInt8 && picture.size() > 0 && (is_encoded || is_rgb),
          "a picture is RGB bytes u8[1,3,H,W], not {}{}", picture.dtype(), picture.shape());
  if (is_rgb) kPixelLimit.enforce(picture.size() / 3);
  PictureFrame frame{is_encoded ? picture_size(picture.bytes()) : sublist(picture.shape(), 2)};
  frame.input = nearest_size(frame.original, port);
  frame.scaled = scaled_size(frame.original, frame.input, port.info.framing.value_or(Framing()));
  kPixelLimit.enforce(element_count(frame.scaled));
  for (const int axis : {0, 1})
    frame.offset.push_back((frame.input[axis] - frame.scaled[axis]) / 2);
  return frame;
}

Tensor fit_picture(const Tensor& picture, const Port& port) {
  const PictureFrame frame = frame_of(picture, port);
  const Ints& size = frame.scaled;
  const Tensor pixels = picture.rank() == 1 ? decode_for(picture.bytes(), size) : picture;
  return computed(pixels, [&](Value rgb) {
    Value x = cast(rgb, DType::kFloat32);
    if (port.role == Role::kGrayImage) x = luma(x);
    if (port.role == Role::kBgrImage) x = reverse(x, {1});
    x = stretched(stretched(x, 3, size[1]), 2, size[0]);
    return as_bytes_in_range(
        cropped_or_padded(x, frame, port.info.framing.value_or(Framing()).fill));
  });
}

void save_png(const std::string& path, const Tensor& image, const Port& port) {
  const Tensor rows = computed(image, [&](Value x) {
    return move_axis(as_bytes_in_range(port.role == Role::kBgrImage ? reverse(x, {1}) : x), 1, 3);
  });
  StagedOutput staged(path);
  write_file(staged.path(), encode_png(rows));
  staged.commit();
}

}  // namespace pippin
