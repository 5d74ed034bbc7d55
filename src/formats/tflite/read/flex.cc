// TensorFlow's own ops, which a file names "Flex" and the op, as far as they are plain tensor
// maths.
#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "base/choice.h"
#include "base/lists.h"
#include "formats/tflite/read/operation.h"
#include "ops/checks.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/formulas.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/sizes.h"
#include "wire/message.h"

namespace pippin::tflite {
namespace {

using U = Unary::Kind;
using B = Binary::Kind;

/// The attributes of TensorFlow's node, which the options hold after the op's name.
class Attributes {
 public:
  explicit Attributes(const Operation& op) {
    const auto* first = reinterpret_cast<const uint8_t*>(op.custom_options().data());
    const std::vector<uint8_t> aligned(first, first + op.custom_options().size());
    require(flexbuffers::VerifyBuffer(aligned.data(), aligned.size()) &&
                flexbuffers::GetRoot(aligned).AsVector()[1].IsString(),
            "its options are damaged");
    node_ = flexbuffers::GetRoot(aligned).AsVector()[1].AsString().str();
  }

  std::string text(std::string_view name, std::string_view fallback = {}) const {
    return find(name).has(kText) ? find(name).string(kText) : std::string(fallback);
  }
  double real(std::string_view name) const { return find(name).float32(kReal); }
  bool flag(std::string_view name) const { return find(name).integer(kFlag) != 0; }
  Ints ints(std::string_view name) const { return find(name).message(kList).integers(kInteger); }
  DType dtype(std::string_view name) const {
    using enum DType;
    return choose<DType>(name, std::to_string(find(name).integer(kType)),
                         {{"1", kFloat32},
                          {"2", kFloat64},
                          {"3", kInt32},
                          {"9", kInt64},
                          {"10", kBool},
                          {"19", kFloat16}});
  }

 private:
  // The fields of a node, of an entry among its attributes, and of that entry's value.
  static constexpr int kAttributes = 5;
  enum : uint8_t { kKey = 1, kValue };
  enum : uint8_t { kList = 1, kText, kInteger, kReal, kFlag, kType };

  wire::Message find(std::string_view name) const {
    for (const wire::Message& entry : wire::Message(as_bytes(node_)).messages(kAttributes)) {
      if (entry.string(kKey) == name) return entry.message(kValue);
    }
    return {};
  }

  std::string node_;
};

Value log1p_op(const Operation& op) { return op.builder().add(Log1p{}, op.input(0)); }

template <U kKind>
Value unary_op(const Operation& op) {
  return unary(kKind, op.input(0));
}

template <B kKind>
Value binary_op(const Operation& op) {
  return binary(kKind, op.input(0), op.input(1));
}

template <Value (*kFunction)(Value)>
Value function_op(const Operation& op) {
  return kFunction(op.input(0));
}

Value selu(Value x) {
  return activation(Activation::Kind::kElu, x, 1.6732632423543772) * 1.0507009873554805;
}
Value is_infinite(Value x) { return equal(abs(x), INFINITY); }
Value is_finite(Value x) { return less(abs(x), INFINITY); }

Value bias_add(const Operation& op) {
  const bool is_last = Attributes(op).text("data_format", "NHWC") == "NHWC";
  return op.input(0) + along(op.input(1), is_last ? -1 : 1, op.input(0).rank());
}

Value clip_by_value(const Operation& op) {
  return maximum(minimum(op.input(0), op.input(2)), op.input(1));
}
Value size_op(const Operation& op) {
  return size_value(op.builder(), op.input(0).size(), op.output_dtype());
}
Value einsum_op(const Operation& op) {
  return einsum(Attributes(op).text("equation"), op.inputs());
}

Value matrix_inverse(const Operation& op) {
  return inverse(Attributes(op).flag("adjoint") ? swap_axes(op.input(0), -1, -2) : op.input(0));
}

Value band_part(const Operation& op) {
  Builder& b = op.builder();
  const Value x = op.input(0);
  const Value below = unsqueeze(arange(b, x.dim(-2)), {1}) - arange(b, x.dim(-1));
  const auto within = [](Value distance, Value most) {
    return less(most, 0) | less_equal(distance, most);
  };
  return select(within(below, op.indices(1)) & within(-below, op.indices(2)), x, 0);
}

Value cumulative_product(const Operation& op) {
  const Attributes attributes(op);
  const int64_t axis = resolve_axis(op.integer(1, "the axis"), op.input(0).rank());
  return running_product(op.input(0), axis, attributes.flag("exclusive"),
                         attributes.flag("reverse"));
}

Value roll(const Operation& op) {
  Builder& b = op.builder();
  Value x = op.input(0);
  const Ints axes = op.indices(2).ints("the axes");
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Dim size = x.dim(axes[i]);
    const Value positions = arange(b, size) - take(flatten(op.indices(1)), 0, i);
    x = gather_in_range(x, mod(positions, size_value(b, size)), axes[i]);
  }
  return x;
}

template <ScatterMode kMode>
Value tensor_scatter(const Operation& op) {
  return op.builder().add(ScatterNd{kMode, false}, op.input(0), op.indices(1), op.input(2));
}

/// A list with one entry for each axis of channels-last data, without those of the two ends.
Ints spatial(const Attributes& attributes, std::string_view name, Value x) {
  refuse_unless(!attributes.text("data_format").starts_with("NC"),
                "only channels-last data is supported");
  const Ints all = attributes.ints(name);
  require(x.rank() > 2 && std::ssize(all) == x.rank(), "{} does not suit {}", name, x.type());
  refuse_unless(all.front() == 1 && all.back() == 1, "{} must be 1 for the batch and the channels",
                name);
  return sublist(all, 1, x.rank() - 1);
}

Dims pads_of(const Attributes& attributes, Value x, const Ints& kernel, const Ints& strides,
             const Ints& dilations) {
  const bool is_same =
      choose<bool>("padding", attributes.text("padding"), {{"SAME", true}, {"VALID", false}});
  return is_same ? same_pads(x, kernel, strides, dilations) : Dims(2 * kernel.size());
}

template <Pool::Kind kKind>
Value pool_op(const Operation& op) {
  const Attributes attributes(op);
  const Value x = channels_first(op.input(0));
  const Ints kernel = spatial(attributes, "ksize", x);
  const Pool layer{kKind, kernel, spatial(attributes, "strides", x), Ints(kernel.size(), 1), {}};
  return channels_last(
      pool(layer, pads_of(attributes, x, kernel, layer.strides, layer.dilations), x));
}

Value image_patches(const Operation& op) {
  const Attributes attributes(op);
  const Value x = channels_first(op.input(0));
  const Ints kernel = spatial(attributes, "ksizes", x);
  const Ints strides = spatial(attributes, "strides", x);
  const Ints rates = spatial(attributes, "rates", x);
  const Value padded = pad_spatial(x, pads_of(attributes, x, kernel, strides, rates));
  return channels_last(concat(window_views(padded, kernel, strides, rates), 1));
}

Value crop_and_resize_op(const Operation& op) {
  using enum Resize::Mode;
  const Attributes attributes(op);
  const auto mode = choose<Resize::Mode>("method", attributes.text("method", "bilinear"),
                                         {{"bilinear", kLinear}, {"nearest", kNearest}});
  return crop_and_resize(op.input(0), op.input(1), op.indices(2), op.indices(3).ints("the size"),
                         mode, attributes.real("extrapolation_value"));
}

// Lists. A size of the items that is not known yet is 1, until an item or a shape tells it.

Value with_items_like(Value list, Value shape) {
  if (shape.rank() == 0) return list;
  Builder& b = list.builder();
  return b.add(Expand{}, list, concat({b.ints({1}), maximum(shape, 1)}, 0));
}

Value list_reserve(const Operation& op) {
  Builder& b = op.builder();
  refuse_unless(op.indices(0).rank() == 1, "the rank of the list's items is not known");
  const Value zero = b.scalar(0, Attributes(op).dtype("element_dtype"));
  return b.add(Expand{}, zero, concat({flatten(op.indices(1)), maximum(op.indices(0), 1)}, 0));
}

Value list_from_tensor(const Operation& op) { return op.input(0); }

Value list_length(const Operation& op) {
  return size_value(op.builder(), op.stored(0).dim(0), DType::kInt32);
}

Value list_get_item(const Operation& op) {
  return gather_in_range(with_items_like(op.stored(0), op.indices(2)), reshape(op.indices(1), {}),
                         0);
}

Value list_set_item(const Operation& op) {
  refuse_unless(!Attributes(op).flag("resize_if_index_out_of_bounds"),
                "a list that grows is not supported");
  const Value item = unsqueeze(op.input(2), {0});
  require_rank(op.stored(0), item.rank(), "a list");
  const Value list = expand(op.stored(0), item.shape());
  return op.builder().add(ScatterNd{.wraps = false}, list, reshape(op.indices(1), {1, 1}), item);
}

Value list_stack(const Operation& op) { return with_items_like(op.stored(0), op.indices(1)); }

}  // namespace

Importers flex_importers() {
  using enum Importer::Style;
  return {
      {"FlexAcos", unary_op<U::kAcos>},
      {"FlexAcosh", unary_op<U::kAcosh>},
      {"FlexAddV2", binary_op<B::kAdd>},
      {"FlexAsin", unary_op<U::kAsin>},
      {"FlexAsinh", unary_op<U::kAsinh>},
      {"FlexAtan", unary_op<U::kAtan>},
      {"FlexAtanh", unary_op<U::kAtanh>},
      {"FlexAvgPool", pool_op<Pool::Kind::kAverage>},
      {"FlexAvgPool3D", pool_op<Pool::Kind::kAverage>},
      {"FlexBiasAdd", bias_add},
      {"FlexBitwiseAnd", binary_op<B::kBitAnd>},
      {"FlexBitwiseOr", binary_op<B::kBitOr>},
      {"FlexClipByValue", clip_by_value},
      {"FlexCosh", unary_op<U::kCosh>},
      {"FlexCropAndResize", crop_and_resize_op},
      {"FlexCumprod", cumulative_product},
      {"FlexEinsum", einsum_op},
      {"FlexErf", unary_op<U::kErf>},
      {"FlexExpm1", function_op<expm1>},
      {"FlexExtractImagePatches", image_patches},
      {"FlexIsFinite", function_op<is_finite>},
      {"FlexIsInf", function_op<is_infinite>},
      {"FlexIsNan", unary_op<U::kIsNan>},
      {"FlexLog1p", log1p_op},
      {"FlexMatrixBandPart", band_part},
      {"FlexMatrixDeterminant", function_op<determinant>},
      {"FlexMatrixInverse", matrix_inverse},
      {"FlexMaxPool", pool_op<Pool::Kind::kMax>},
      {"FlexMaxPool3D", pool_op<Pool::Kind::kMax>},
      {"FlexMul", binary_op<B::kMul>},
      {"FlexRealDiv", binary_op<B::kDiv>},
      {"FlexReciprocal", unary_op<U::kReciprocal>},
      {"FlexRint", unary_op<U::kRound>},
      {"FlexRoll", roll},
      {"FlexSelu", function_op<selu>},
      {"FlexSinh", unary_op<U::kSinh>},
      {"FlexSize", size_op},
      {"FlexSoftplus", unary_op<U::kSoftplus>},
      {"FlexSoftsign", unary_op<U::kSoftsign>},
      {"FlexSub", binary_op<B::kSub>},
      {"FlexTan", unary_op<U::kTan>},
      {"FlexTensorListFromTensor", {list_from_tensor, kTakesLists}},
      {"FlexTensorListGetItem", {list_get_item, kTakesLists}},
      {"FlexTensorListLength", {list_length, kTakesLists}},
      {"FlexTensorListReserve", {list_reserve, kTakesLists}},
      {"FlexTensorListSetItem", {list_set_item, kTakesLists}},
      {"FlexTensorListStack", {list_stack, kTakesLists}},
      {"FlexTensorScatterAdd", tensor_scatter<ScatterMode::kAdd>},
      {"FlexTensorScatterMax", tensor_scatter<ScatterMode::kMax>},
      {"FlexTensorScatterMin", tensor_scatter<ScatterMode::kMin>},
      {"FlexTensorScatterUpdate", tensor_scatter<ScatterMode::kReplace>},
  };
}

}  // namespace pippin::tflite
