// Ops that make a tensor from nothing but its description.
#include "formats/onnx/read/table.h"
#include "ops/elementwise.h"
#include "ops/random.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

Results constant(OnnxNode& n) {
  Builder& b = n.builder();
  if (n.has("value_float")) return b.scalar(n.real("value_float"), DType::kFloat32);
  if (n.has("value_floats"))
    return b.constant(Tensor::vector(n.reals("value_floats")).cast(DType::kFloat32));
  if (n.has("value_int")) return b.constant(Tensor::of<int64_t>({}, {n.integer("value_int")}));
  if (n.has("value_ints")) return b.ints(n.ints("value_ints"));
  if (n.has("value_string")) return b.constant(Tensor::from_strings({}, {n.text("value_string")}));
  if (n.has("value_strings")) {
    const std::vector<std::string> strings = n.texts("value_strings");
    return b.constant(Tensor::from_strings({std::ssize(strings)}, strings));
  }
  return n.tensor(n.has("sparse_value") ? "sparse_value" : "value");
}

Results constant_of_shape(OnnxNode& n) {
  Builder& b = n.builder();
  const Value fill = n.has("value") ? reshape(n.tensor("value"), {}) : b.scalar(0, DType::kFloat32);
  return b.add(Expand{}, fill, n[0]);
}

Results constant_fill(OnnxNode& n) {
  Builder& b = n.builder();
  const bool input_is_shape = n.flag("input_as_shape");
  Value shape = b.ints(n.ints("shape", Ints()));
  if (n[0]) shape = input_is_shape ? cast(n[0], DType::kInt64) : shape_of(n[0]);
  const Value fill = b.scalar(n.real("value", 0), n.dtype("dtype", DType::kFloat32));
  return b.add(Expand{}, fill, concat({shape, b.ints(n.ints("extra_shape", Ints()))}, 0));
}

Results eye_like(OnnxNode& n) {
  require_rank(n[0], 2, "its input");
  const Value rows = unsqueeze(arange(n.builder(), n[0].dim(0)), {1});
  const Value diagonal = equal(rows + n.integer("k", 0), arange(n.builder(), n[0].dim(1)));
  return cast(diagonal, n.dtype("dtype", n[0].dtype()));
}

Results range(OnnxNode& n) {
  const DType dtype = n[0].dtype();
  const DType stash = n.dtype("stash_type", DType::kFloat32);
  const auto bound = [&](size_t i) {
    return is_float(dtype) && bit_width(dtype) < 32 ? cast(n.scalar(i), stash) : n.scalar(i);
  };
  return cast(n.builder().add(Range{}, bound(0), bound(1), bound(2)), dtype);
}

int64_t seed(OnnxNode& n) {
  return n.has("seed") ? Tensor::scalar(n.real("seed")).to_ints().front() & INT32_MAX : -1;
}

template <Random::Kind kKind>
Results random(OnnxNode& n) {
  const bool uniform = kKind == Random::Kind::kUniform;
  const Value like = n[0];
  const Random op{kKind, n.real(uniform ? "low" : "mean", 0), n.real(uniform ? "high" : "scale", 1),
                  n.dtype("dtype", like ? like.dtype() : DType::kFloat32), seed(n)};
  return n.builder().add(op, like ? shape_of(like) : n.builder().ints(n.ints("shape")));
}

Results bernoulli(OnnxNode& n) {
  const Random uniform{.kind = Random::Kind::kUniform, .dtype = n[0].dtype(), .seed = seed(n)};
  return cast(less(n.builder().add(uniform, shape_of(n[0])), n[0]), n.dtype("dtype", n[0].dtype()));
}

Results multinomial(OnnxNode& n) {
  return cast(draw_classes(n[0], n.integer("sample_size", 1), seed(n)),
              n.dtype("dtype", DType::kInt32));
}

}  // namespace

Importers source_importers() {
  return {
      {"Bernoulli", 15, bernoulli},
      {"Constant", 1, constant},
      {"ConstantFill", 1, constant_fill},
      {"ConstantOfShape", 9, constant_of_shape},
      {"EyeLike", 9, eye_like},
      {"Multinomial", 7, multinomial},
      {"RandomNormal", 1, random<Random::Kind::kNormal>},
      {"RandomNormalLike", 1, random<Random::Kind::kNormal>},
      {"RandomUniform", 1, random<Random::Kind::kUniform>},
      {"RandomUniformLike", 1, random<Random::Kind::kUniform>},
      {"Range", 11, range},
      {"com.microsoft.Range", 1, range},
  };
}

}  // namespace pippin::onnx
