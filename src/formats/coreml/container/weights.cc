#include "formats/coreml/container/weights.h"

#include <array>
#include <bit>
#include <mutex>

#include "base/checked.h"
#include "base/parallel.h"

namespace pippin::coreml {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kAlignment = 64;
/// Blobs are written in runs of at least this size, each by one thread.
constexpr int64_t kBatchBytes = 1 << 16;
constexpr uint32_t kFileVersion = 2;
constexpr uint32_t kSentinel = 0xDEADBEEF;

struct Header {
  uint32_t count;
  uint32_t version;
  std::array<uint64_t, 7> reserved;
};

struct Record {
  uint32_t sentinel;
  uint32_t type;
  uint64_t length;
  uint64_t offset;
  uint64_t spare_bits;
  std::array<uint64_t, 4> reserved;
};

static_assert(sizeof(Header) == kAlignment && sizeof(Record) == kAlignment);

struct BlobType {
  uint32_t code;
  DType dtype;
  int bits;
};

constexpr auto kBlobTypes = std::to_array<BlobType>({
    {1, DType::kFloat16, 16},
    {2, DType::kFloat32, 32},
    {3, DType::kUInt8, 8},
    {4, DType::kInt8, 8},
    {5, DType::kBFloat16, 16},
    {6, DType::kInt16, 16},
    {7, DType::kUInt16, 16},
    {8, DType::kInt4, 4},
    {9, DType::kUInt2, 1},
    {10, DType::kUInt2, 2},
    {11, DType::kUInt4, 4},
    {12, DType::kUInt4, 3},
    {13, DType::kUInt8, 6},
    {14, DType::kInt32, 32},
    {15, DType::kUInt32, 32},
    {16, DType::kFloat8E4M3, 8},
    {17, DType::kFloat8E5M2, 8},
});

uint32_t type_code(DType dtype, int bits) {
  for (const BlobType& type : kBlobTypes) {
    if (type.dtype == dtype && type.bits == bits) return type.code;
  }
  refuse("a weight file cannot hold {}", dtype);
}

int64_t packed_length(int64_t count, int bits) {
  return checked_add(checked_mul(count, bits), 7) / 8;
}

Record record_for(const Constant& value, int bits, int64_t offset) {
  const int64_t length = packed_length(value.size(), bits);
  return {.sentinel = kSentinel,
          .type = type_code(value.dtype(), bits),
          .length = static_cast<uint64_t>(length),
          .offset = static_cast<uint64_t>(offset + kAlignment),
          .spare_bits = static_cast<uint64_t>(length * 8 - value.size() * bits)};
}

template <class T>
Bytes bytes_of(const T& part) {
  return std::as_bytes(std::span(&part, 1));
}

template <class T>
T read_at(const MappedFile& file, uint64_t offset) {
  T part{};
  std::memcpy(&part, file.part(offset, sizeof(T)).data(), sizeof(T));
  return part;
}

/// Joins small pieces, so that each does not cost a call to the system.
class BufferedOutput {
 public:
  BufferedOutput(const OutputFile& file, int64_t position) : file_(file), position_(position) {}

  void append(Bytes piece) {
    if (std::ssize(piece) < kBatchBytes) {
      held_.insert(held_.end(), piece.begin(), piece.end());
      if (std::ssize(held_) >= kBatchBytes) flush();
      return;
    }
    flush();
    write(piece);
  }
  void pad_to(int64_t offset) { held_.resize(offset - position_); }
  void flush() {
    write(held_);
    held_.clear();
  }

 private:
  void write(Bytes bytes) {
    file_.write_at(position_, bytes);
    position_ += std::ssize(bytes);
  }

  const OutputFile& file_;
  int64_t position_;
  std::vector<std::byte> held_;
};

}  // namespace

int64_t WeightWriter::add(const Constant& value, int bits) {
  const size_t number = blob_numbers_.emplace(value, blobs_.size()).first->second;
  if (number < blobs_.size() && blobs_[number].bits == bits) return blobs_[number].offset;
  const int64_t offset = std::max(kAlignment, (end_ + kAlignment - 1) / kAlignment * kAlignment);
  const Record record = record_for(value, bits, offset);
  end_ = static_cast<int64_t>(record.offset + record.length);
  blobs_.push_back({value, bits, offset});
  return offset;
}

const Constant& WeightWriter::zeros(DType dtype, int64_t length) {
  return zeros_.try_emplace({dtype, length}, Tensor::zeros(dtype, {length})).first->second;
}

void WeightWriter::write_batch(const OutputFile& file, size_t first, size_t last) const {
  BufferedOutput out(file, blobs_[first].offset);
  std::vector<std::byte> packed;
  for (const Blob& blob : std::span(blobs_).subspan(first, last - first)) {
    out.pad_to(blob.offset);
    out.append(bytes_of(record_for(blob.value, blob.bits, blob.offset)));
    blob.value.stream([&](Bytes piece) {
      if (blob.bits < 8) {  // Every piece but the last fills whole bytes.
        packed.assign(packed_length(std::ssize(piece), blob.bits), std::byte{0});
        pack_bits(piece, blob.bits, packed);
        piece = packed;
      }
      out.append(piece);
    });
  }
  out.flush();
}

void WeightWriter::save(const std::string& path, const Progress& progress) const {
  OutputFile file(path);
  file.reserve(end_);
  file.write_at(
      0, bytes_of(Header{.count = static_cast<uint32_t>(blobs_.size()), .version = kFileVersion}));
  std::vector<size_t> starts;
  for (size_t i = 0; i < blobs_.size(); ++i) {
    if (i == 0 || blobs_[i].offset - blobs_[starts.back()].offset >= kBatchBytes)
      starts.push_back(i);
  }
  const int64_t batches = std::ssize(starts);
  starts.push_back(blobs_.size());
  std::mutex reporting;
  int64_t done = 0;
  parallel_for(batches, kBatchBytes, [&](int64_t first, int64_t last) {
    for (int64_t batch = first; batch < last; ++batch) {
      const size_t next = starts[batch + 1];
      write_batch(file, starts[batch], next);
      const std::scoped_lock lock(reporting);
      done += (next < blobs_.size() ? blobs_[next].offset : end_) - blobs_[starts[batch]].offset;
      if (progress) progress("writing weights", static_cast<double>(done) / end_);
    }
  });
  file.close();
}

Constant packed_constant(const FileRef& file, Bytes bytes, DType dtype, int bits,
                         const Shape& shape) {
  const int64_t length = packed_length(element_count(shape), bits);
  require(length == std::ssize(bytes), "a tensor {}{} needs {} bytes, but has {}", dtype, shape,
          length, bytes.size());
  if (bits >= 8) return Constant::mapped(dtype, shape, file, bytes);
  return Constant::unpacked(dtype, shape, file, bytes, [file, bytes, dtype, bits, shape] {
    Tensor elements(dtype, shape);
    unpack_bits(bytes, bits, !is_unsigned(dtype), elements.mutable_bytes());
    file->release(bytes);
    return elements;
  });
}

Constant read_blob(const FileRef& file, uint64_t offset, DType dtype, int bits,
                   const Shape& shape) {
  return in_context("the weight file", [&] {
    const uint32_t version = read_at<Header>(*file, 0).version;
    require(version == kFileVersion, "expected version {}, found {}", kFileVersion, version);
    const auto record = read_at<Record>(*file, offset);
    require(record.sentinel == kSentinel, "no blob starts at offset {}", offset);
    require(offset % kAlignment == 0 && record.offset % kAlignment == 0,
            "the blob at offset {} is not aligned to {} bytes", offset, kAlignment);
    require(record.type == type_code(dtype, bits), "the blob at offset {} does not hold {}", offset,
            dtype);
    return packed_constant(file, file->part(record.offset, record.length), dtype, bits, shape);
  });
}

}  // namespace pippin::coreml
