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

/// Leaves enough pixels that the stretch to `size` decides the result, and not the decoder's
/// filter.
Tensor decode_for(Bytes encoded, Ints size) {
  for (int64_t& side : size) side = std::max<int64_t>(2 * side, 512);
  return evaluate(Transpose{{0, 3, 1, 2}}, {decode_picture(encoded, size)}).front();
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

Tensor fit_picture(const Tensor& picture, const Port& port) {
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
  const Ints size =
      nearest_size(is_encoded ? picture_size(picture.bytes()) : sublist(picture.shape(), 2), port);
  const Tensor pixels = is_encoded ? decode_for(picture.bytes(), size) : picture;
  return computed(pixels, [&](Value rgb) {
    Value x = cast(rgb, DType::kFloat32);
    if (port.role == Role::kGrayImage) x = luma(x);
    if (port.role == Role::kBgrImage) x = reverse(x, {1});
    if (size != sublist(pixels.shape(), 2)) {
      const Resize stretch{.axes = {2, 3},
                           .mode = Resize::Mode::kLinear,
                           .exclude_outside = true,
                           .antialias = true};
      x = x.builder().add(stretch, x, x.builder().ints(size));
    }
    return as_bytes_in_range(x);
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
