#include "tuning/compress.h"

#include <cmath>
#include <mutex>

#include "base/lists.h"
#include "ir/rewriter.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/palette.h"
#include "ops/quantize.h"
#include "passes/weights.h"
#include "runtime/evaluate.h"
#include "tuning/k_means.h"

namespace pippin {
namespace {

constexpr int64_t kBlock = 32;

/// Calls `visit` with each element's position and value, in order.
template <class Visit>
void for_each_element(const Constant& weights, const Visit& visit) {
  int64_t position = 0;
  weights.stream([&](Bytes piece) {
    std::vector<float> values(piece.size() / byte_size(weights.dtype()));
    convert_elements(piece.data(), weights.dtype(), reinterpret_cast<std::byte*>(values.data()),
                     DType::kFloat32, std::ssize(values));
    for (const float value : values) visit(position++, value);
  });
}

/// Symmetric levels for weights seen as [rows, blocks, block, places], with a scale for each row,
/// block and place. A row's single block holds all its places.
struct Levels {
  Constant weights;
  DType dtype;
  Shape scale_shape;
  int64_t block;
  int64_t places;

  /// Follows the elements in order, and tells which scale each has.
  struct Cursor {
    const Levels& levels;
    int64_t first = 0;
    int64_t within = 0;
    int64_t place = 0;

    int64_t next() {
      const int64_t index = first + place;
      if (++place < levels.places) return index;
      place = 0;
      if (++within < levels.block) return index;
      within = 0;
      first += levels.places;
      return index;
    }
  };

  Tensor scales() const {
    std::vector<float> largest(element_count(scale_shape));
    Cursor cursor{*this};
    bool finite = true;
    for_each_element(weights, [&](int64_t /*position*/, float value) {
      float& slot = largest[cursor.next()];
      slot = std::max(slot, std::abs(value));
      finite = finite && std::isfinite(value);
    });
    refuse_unless(finite, "weights that are not finite cannot be compressed");
    constexpr float kSmallestHalf = 0x1p-24F;
    for (float& scale : largest)
      scale = std::max(scale / static_cast<float>(highest_value(dtype)), kSmallestHalf);
    return Tensor::of(scale_shape, largest).cast(weights.dtype());
  }

  /// Finds the scales anew, since keeping every tensor's would take memory as the model grows.
  Tensor levels() const {
    const std::vector<float> steps = scales().to_vector<float>();
    const auto most = static_cast<float>(highest_value(dtype));
    Tensor result(dtype, weights.shape());
    auto* out = result.mutable_data<int8_t>();
    Cursor cursor{*this};
    for_each_element(weights, [&](int64_t position, float value) {
      out[position] =
          static_cast<int8_t>(std::rint(std::clamp(value / steps[cursor.next()], -most - 1, most)));
    });
    return result;
  }
};

Value as_levels(Builder& b, const Constant& weights, Compression how) {
  const DType dtype = how.bits == 8 ? DType::kInt8 : DType::kInt4;
  const Shape& shape = weights.shape();
  Levels plan{weights, dtype, chain({shape[0]}, Shape(shape.size() - 1, 1)),
              weights.size() / shape[0], 1};
  if (dtype == DType::kInt4 && !how.for_network && shape[1] % kBlock == 0) {
    plan = {weights, dtype, chain({shape[0], shape[1] / kBlock}, sublist(shape, 2)), kBlock,
            element_count(sublist(shape, 2))};
  }
  const Value data = b.constant(Constant::deferred(dtype, shape, [plan] { return plan.levels(); }));
  const Value scale = b.constant(
      Constant::deferred(weights.dtype(), plan.scale_shape, [plan] { return plan.scales(); }));
  return b.add(Dequantize{}, data, scale);
}

/// The table and the indices both need the centres, which are found once.
class Clusters {
 public:
  Clusters(Constant weights, int64_t count) : weights_(std::move(weights)), count_(count) {}

  Tensor table() {
    const std::scoped_lock lock(finding_);
    if (!table_) table_ = Tensor::vector(k_means(weights_, count_)).cast(weights_.dtype());
    return table_;
  }

  Tensor indices() {
    const std::vector<float> centres = table().to_vector<float>();
    Tensor result(DType::kUInt8, weights_.shape());
    auto* out = result.mutable_data<uint8_t>();
    for_each_element(weights_, [&](int64_t position, float value) {
      int64_t index = 0;
      for (int64_t step = count_ / 2; step > 0; step /= 2) {
        index += 2 * value > centres[index + step - 1] + centres[index + step] ? step : 0;
      }
      out[position] = static_cast<uint8_t>(index);
    });
    return result;
  }

 private:
  Constant weights_;
  int64_t count_;
  std::mutex finding_;
  Tensor table_;
};

Value as_palette(Builder& b, const Constant& weights, int bits) {
  const int64_t count = int64_t{1} << bits;
  const auto clusters = std::make_shared<Clusters>(weights, count);
  const Value indices = b.constant(Constant::deferred(DType::kUInt8, weights.shape(),
                                                      [clusters] { return clusters->indices(); }));
  const Value table = b.constant(
      Constant::deferred(weights.dtype(), {count}, [clusters] { return clusters->table(); }));
  return b.add(Palette{}, indices, table);
}

bool suits_network(const Node& node) {
  const bool is_plain =
      node.as<Linear>() != nullptr || (node.as<Conv>() != nullptr && node.input(1).rank() <= 4);
  return is_plain && (!node.input(2) || node.input(2).constant() != nullptr);
}

}  // namespace

Compression compression_named(std::string_view name) {
  if (name == "int8") return {Compression::Kind::kInt8, 8};
  if (name == "int4") return {Compression::Kind::kInt4, 4};
  for (const int bits : {2, 4, 6, 8}) {
    if (name == fmt::format("palette{}", bits)) return {Compression::Kind::kPalette, bits};
  }
  fail("weights are int8, int4, palette2, palette4, palette6 or palette8, not '{}'", name);
}

std::string to_string(const Compression& how) {
  if (how.kind == Compression::Kind::kNone) return {};
  return fmt::format("{}{}", how.kind == Compression::Kind::kPalette ? "palette" : "int", how.bits);
}

void compress_weights(Graph& graph, Compression how) {
  if (how.kind == Compression::Kind::kNone) return;
  // Weights that several nodes share stay shared.
  struct Done {
    Constant weights;
    Op op;
    Constant data;
    Constant parameter;
  };
  std::vector<Done> done;
  apply_rule(graph, folder(), [&](const Node& node) -> Values {
    const Constant* weights = large_weights(node);
    if (weights == nullptr || (how.for_network && !suits_network(node))) return {};
    Builder& b = node.builder();
    for (const Done& earlier : done) {
      if (earlier.weights != *weights) continue;
      const Value data = b.constant(earlier.data);
      return with_weights(node, b.add(earlier.op, data, b.constant(earlier.parameter)));
    }
    const Value small = how.kind == Compression::Kind::kPalette ? as_palette(b, *weights, how.bits)
                                                                : as_levels(b, *weights, how);
    done.push_back({*weights, small.producer()->op, *small.operand(0).constant(),
                    *small.operand(1).constant()});
    return with_weights(node, small);
  });
}

}  // namespace pippin
