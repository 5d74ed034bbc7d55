#include <cmath>

#include "base/lists.h"
#include "base/parallel.h"
#include "ops/linear.h"
#include "ops/transformer.h"
#include "runtime/fast.h"
#include "runtime/simd/lines.h"
#include "runtime/simd/product.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

using simd::Floats;
using simd::StoredRows;

/// For a product whose rows are `columns` long, and lie in the result from `start` on.
auto rows_into(const simd::Outlet& outlet, int64_t start, int64_t columns) {
  return [&outlet, start, columns](int64_t row, int64_t first, int64_t count, const float* values) {
    outlet.put(start + row * columns + first, count, values);
  };
}

/// Where an operand holds its part for each position along the `leading` axes of a result.
class Broadcast {
 public:
  Broadcast(const Shape& operand, const Shape& result, int64_t leading)
      : sizes_(sublist(result, 0, leading)), strides_(broadcast_strides(operand, result)) {}

  int64_t start(int64_t index) const { return offset_of(index, sizes_, strides_); }

 private:
  Shape sizes_;
  Ints strides_;
};

/// Attention for a band of queries at a time, whose scores never leave the cache. The heads that
/// share keys and values count as one, with more queries.
class Attending {
 public:
  Attending(const Attention& op, const FastCall& call)
      : op_(op),
        call_(call),
        outlet_(call.outlet()),
        depth_(call[0].dim(-1)),
        keys_(call[1].dim(-2)),
        width_(call[2].dim(-1)),
        heads_(element_count(sublist(call[1].shape(), 0, call[1].rank() - 2))),
        queries_(call.result.size() / width_ / heads_),
        pitch_(keys_ + simd::kSlack),
        scale_(static_cast<float>(op.scale != 0 ? op.scale : 1 / std::sqrt(depth_))) {
    const int64_t leading = call.result.rank() - 1;
    if (call[3])
      masks_.emplace(call[3].shape(), chain(sublist(call.shape(), 0, leading), {keys_}), leading);
  }

  void run() const {
    constexpr int64_t kBand = 192;
    const int64_t bands = (queries_ + kBand - 1) / kBand;
    const int64_t height = (queries_ + bands - 1) / bands;
    const int64_t work = (height + 8) * keys_ * (depth_ + width_);
    simd::for_each_product(heads_ * bands, work, [&](int64_t task) {
      const int64_t top = task % bands * height;
      if (top < queries_) attend(task / bands, top, std::min(height, queries_ - top));
    });
  }

 private:
  void attend(int64_t head, int64_t top, int64_t height) const {
    const int64_t first_query = head * queries_ + top;
    Tensor scores(DType::kFloat32, {height + 1, pitch_});
    auto* lines = scores.mutable_data<float>();
    const auto keep = [&](int64_t row, int64_t first, int64_t count, const float* values) {
      std::transform(values, values + count, lines + row * pitch_ + first,
                     [scale = scale_](float value) { return value * scale; });
    };
    simd::multiply({height, keys_, depth_, StoredRows(call_[0], first_query * depth_, depth_),
                    StoredRows(call_[1], head * keys_ * depth_, depth_), true, keep});
    for (int64_t row = 0; row < height && keys_ > 0; ++row) {
      float* line = lines + row * pitch_;
      const bool sees = !masks_ || add_mask(first_query + row, line, lines + height * pitch_);
      simd::softmax(line, line, keys_);
      if (!sees && op_.zeroes_blind) std::fill_n(line, keys_, 0);
    }
    const Floats weights(scores);
    simd::multiply({height, width_, keys_, StoredRows(weights, 0, pitch_),
                    StoredRows(call_[2], head * keys_ * width_, width_), false,
                    rows_into(outlet_, first_query * width_, width_)});
  }

  /// Returns whether the query sees any key.
  bool add_mask(int64_t query, float* scores, float* bias) const {
    const Floats& mask = call_[3];
    const int64_t length = mask.rank() > 0 ? mask.dim(-1) : 1;
    if (mask.codes().dtype() == DType::kBool) {
      const uint8_t* visible = mask.codes().data<uint8_t>() + masks_->start(query);
      for (int64_t i = 0; i < length; ++i) bias[i] = visible[i] != 0 ? 0 : -INFINITY;
    } else {
      mask.copy(masks_->start(query), length, bias);
    }
    std::fill(bias + length, bias + keys_, bias[0]);
    std::transform(scores, scores + keys_, bias, scores, std::plus<>());
    return std::any_of(bias, bias + keys_, [](float added) { return added > -INFINITY; });
  }

  const Attention& op_;
  const FastCall& call_;
  simd::Outlet outlet_;
  int64_t depth_;
  int64_t keys_;
  int64_t width_;  ///< Of a value.
  int64_t heads_;  ///< Of the keys, through the whole batch.
  int64_t queries_;
  int64_t pitch_;  ///< Of a query's scores.
  float scale_;
  std::optional<Broadcast> masks_;
};

}  // namespace

bool fast_linear(const Op& /*op*/, const FastCall& call) {
  const int64_t columns = call[1].dim(0);
  const int64_t depth = call[1].dim(1);
  const simd::Outlet outlet = call.outlet({call.with_input(simd::Function::kAdd, 2)});
  simd::multiply({call.result.size() / columns, columns, depth, StoredRows(call[0], 0, depth),
                  StoredRows(call[1], 0, depth), true, rows_into(outlet, 0, columns)});
  return true;
}

bool fast_matmul(const Op& op, const FastCall& call) {
  const Floats& a = call[0];
  const Floats& b = call[1];
  const int64_t columns = call.shape().back();
  const int64_t depth = a.dim(-1);
  const bool is_one = element_count(b.shape()) == columns * depth;  // All the rows meet one matrix.
  const int64_t rows = is_one ? call.result.size() / columns : a.dim(-2);
  const Broadcast from_a(a.shape(), call.shape(), call.result.rank() - 2);
  const Broadcast from_b(b.shape(), call.shape(), call.result.rank() - 2);
  const simd::Outlet outlet = call.outlet();
  const int64_t count = call.result.size() / (rows * columns);
  simd::for_each_product(count, (rows + 8) * columns * depth, [&](int64_t i) {
    simd::multiply({rows, columns, depth, StoredRows(a, from_a.start(i), depth),
                    StoredRows(b, from_b.start(i), b.dim(-1)), op.as<MatMul>()->transpose_b,
                    rows_into(outlet, i * rows * columns, columns)});
  });
  return true;
}

bool fast_attention(const Op& op, const FastCall& call) {
  Attending(*op.as<Attention>(), call).run();
  return true;
}

}  // namespace pippin
