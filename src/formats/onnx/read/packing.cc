// Codes that are packed into words, and the blocks of quantised weights that GGUF files hold.
#include <bit>
#include <cmath>

#include "base/checked.h"
#include "base/lists.h"
#include "formats/onnx/read/table.h"
#include "ops/bits.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin::onnx {
namespace {

using enum DType;

Value merge_last_two(Value x) { return merge_axes(x, x.rank() - 2, x.rank()); }

/// 1, radix, radix squared, and so on.
Value place_values(Builder& b, int64_t radix, int64_t count) {
  Ints values{1};
  while (std::ssize(values) < count) values.push_back(checked_mul(values.back(), radix));
  return b.ints(values);
}

/// Takes each run of `count` along the last axis as a number, least significant digit first. The
/// last run is filled up with zeros.
Value from_digits(Value digits, int64_t radix, int64_t count) {
  if (count == 1) return digits;
  const Dim numbers = ceil_div(digits.dim(-1), count);
  const Value whole = pad_axis(cast(digits, kInt64), -1, 0, numbers * count - digits.dim(-1));
  const Value indices = place_values(digits.builder(), radix, count);
  return reduce_sum(split_axis(whole, -1, {numbers, count}) * indices, {-1});
}

/// The reverse.
Value to_digits(Value numbers, int64_t radix, int64_t count) {
  if (count == 1) return numbers;
  const Value indices = place_values(numbers.builder(), radix, count);
  return merge_last_two(mod(floor_divide(unsqueeze(cast(numbers, kInt64), {-1}), indices), radix));
}

/// A group of codes forms one number, which takes `width` bits.
struct Grouping {
  explicit Grouping(OnnxNode& n) {
    const bool by_bits = n.has("bits");
    const int64_t bits = n.integer("bits", 1);
    require(1 <= bits && bits <= 8, "bits must be from 1 to 8, not {}", bits);
    radix = by_bits ? int64_t{1} << bits : n.integer("radix");
    size = by_bits ? 1 : n.integer("group_size");
    require(2 <= radix && radix <= 256 && size > 0, "no group has {} codes below {}", size, radix);
    int64_t numbers = 1;
    for (int64_t i = 0; i < size; ++i) numbers = checked_mul(numbers, radix);
    width = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)));
  }

  int64_t radix;
  int64_t size;
  int64_t width;
};

void require_words(DType dtype) {
  require(dtype == kUInt8 || dtype == kUInt32, "words are u8 or u32, not {}", dtype);
}

Results pack(OnnxNode& n) {
  const Grouping group(n);
  const int64_t axis = n.axis(-1);
  const DType words = n.dtype("output_type", kUInt8);
  require_words(words);
  const Value numbers = from_digits(move_axis(n[0], axis, -1), group.radix, group.size);
  const Value packed = from_digits(to_digits(numbers, 2, group.width), 2, bit_width(words));
  return move_axis(cast(packed, words), -1, axis);
}

Results unpack(OnnxNode& n) {
  Builder& b = n.builder();
  const Grouping group(n);
  const int64_t axis = n.axis(-1);
  require_words(n[0].dtype());
  const int64_t field = bit_width(n[0].dtype()) % group.width == 0 ? group.width : 1;
  const Value fields = merge_last_two(bit_fields(move_axis(n[0], axis, -1), field, -1));
  const Value codes =
      to_digits(from_digits(fields, 2, group.width / field), group.radix, group.size);
  const Slice first{{codes.rank() - 1}, {1}};
  const Value wanted = b.add(first, cast(codes, kUInt8), b.ints({0}), unsqueeze(n.scalar(1), {0}));
  return move_axis(wanted, -1, axis);
}

/// Reads the members of all blocks at once, in order. Each result has one row a block.
class BlockReader {
 public:
  explicit BlockReader(Value blocks) : blocks_(blocks) {}

  Value bytes(int64_t count) {
    offset_ += count;
    return slice(blocks_, 1, offset_ - count, offset_);
  }

  Value half() {
    const Value low = cast(bytes(1), kUInt16);
    return cast(bit_cast(low + cast(bytes(1), kUInt16) * 256, kFloat16), kFloat32);
  }

  /// Each `run` of bytes gives its lowest fields, then the next higher ones, and so on.
  Value fields(int64_t count, int64_t width, int64_t run) {
    return merge_axes(bit_fields(split_axis(bytes(count), 1, {count / run, run}), width, 2), 1, 4);
  }

 private:
  Value blocks_;
  int64_t offset_ = 0;
};

/// levels * scales + offsets. A row's scales and offsets each cover an equal part of its levels.
struct Decoded {
  Value levels;
  Value scales;
  Value offsets = {};
};

Value centred(Value levels, int middle, DType dtype) {
  return cast(cast(levels, kInt8) - middle, dtype);
}

Value looked_up(const Ints& table, Value codes) {
  return gather_in_range(cast(codes.builder().ints(table), kInt8), cast(codes, kInt32), 0);
}

Value five_bit_levels(BlockReader& in) {
  const Value high = in.fields(4, 1, 1);
  return in.fields(16, 4, 16) + high * 16;
}

Decoded q4_0(BlockReader& in) {
  const Value scale = in.half();
  return {centred(in.fields(16, 4, 16), 8, kInt4), scale};
}

Decoded q4_1(BlockReader& in) {
  const Value scale = in.half();
  const Value offset = in.half();
  return {cast(in.fields(16, 4, 16), kUInt4), scale, offset};
}

Decoded q5_0(BlockReader& in) {
  const Value scale = in.half();
  return {centred(five_bit_levels(in), 16, kInt8), scale};
}

Decoded q5_1(BlockReader& in) {
  const Value scale = in.half();
  const Value offset = in.half();
  return {five_bit_levels(in), scale, offset};
}

Decoded q8_0(BlockReader& in) {
  const Value scale = in.half();
  return {cast(in.bytes(32), kInt8), scale};
}

Decoded q8_1(BlockReader& in) {
  const Value scale = in.half();
  in.bytes(2);  // The block's sum, which only speeds up products.
  return {cast(in.bytes(32), kInt8), scale};
}

/// Eight scales and eight offsets of 6 bits. The last four of each have their high bits on top of
/// the first four.
Decoded six_bit_scales(BlockReader& in) {
  const Value scale = in.half();
  const Value offset = in.half();
  const Values first = split_evenly(in.bytes(8), 1, 2);
  const Values last = split_evenly(in.fields(4, 4, 4), 1, 2);
  const auto steps = [&](size_t i) {
    return cast(concat({mod(first[i], 64), last[i] + floor_divide(first[i], 64) * 16}, 1),
                kFloat32);
  };
  return {{}, scale * steps(0), -(offset * steps(1))};
}

Decoded q4_k(BlockReader& in) {
  Decoded block = six_bit_scales(in);
  block.levels = cast(in.fields(128, 4, 32), kUInt4);
  return block;
}

Decoded q5_k(BlockReader& in) {
  Decoded block = six_bit_scales(in);
  const Value high = in.fields(32, 1, 32);
  block.levels = in.fields(128, 4, 32) + high * 16;
  return block;
}

Decoded q6_k(BlockReader& in) {
  const Value low = in.fields(128, 4, 64);
  const Value high = in.fields(64, 2, 32);
  const Value steps = cast(cast(in.bytes(16), kInt8), kFloat32);
  return {centred(low + high * 16, 32, kInt8), in.half() * steps};
}

Decoded iq4_nl(BlockReader& in) {
  const Ints levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  const Value scale = in.half();
  return {looked_up(levels, in.fields(16, 4, 16)), scale};
}

Decoded mxfp4(BlockReader& in) {
  const Ints doubled{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  std::vector<float> halved_scales;
  for (int code = 0; code < 256; ++code) halved_scales.push_back(std::ldexp(1.0F, code - 128));
  const Value code = cast(in.bytes(1), kInt32);
  const Value table = code.builder().constant(Tensor::vector(halved_scales));
  return {looked_up(doubled, in.fields(16, 4, 16)), gather_in_range(table, code, 0)};
}

struct BlockFormat {
  int64_t elements;
  int64_t bytes;
  Decoded (*decode)(BlockReader& in);
};

Results dequantize_blocks(OnnxNode& n) {
  const auto format = n.choice<BlockFormat>("format", nullptr,
                                            {{"gguf:q4_0", {32, 18, q4_0}},
                                             {"gguf:q4_1", {32, 20, q4_1}},
                                             {"gguf:q5_0", {32, 22, q5_0}},
                                             {"gguf:q5_1", {32, 24, q5_1}},
                                             {"gguf:q8_0", {32, 34, q8_0}},
                                             {"gguf:q8_1", {32, 36, q8_1}},
                                             {"gguf:q4_k", {256, 144, q4_k}},
                                             {"gguf:q5_k", {256, 176, q5_k}},
                                             {"gguf:q6_k", {256, 210, q6_k}},
                                             {"gguf:iq4_nl", {32, 18, iq4_nl}},
                                             {"gguf:mxfp4", {32, 17, mxfp4}}});
  const Shape shape = n.ints("shape");
  const DType dtype = n.dtype("output_dtype", kFloat32);
  require(!shape.empty() && shape.back() % format.elements == 0,
          "the shape {} does not end in whole blocks of {}", shape, format.elements);
  require(n[0].dtype() == kUInt8, "expects bytes, got {}", n[0].type());
  const int64_t count = element_count(shape) / format.elements;
  BlockReader in(reshape(n[0], {count, format.bytes}));
  if (count == 0) return n.builder().constant(Tensor(dtype, shape));
  const Decoded blocks = format.decode(in);
  const auto by_row = [&](Value x) {
    return reshape(x, chain(to_dims(sublist(shape, 0, std::ssize(shape) - 1)), {-1}));
  };
  const Value y = dequantize(by_row(blocks.levels), by_row(blocks.scales), {});
  return cast(blocks.offsets ? y + spread_blocks(by_row(blocks.offsets), y) : y, dtype);
}

}  // namespace

Importers packing_importers() {
  return {
      {"DequantizePacked", 29, dequantize_blocks},
      {"Pack", 29, pack},
      {"Unpack", 29, unpack},
  };
}

}  // namespace pippin::onnx
