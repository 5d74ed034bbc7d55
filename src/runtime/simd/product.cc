// One operand is packed into panels, a block at a time, and the other is read row by row. Weights
// are mostly the second, so they stay as they are stored, and a first run is as fast as any.
#include "runtime/simd/product.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>

#include "base/parallel.h"
#include "runtime/simd/lines.h"
#include "runtime/simd/tiles.h"

namespace pippin::simd {
namespace {

constexpr int64_t kWidest = kMostPanels * kPanelWidth;
constexpr int64_t kDeepest = Floats::kLongestHalves;
constexpr int64_t kTallest = 384;
/// A packed block takes half of a small second-level cache.
constexpr int64_t kBlockElements = 1 << 16;
/// Up to so many rows, packing does not pay.
constexpr int64_t kFewRows = 4;

int64_t enough_tasks() { return free_threads() == 1 ? 1 : 2 * free_threads(); }

/// A thread's own.
struct Scratch {
  using Line = std::array<float, kDeepest + kSlack>;

  alignas(64) std::array<float, kBlockElements + kWidest> panels;
  alignas(64) std::array<float, kTallest * kWidest> sums;
  alignas(64) std::array<Line, 2 * kFewRows> lines;
  alignas(64) std::array<std::array<uint16_t, kDeepest + kSlackBytes>, 4> halves;

  static Scratch& own() {
    thread_local const auto scratch = hwy::MakeUniqueAligned<Scratch>();
    return *scratch;
  }
};

/// Adds to `sums` the products of a piece of each row of a with four rows of the transposed b.
void meet_four(const Product& p, const std::array<const float*, kFewRows>& a, int64_t row,
               int64_t first, int64_t count, float* sums, int64_t pitch, Scratch& scratch) {
  std::array<const uint16_t*, 4> halves{};
  std::array<const float*, 4> floats{};
  for (int64_t t = 0; t < 4; ++t) {
    const int64_t own = std::min(row + t, p.columns - 1);
    halves[t] = p.b.halves(own, first, count, scratch.halves[t].data());
    if (halves[t] == nullptr) floats[t] = p.b.read(own, first, count, scratch.lines[t].data());
  }
  for (int64_t i = 0; i < p.rows; ++i) {
    if (halves[0] != nullptr) {
      add_dots(a[i] + first, halves, count, sums + i * pitch);
    } else {
      add_dots(a[i] + first, floats, count, sums + i * pitch);
    }
  }
}

/// Few rows, whose every result is a dot product with a row of b.
void multiply_by_dots(const Product& p) {
  constexpr int64_t kRun = 64;
  const int64_t pitch = p.depth + kSlack;
  Tensor widened(DType::kFloat32, {p.rows, pitch});
  std::array<const float*, kFewRows> a{};
  for (int64_t i = 0; i < p.rows; ++i)
    a[i] = p.a.read(i, 0, p.depth, widened.mutable_data<float>() + i * pitch);
  const int64_t step = share_of(p.depth, ceil_div(p.depth, kDeepest), 64);
  parallel_for(ceil_div(p.columns, kRun), kRun * p.depth, [&](int64_t first, int64_t last) {
    Scratch& scratch = Scratch::own();
    for (int64_t left = first * kRun; left < last * kRun; left += kRun) {
      const int64_t width = std::min(kRun, p.columns - left);
      std::array<float, kFewRows * kRun> sums{};
      for (int64_t j = 0; j < width; j += 4) {
        for (int64_t k = 0; k < p.depth; k += step)
          meet_four(p, a, left + j, k, std::min(step, p.depth - k), &sums[j], kRun, scratch);
      }
      for (int64_t i = 0; i < p.rows; ++i) p.put(i, left, width, &sums[i * kRun]);
    }
  });
}

/// Adds rows `top` up to `top + depth` of b, as each row of a weighs them, to that row's sums.
void add_rows(const Product& p, int64_t top, int64_t depth, int64_t left, int64_t width,
              Scratch& scratch) {
  constexpr int64_t kRowsAhead = 8;
  static constexpr Scratch::Line kZeros{};
  std::array<const float*, kFewRows> a{};
  for (int64_t i = 0; i < p.rows; ++i)
    a[i] = p.a.read(i, top, depth, scratch.lines[kFewRows + i].data());
  for (int64_t k = 0; k < depth; k += 4) {
    const int64_t count = std::min<int64_t>(4, depth - k);
    std::array<const float*, 4> b{};
    b.fill(kZeros.data());
    for (int64_t t = 0; t < count; ++t) {
      const std::byte* ahead = p.b.address(std::min(top + k + t + kRowsAhead, p.depth - 1), left);
      for (int64_t line = 0; ahead != nullptr && line < 4; ++line)
        __builtin_prefetch(ahead + 64 * line);
      b[t] = p.b.read(top + k + t, left, width, scratch.lines[t].data());
    }
    for (int64_t i = 0; i < p.rows; ++i) {
      std::array<float, 4> factors{};
      std::copy_n(a[i] + k, count, factors.begin());
      accumulate(b, factors, &scratch.sums[i * kZeros.size()], width);
    }
  }
}

/// Few rows, each of which is a weighted sum of the rows of b.
void multiply_by_rows(const Product& p) {
  const bool is_small = p.columns * p.depth < kBlockElements;
  const int64_t strips =
      is_small ? ceil_div(p.columns, kDeepest) : ceil_div(p.columns, 2 * kDeepest) * 2;
  const int64_t step = share_of(p.columns, strips, kPanelWidth);
  const int64_t pitch = kDeepest + kSlack;
  parallel_for(ceil_div(p.columns, step), 2 * step * p.depth, [&](int64_t first, int64_t last) {
    Scratch& scratch = Scratch::own();
    for (int64_t left = first * step; left < last * step; left += step) {
      const int64_t width = std::min(step, p.columns - left);
      for (int64_t i = 0; i < p.rows; ++i) std::fill_n(&scratch.sums[i * pitch], width + kSlack, 0);
      for (int64_t top = 0; top < p.depth; top += kDeepest)
        add_rows(p, top, std::min(kDeepest, p.depth - top), left, width, scratch);
      for (int64_t i = 0; i < p.rows; ++i) p.put(i, left, width, &scratch.sums[i * pitch]);
    }
  });
}

/// Cuts a product into tasks: bands of rows by strips of columns. Where a is the smaller operand,
/// it works on the transpose of the product, so that a is the one to be packed.
class TiledProduct {
 public:
  explicit TiledProduct(const Product& p)
      : p_(p),
        flips_(p.transpose_b && p.rows * (p.depth + p.columns) < p.columns * p.depth),
        streamed_(flips_ ? p.b : p.a),
        packed_(flips_ ? p.a : p.b),
        rows_(flips_ ? p.columns : p.rows),
        columns_(flips_ ? p.rows : p.columns),
        width_(share_of(columns_, ceil_div(columns_, kWidest), kPanelWidth)),
        strips_(ceil_div(columns_, width_)) {
    const int64_t deepest = std::min(kDeepest, kBlockElements / width_ / 32 * 32);
    depth_ = std::min(p.depth, share_of(p.depth, ceil_div(p.depth, deepest), 32));
    blocks_ = ceil_div(p.depth, depth_);
    constexpr int64_t kLowestBand = 48;
    const int64_t wanted = ceil_div(enough_tasks(), strips_);
    int64_t bands = std::max(ceil_div(rows_, kTallest), std::min(wanted, rows_ / kLowestBand));
    if (wanted > 1 && bands > 1) bands += bands * strips_ % 2;
    height_ = share_of(rows_, bands, 2 * kTileHeight);
  }

  void run() {
    constexpr int64_t kMostShared = 1 << 21;
    const int64_t bands = ceil_div(rows_, height_);
    if (bands > 1 && height_ < kTallest / 2 && columns_ * p_.depth <= kMostShared) pack_all();
    parallel_for(strips_ * bands, height_ * width_ * p_.depth / 32,
                 [&](int64_t first, int64_t last) {
                   for (int64_t task = first; task < last; ++task)
                     multiply_band(task % bands * height_, task / bands, Scratch::own());
                 });
  }

 private:
  Panels panels_at(float* data, int64_t strip, int64_t block) const {
    return {data, std::min(depth_, p_.depth - block * depth_),
            std::min(width_, columns_ - strip * width_)};
  }

  Panels shared_panels(int64_t strip, int64_t block) {
    float* data = shared_.mutable_data<float>() + (strip * blocks_ + block) * shared_.dim(1);
    return panels_at(data, strip, block);
  }

  /// Once for all the bands.
  void pack_all() {
    shared_ = Tensor(DType::kFloat32, {strips_ * blocks_, panels_at(nullptr, 0, 0).size()});
    parallel_for(strips_ * blocks_, 2 * shared_.dim(1), [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        const int64_t strip = i / blocks_;
        pack(shared_panels(strip, i % blocks_), strip, i % blocks_, Scratch::own());
      }
    });
  }

  void pack(const Panels& panels, int64_t strip, int64_t block, Scratch& scratch) const {
    const int64_t left = strip * width_;
    const int64_t top = block * depth_;
    if (!p_.transpose_b) {
      for (int64_t k = 0; k < panels.depth; ++k)
        panels.set_row(k, packed_.read(top + k, left, panels.width, scratch.lines[0].data()));
      return;
    }
    for (int64_t j = 0; j < panels.count() * kPanelWidth; j += 4) {
      std::array<const float*, 4> lines{};
      for (int64_t i = 0; i < 4; ++i) {
        const int64_t column = left + std::min(j + i, panels.width - 1);
        lines[i] = packed_.read(column, top, panels.depth, scratch.lines[i].data());
      }
      float* out = panels.data + j / kPanelWidth * panels.pitch() + j % kPanelWidth;
      interleave(lines, panels.depth, out, kPanelWidth);
    }
  }

  /// Names what comes next of the larger operand: the next rows, or a part of the next block.
  void look_ahead(TileRow& tiles, int64_t row, int64_t top, int64_t strip, int64_t block) const {
    if (shared_ || p_.transpose_b || rows_ > columns_) {
      for (int64_t i = 0; i < kTileHeight && row + kTileHeight + i < rows_; ++i)
        tiles.ahead[i] = streamed_.address(row + kTileHeight + i, block * depth_);
      return;
    }
    const bool is_last = block + 1 == blocks_;
    const int64_t left = (is_last ? strip + 1 : strip) * width_;
    const int64_t done = (row - top) / kTileHeight * tiles.b.count();
    const int64_t first = (is_last ? 0 : (block + 1) * depth_) + done;
    const int64_t count = std::min({tiles.b.count(), p_.depth - first, depth_ - done});
    for (int64_t i = 0; i < count && left < columns_; ++i)
      tiles.ahead[i] = packed_.address(first + i, left);
  }

  void multiply_band(int64_t top, int64_t strip, Scratch& scratch) {
    const int64_t bottom = std::min(top + height_, rows_);
    const bool keeps_sums = flips_ || blocks_ > 1;
    for (int64_t block = 0; block < blocks_; ++block) {
      const Panels b =
          shared_ ? shared_panels(strip, block) : panels_at(scratch.panels.data(), strip, block);
      if (!shared_) pack(b, strip, block, scratch);
      const int64_t pitch = b.count() * kPanelWidth;
      const bool is_last = block + 1 == blocks_;
      for (int64_t row = top; row < bottom; row += kTileHeight) {
        float* sums = &scratch.sums[keeps_sums ? (row - top) * pitch : 0];
        TileRow tiles{{}, std::min(kTileHeight, bottom - row), b, sums, block > 0};
        for (int64_t i = 0; i < kTileHeight; ++i) {
          tiles.a[i] = i < tiles.height ? streamed_.read(row + i, block * depth_, b.depth,
                                                         scratch.lines[i].data())
                                        : tiles.a[0];
        }
        look_ahead(tiles, row, top, strip, block);
        multiply(tiles);
        for (int64_t i = 0; is_last && !flips_ && i < tiles.height; ++i)
          p_.put(row + i, strip * width_, b.width, sums + i * pitch);
      }
      if (is_last && flips_) put_transposed(top, bottom - top, strip * width_, b, scratch);
    }
  }

  void put_transposed(int64_t top, int64_t height, int64_t left, const Panels& b,
                      Scratch& scratch) const {
    const int64_t pitch = b.count() * kPanelWidth;
    constexpr int64_t kTurnedPitch = kTallest + kSlack;
    float* turned = scratch.panels.data();
    for (int64_t first = 0; first < b.width; first += kPanelWidth) {
      const int64_t count = std::min(kPanelWidth, b.width - first);
      for (int64_t row = 0; row < height; row += 4) {
        std::array<const float*, 4> lines{};
        for (int64_t i = 0; i < 4; ++i)
          lines[i] = &scratch.sums[std::min(row + i, height - 1) * pitch + first];
        interleave(lines, count, turned + row, kTurnedPitch);
      }
      for (int64_t j = 0; j < count; ++j)
        p_.put(left + first + j, top, height, turned + j * kTurnedPitch);
    }
  }

  const Product& p_;
  bool flips_;
  const Rows& streamed_;
  const Rows& packed_;
  int64_t rows_;
  int64_t columns_;
  int64_t width_;  ///< Of a strip.
  int64_t strips_;
  int64_t depth_ = 0;  ///< Of a block.
  int64_t blocks_ = 0;
  int64_t height_ = 0;  ///< Of a band.
  Tensor shared_;       ///< Every block's panels, or absent if each task packs its own.
};

}  // namespace

void multiply(const Product& product) {
  if (product.rows == 0 || product.columns == 0) return;
  if (product.depth == 0) {
    const std::vector<float> zeros(product.columns);
    for (int64_t row = 0; row < product.rows; ++row)
      product.put(row, 0, product.columns, zeros.data());
  } else if (product.rows > kFewRows) {
    TiledProduct(product).run();
  } else if (product.transpose_b) {
    multiply_by_dots(product);
  } else {
    multiply_by_rows(product);
  }
}

void for_each_product(int64_t count, int64_t work, const std::function<void(int64_t)>& product) {
  const auto in_turn = [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) product(i);
  };
  constexpr int64_t kLarge = 1 << 23;  // Enough for the cores to share.
  if (count < enough_tasks() && work >= kLarge) return in_turn(0, count);
  parallel_for(count, work / 8, in_turn);
}

}  // namespace pippin::simd
