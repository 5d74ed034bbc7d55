#include "formats/coreml/network/read/layer.h"

#include "base/checked.h"
#include "base/lists.h"
#include "formats/coreml/container/versions.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "ops/shape.h"

namespace pippin::coreml::nn {
namespace {

using wire::Message;

int64_t bits_of(const Message& stored) {
  const int64_t bits =
      stored.message(pb::weight::kQuantization).integer(pb::quantization::kNumberOfBits);
  require(1 <= bits && bits <= 8, "weights cannot be quantised to {} bits", bits);
  return bits;
}

/// Levels fill each byte from its high bit.
Constant unpacked_levels(const FileRef& file, Bytes packed, int64_t bits, const Shape& shape) {
  const int64_t needed = checked_add(checked_mul(element_count(shape), bits), 7) / 8;
  require(needed <= std::ssize(packed), "weights {} of {} bits need {} bytes, but have {}", shape,
          bits, needed, packed.size());
  if (bits == 8) return Constant::mapped(DType::kUInt8, shape, file, packed.first(needed));
  return Constant::unpacked(DType::kUInt8, shape, file, packed, [file, packed, bits, shape] {
    Tensor levels(DType::kUInt8, shape);
    for (int64_t i = 0; i < levels.size(); ++i) {
      const int64_t byte = i * bits / 8;
      const auto next =
          byte + 1 < std::ssize(packed) ? std::to_integer<unsigned>(packed[byte + 1]) : 0U;
      const unsigned window = std::to_integer<unsigned>(packed[byte]) << 8U | next;
      levels.mutable_data<uint8_t>()[i] = window >> (16 - bits - i * bits % 8) & ((1U << bits) - 1);
    }
    return levels;
  });
}

Value dequantised(Value levels, const Message& stored, int64_t channel_axis) {
  Builder& b = levels.builder();
  const Message how = stored.message(pb::weight::kQuantization);
  if (how.has(pb::quantization::kLookupTableQuantization)) {
    const std::vector<float> table = how.message(pb::quantization::kLookupTableQuantization)
                                         .floats(pb::look_up_table_quantization::kFloatValue);
    require(std::ssize(table) == 1 << bits_of(stored),
            "a table of {} entries does not suit {} bits", table.size(), bits_of(stored));
    return gather_in_range(b.constant(Tensor::vector(table)), levels, 0);
  }
  const auto per_channel = [&](int field) {
    const std::vector<float> values =
        how.message(pb::quantization::kLinearQuantization).floats(field);
    require(values.size() <= 1 || levels.dim(channel_axis) == std::ssize(values),
            "{} quantisation parameters do not suit weights {}", values.size(), levels.shape());
    return values.empty() ? Value()
                          : along(b.constant(Tensor::vector(values)), channel_axis, levels.rank());
  };
  const Value scale = per_channel(pb::linear_quantization::kScale);
  require(scale, "quantised weights have no scale");
  return add_if_given(cast(levels, kBlobType) * scale, per_channel(pb::linear_quantization::kBias));
}

/// Levels from 0 on, as signed ones around their middle.
Constant centred(const Constant& levels, DType dtype) {
  const auto make = [levels, dtype] {
    const Tensor stored = levels.load();
    Tensor signed_levels(dtype, levels.shape());
    const int middle = 1 << (bit_width(dtype) - 1);
    for (int64_t i = 0; i < stored.size(); ++i)
      signed_levels.mutable_data<int8_t>()[i] =
          static_cast<int8_t>(stored.data<uint8_t>()[i] - middle);
    return signed_levels;
  };
  return Constant::deferred(dtype, levels.shape(), make, {levels});
}

/// The weights as an op that is never folded. Null if the IR has no such op for their form.
Value kept_compressed(Builder& b, const Constant& levels, const Message& stored) {
  const int64_t bits = bits_of(stored);
  const Message how = stored.message(pb::weight::kQuantization);
  if (how.has(pb::quantization::kLookupTableQuantization)) {
    const std::vector<float> table = how.message(pb::quantization::kLookupTableQuantization)
                                         .floats(pb::look_up_table_quantization::kFloatValue);
    if (bits == 5 || bits == 7 || std::ssize(table) != 1 << bits) return {};
    const Value indices = b.constant(levels);
    return b.add(Palette{}, indices, b.constant(Tensor::vector(table)));
  }
  const Message linear = how.message(pb::quantization::kLinearQuantization);
  const std::vector<float> scales = linear.floats(pb::linear_quantization::kScale);
  const auto is_symmetric = [middle = static_cast<float>(1 << (bits - 1))](
                                float scale, float bias) { return bias == -middle * scale; };
  if ((bits != 4 && bits != 8) || std::ssize(scales) != levels.shape().front() ||
      !std::ranges::equal(scales, linear.floats(pb::linear_quantization::kBias), is_symmetric))
    return {};
  const Value data = b.constant(centred(levels, bits == 4 ? DType::kInt4 : DType::kInt8));
  return dequantize(data, b.constant(Tensor::vector(scales)), {});
}

}  // namespace

void Context::need(int since, std::string_view feature) const {
  require(!strict || spec >= since, "{} needs {}, but the file is for {}", feature,
          version_of_spec(since).ios, version_of_spec(spec).ios);
}

Value LayerView::input(size_t index) const { return cast(blobs.at(index), kBlobType); }

Values LayerView::inputs() const {
  int64_t rank = 0;
  for (const Value blob : blobs) rank = std::max(rank, blob.rank());
  Values all;
  for (size_t i = 0; i < blobs.size(); ++i)
    all.push_back(context.exact_ranks ? input(i) : with_rank(input(i), rank));
  return all;
}

Value LayerView::ranked_input(int64_t rank) const {
  require(input().rank() >= rank, "expects an input of rank {} or more, got {}", rank,
          input().type());
  return input();
}

Value LayerView::input_5d(size_t index) const {
  require(!context.exact_ranks || input(index).rank() == 5, "expects an input of rank 5, got {}",
          input(index).type());
  return with_rank(input(index), 5);
}

Value LayerView::indices(size_t index) const { return cast(blobs.at(index), DType::kInt64); }

Value LayerView::condition(size_t index) const { return cast(blobs.at(index), DType::kBool); }

Value LayerView::scalar_input(size_t index, double parameter) const {
  return has_input(index) ? reshape(input(index), {}) : b.scalar(parameter, kBlobType);
}

double LayerView::number_or(int field, double fallback) const {
  return float32(field) != 0 ? float32(field) : fallback;
}

Ints LayerView::list_or(int field, const Ints& fallback) const {
  const Ints given = integers(field);
  require(given.empty() || given.size() == fallback.size(), "expects {} entries, got {}",
          fallback.size(), given);
  return given.empty() ? fallback : given;
}

Value LayerView::layer_weights(int field, const Shape& shape) const {
  const Message stored = message(field);
  const Bytes packed = stored.bytes(pb::weight::kRawValue);
  if (packed.empty() || element_count(shape) == 0) return weights(stored, shape);
  context.need(kIos12, "a quantised weight");
  const Value kept =
      kept_compressed(b, unpacked_levels(context.file, packed, bits_of(stored), shape), stored);
  return kept ? kept : weights(stored, shape);
}

Value LayerView::weights(const Message& stored, const Shape& shape, int64_t channel_axis) const {
  if (const Bytes packed = stored.bytes(pb::weight::kRawValue); !packed.empty()) {
    context.need(kIos12, "a quantised weight");
    return dequantised(b.constant(unpacked_levels(context.file, packed, bits_of(stored), shape)),
                       stored, channel_axis);
  }
  require(weight_count(stored) == element_count(shape),
          "expects {} weights for the shape {}, got {}", element_count(shape), shape,
          weight_count(stored));
  const auto mapped = [&](DType dtype, Bytes bytes) {
    return b.constant(Constant::mapped(dtype, shape, context.file, bytes));
  };
  if (const Bytes levels = stored.bytes(pb::weight::kInt8RawValue); !levels.empty()) {
    context.need(kIos14, "an int8 weight");
    context.notify("layers that quantise their input as they run are computed in floats here");
    return dequantised(mapped(DType::kInt8, levels), stored, channel_axis);
  }
  if (const Bytes halves = stored.bytes(pb::weight::kFloat16Value); !halves.empty()) {
    context.need(kIos11_2, "an fp16 weight");
    return cast(mapped(DType::kFloat16, halves), kBlobType);
  }
  const Bytes floats = stored.packed(pb::weight::kFloatValue);
  return !floats.empty() ? mapped(kBlobType, floats)
                         : b.constant(Tensor::of(shape, stored.floats(pb::weight::kFloatValue)));
}

int64_t weight_count(const Message& stored) {
  const auto length = [&](int field) { return std::ssize(stored.bytes(field)); };
  if (length(pb::weight::kRawValue) > 0) return length(pb::weight::kRawValue) * 8 / bits_of(stored);
  if (length(pb::weight::kInt8RawValue) > 0) return length(pb::weight::kInt8RawValue);
  if (length(pb::weight::kFloat16Value) > 0) return length(pb::weight::kFloat16Value) / 2;
  const Bytes floats = stored.packed(pb::weight::kFloatValue);
  return !floats.empty() ? std::ssize(floats) / 4
                         : std::ssize(stored.floats(pb::weight::kFloatValue));
}

Value on_images(Value x, const std::function<Value(Value)>& work) {
  if (x.rank() == 3) return squeeze(work(unsqueeze(x, {0})), {0});
  return split_axis(work(merge_axes(x, 0, x.rank() - 3)), 0, sublist(x.shape(), 0, x.rank() - 3));
}

}  // namespace pippin::coreml::nn
