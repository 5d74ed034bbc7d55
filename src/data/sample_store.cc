#include "data/sample_store.h"

#include <filesystem>

#include "base/constant.h"
#include "base/pages.h"

namespace pippin {
namespace {

constexpr size_t kMostHeldBytes = 16 << 20;
/// Memory comes and goes by pages, several at a time.
constexpr size_t kFewestStoredBytes = 64 << 10;
constexpr int64_t kStoredAlignment = 64;

}  // namespace

void SampleStore::add(Arrays sample) {
  for (size_t i = 0; i < sample.size(); ++i) {
    Tensor& tensor = sample[i].tensor;
    const Bytes bytes = tensor.bytes();
    if (held_bytes_ < kMostHeldBytes || bytes.size() < kFewestStoredBytes ||
        tensor.dtype() == DType::kString) {
      held_bytes_ += bytes.size();
      continue;
    }
    stored_.push_back(
        {samples_.size(), i, tensor.dtype(), tensor.shape(), append(bytes), bytes.size()});
    tensor = {};
  }
  samples_.push_back(std::move(sample));
}

int64_t SampleStore::append(Bytes bytes) {
  if (!staged_) {
    staged_ = std::make_unique<StagedOutput>(std::filesystem::temp_directory_path() / "samples");
    file_ = std::make_unique<OutputFile>(staged_->path());
  }
  const int64_t offset = (end_ + kStoredAlignment - 1) / kStoredAlignment * kStoredAlignment;
  file_->write_at(offset, bytes);
  end_ = offset + std::ssize(bytes);
  return offset;
}

std::vector<Arrays> SampleStore::finish() {
  if (!staged_) return std::move(samples_);
  file_->close();
  const FileRef file = MappedFile::open(staged_->path());
  for (const Stored& entry : stored_) {
    const Bytes bytes = file->part(entry.offset, entry.length);
    samples_[entry.sample][entry.array].tensor =
        Constant::mapped(entry.dtype, entry.shape, file, bytes).load();
  }
  return std::move(samples_);
}

void release(const Tensor& sample) {
  if (sample) release_if_mapped(sample.bytes());
}

}  // namespace pippin
