#include "data/pictures.h"

#include "base/lists.h"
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

Ints nearest_size(const Tensor& picture, const Port& port) {
  if (contains(port.shapes, chain({1, port.type.shape()[1].value()}, sublist(picture.shape(), 2))))
    return sublist(picture.shape(), 2);
  if (!port.shapes.empty()) return sublist(port.shapes.front(), 2);
  Ints size;
  for (const int64_t axis : {2, 3}) {
    size.push_back(std::clamp(picture.dim(axis), port.type.shape()[axis].lowest(),
                              port.type.shape()[axis].highest()));
  }
  return size;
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
  const Tensor rows = in_context(path, [&] { return decode_picture(file->bytes()); });
  return evaluate(Transpose{{0, 3, 1, 2}}, {rows}).front();
}

Tensor fit_picture(const Tensor& picture, const Port& port) {
  // In a format without images, steps take a picture as such an array.
  const bool takes_rgb_bytes = port.type.is_ranked() && port.type.dtype() == DType::kUInt8 &&
                               port.type.rank() == 4 && port.type.shape()[1] == 3 &&
                               port.type.shape()[3] != 3;
  require(port.is_image() || takes_rgb_bytes,
          "it takes an array, not a picture; convert the model with --image {}", port.name);
  const Ints size = nearest_size(picture, port);
  return computed(picture, [&](Value rgb) {
    Value x = cast(rgb, DType::kFloat32);
    if (port.role == Role::kGrayImage) x = luma(x);
    if (port.role == Role::kBgrImage) x = reverse(x, {1});
    if (size != sublist(picture.shape(), 2)) {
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
