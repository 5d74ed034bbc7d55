#include "base/constant.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "base/checked.h"
#include "base/hash_map.h"
#include "base/option.h"
#include "base/transpose.h"

namespace pippin {
namespace {

constexpr int64_t kSmallElements = 64;
constexpr int64_t kPieceElements = 1 << 17;
/// A transpose is made in parts of this size, each in one pass over the source.
constexpr int64_t kTransposedBytes = 32 << 20;
/// It takes so many source rows at a time: enough to fill cache lines, and few enough to stay
/// there.
constexpr int64_t kBandRows = 64;

/// The sum of a hash of each element with its place, which does not depend on the order of reading.
struct Fingerprint {
  int64_t count;
  int64_t stride;  ///< Between the positions of two elements that are stored side by side.
  int64_t index = 0;
  uint64_t bits = 0;

  template <class Word>
  void add(Bytes piece) {
    constexpr uint64_t kSpread = 0xD1B54A32D192ED03;
    for (size_t at = 0; at < piece.size(); at += sizeof(Word)) {
      Word element = 0;
      std::memcpy(&element, &piece[at], sizeof element);
      bits += mixed(mixed(element + kSpread * static_cast<uint64_t>(index)));
      index += stride;
      if (index >= count) index -= count - 1;
    }
  }
};

}  // namespace

/// One of `owned`, `file` and `make` is set.
struct Constant::Source {
  DType dtype;
  Tensor owned = {};
  FileRef file = {};
  Bytes bytes = {};
  std::function<Tensor()> make = {};
  std::vector<Constant> ingredients = {};
  int depth = 0;

  /// One for the same bytes however often they are read, so that their constants are equal.
  static std::shared_ptr<const Source> of_mapped(DType dtype, FileRef file, Bytes bytes) {
    static std::mutex mutex;
    static std::unordered_map<const std::byte*, std::weak_ptr<const Source>> known;
    static size_t sweep_at = 0;
    const std::scoped_lock lock(mutex);
    if (known.size() >= sweep_at) {
      std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
      sweep_at = 2 * known.size() + 64;
    }
    std::weak_ptr<const Source>& entry = known[bytes.data()];
    std::shared_ptr<const Source> source = entry.lock();
    if (!source || source->dtype != dtype || source->bytes.size() != bytes.size()) {
      entry = source =
          std::make_shared<Source>(Source{.dtype = dtype, .file = std::move(file), .bytes = bytes});
    }
    return source;
  }
};

Constant::Constant(DType dtype, Shape shape, std::shared_ptr<const Source> source)
    : dtype_(dtype), shape_(std::move(shape)), source_(std::move(source)) {}

Constant::Constant(const Tensor& tensor)
    : Constant(tensor.dtype(), tensor.shape(),
               std::make_shared<Source>(Source{.dtype = tensor.dtype(), .owned = tensor})) {}

Constant Constant::mapped(DType dtype, Shape shape, FileRef file, Bytes bytes) {
  const int64_t count = element_count(shape);
  if (count <= kSmallElements || dtype == DType::kString) {
    return Tensor::from_bytes(dtype, std::move(shape), bytes);
  }
  const int64_t expected = checked_mul(count, byte_size(dtype));
  require(expected == std::ssize(bytes), "a tensor {}{} needs {} bytes, but has {}", dtype, shape,
          expected, bytes.size());
  file->release(bytes);  // Reading what describes it has mapped some of it.
  return {dtype, std::move(shape), Source::of_mapped(dtype, std::move(file), bytes)};
}

Constant Constant::deferred(DType dtype, Shape shape, std::function<Tensor()> make,
                            std::vector<Constant> ingredients) {
  if (element_count(shape) <= kSmallElements) return make().reshaped(std::move(shape));
  int deepest = 0;
  for (const Constant& ingredient : ingredients) deepest = std::max(deepest, ingredient.depth());
  Source source{.dtype = dtype,
                .make = std::move(make),
                .ingredients = std::move(ingredients),
                .depth = deepest + 1};
  return {dtype, std::move(shape), std::make_shared<Source>(std::move(source))};
}

Constant Constant::unpacked(DType dtype, Shape shape, FileRef file, Bytes packed,
                            std::function<Tensor()> make) {
  const Constant bytes = mapped(DType::kUInt8, {std::ssize(packed)}, std::move(file), packed);
  return deferred(dtype, std::move(shape), std::move(make), {bytes});
}

int64_t Constant::stored_bytes(std::vector<Constant> constants) {
  std::unordered_set<const Source*> seen;
  int64_t bits = 0;
  for (size_t i = 0; i < constants.size(); ++i) {
    const Source& source = *constants[i].source_;
    if (!seen.insert(&source).second) continue;
    if (source.ingredients.empty()) bits += constants[i].size() * bit_width(source.dtype);
    constants.insert(constants.end(), source.ingredients.begin(), source.ingredients.end());
  }
  return bits / 8;
}

int Constant::depth() const { return source_->depth; }

Constant Constant::reshaped(Shape shape) const {
  require(element_count(shape) == size(), "cannot reshape {} to {}", shape_, shape);
  Constant result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Constant Constant::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (size() <= kSmallElements) return load().cast(dtype);
  if (holds_all_of(dtype_, source_->dtype)) {
    Constant result(dtype, shape_, source_);
    result.source_rows_ = source_rows_;
    return result;
  }
  const auto load_rounded = [*this] { return load(); };
  return deferred(dtype_, shape_, load_rounded, {*this}).cast(dtype);
}

Constant Constant::transposed() const {
  if (source_rows_ != 0 && source_rows_ != shape_.at(1)) {
    const auto load_turned = [*this] { return load(); };
    return deferred(dtype_, shape_, load_turned, {*this}).transposed();
  }
  Constant result = reshaped({shape_.at(1), shape_.at(0)});
  if (size() == 0) return result;
  result.source_rows_ = source_rows_ != 0 ? 0 : shape_[0];
  return size() <= kSmallElements ? Constant(result.load()) : result;
}

Tensor Constant::transposed_rows(Bytes bytes, int64_t first, int64_t last) const {
  const int64_t width = byte_size(dtype_);
  const int64_t pitch = std::ssize(bytes) / source_rows_;
  const int64_t skipped = first * byte_size(source_->dtype);
  Tensor result(dtype_, {last - first, source_rows_});
  Tensor band(dtype_, {std::min(kBandRows, source_rows_), last - first});
  for (int64_t top = 0; top < source_rows_; top += kBandRows) {
    const int64_t rows = std::min(kBandRows, source_rows_ - top);
    for (int64_t row = 0; row < rows; ++row) {
      convert(&bytes[(top + row) * pitch + skipped],
              &band.mutable_bytes()[row * (last - first) * width], last - first);
    }
    transpose_elements(band.bytes().data(), rows, last - first, width,
                       &result.mutable_bytes()[top * width], source_rows_);
    if (source_->file) source_->file->release(bytes.subspan(top * pitch, rows * pitch));
  }
  return result;
}

Constant Constant::narrowed(DType dtype) const {
  Constant result = cast(dtype);
  result.checks_range_ = dtype == DType::kFloat16;
  return result;
}

void Constant::convert(const std::byte* source, std::byte* target, int64_t count) const {
  convert_elements(source, source_->dtype, target, dtype_, count);
  if (!checks_range_) return;
  constexpr uint16_t kMagnitude = 0x7FFF;
  constexpr uint16_t kInfinity = 0x7C00;
  const auto* halves = reinterpret_cast<const uint16_t*>(target);
  int16_t largest = 0;  // Signed, since every vector unit has that maximum.
  for (int64_t i = 0; i < count; ++i)
    largest = std::max(largest, static_cast<int16_t>(halves[i] & kMagnitude));
  const int64_t width = byte_size(source_->dtype);
  for (int64_t i = 0; largest >= kInfinity && i < count; ++i) {
    if ((halves[i] & kMagnitude) != kInfinity) continue;
    const double value =
        Tensor::from_bytes(source_->dtype, {}, {source + i * width, size_t(width)}).item();
    refuse_unless(std::isinf(value), "a weight of {:g} is too large for fp16; use {}", value,
                  Option{"precision", "fp32"});
  }
}

Tensor Constant::load() const {
  const Tensor held = source_->make ? source_->make() : source_->owned;
  const Bytes bytes = held ? held.bytes() : source_->bytes;
  if (source_rows_ != 0) return transposed_rows(bytes, 0, size() / source_rows_).reshaped(shape_);
  if (held && held.dtype() == dtype_) return held.reshaped(shape_);
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % byte_size(dtype_) == 0;
  if (aligned && dtype_ == source_->dtype) {
    const auto release = [file = source_->file, bytes](std::byte*) { file->release(bytes); };
    return {dtype_, shape_, {const_cast<std::byte*>(bytes.data()), release}};
  }
  Tensor copy(dtype_, shape_);
  convert(bytes.data(), copy.mutable_bytes().data(), size());
  if (source_->file) source_->file->release(bytes);
  return copy;
}

void Constant::stream(const std::function<void(Bytes)>& sink) const {
  const Tensor held = source_->make ? source_->make() : source_->owned;
  const Bytes bytes = held ? held.bytes() : source_->bytes;
  const int64_t total = size();
  if (source_rows_ != 0) {
    // Whole multiples of 8 rows, so that packed elements fill whole bytes.
    const int64_t step =
        std::max<int64_t>(kTransposedBytes / (source_rows_ * byte_size(dtype_) * 8), 1) * 8;
    for (int64_t first = 0; first < total / source_rows_; first += step) {
      sink(transposed_rows(bytes, first, std::min(first + step, total / source_rows_)).bytes());
    }
    return;
  }
  const int64_t width = byte_size(source_->dtype);
  Tensor converted(dtype_, {dtype_ == source_->dtype ? 0 : std::min(total, kPieceElements)});
  for (int64_t first = 0; first < total; first += kPieceElements) {
    const int64_t count = std::min(kPieceElements, total - first);
    const Bytes piece = bytes.subspan(first * width, count * width);
    if (dtype_ == source_->dtype) {
      sink(piece);
    } else {
      convert(piece.data(), converted.mutable_bytes().data(), count);
      sink(converted.bytes().first(count * byte_size(dtype_)));
    }
    if (source_->file) source_->file->release(piece);
  }
}

float Constant::largest_magnitude() const {
  Constant in_any_order = cast(DType::kFloat32);
  in_any_order.source_rows_ = 0;
  int32_t largest = 0;  // Without its sign, a float's bits are ordered as its value is.
  in_any_order.stream([&](Bytes piece) {
    int32_t so_far = largest;
    for (size_t at = 0; at < piece.size(); at += sizeof so_far) {
      int32_t bits = 0;
      std::memcpy(&bits, &piece[at], sizeof bits);
      so_far = std::max(so_far, bits & INT32_MAX);
    }
    largest = so_far;
  });
  return std::bit_cast<float>(largest);
}

uint64_t Constant::fingerprint() const {
  Constant as_stored = *this;
  as_stored.source_rows_ = 0;
  Fingerprint sum{.count = size(), .stride = std::max<int64_t>(source_rows_, 1)};
  as_stored.stream([&](Bytes piece) {
    switch (byte_size(dtype_)) {
      case 1: return sum.add<uint8_t>(piece);
      case 2: return sum.add<uint16_t>(piece);
      case 4: return sum.add<uint32_t>(piece);
      default: return sum.add<uint64_t>(piece);
    }
  });
  return sum.bits;
}

bool Constant::operator==(const Constant& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_ || source_rows_ != other.source_rows_)
    return false;
  return source_ == other.source_ || (size() <= kSmallElements && load() == other.load());
}

size_t Constant::hash() const {
  if (size() > kSmallElements) return std::hash<const void*>()(source_.get());
  return std::hash<std::string_view>()(as_text(source_->owned.bytes()));
}

}  // namespace pippin
