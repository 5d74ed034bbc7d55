#include "base/tensor.h"

#include <unistd.h>

#include <algorithm>

#include "base/buffer_pool.h"
#include "base/checked.h"
#include "base/strings.h"

namespace pippin {
namespace {

std::shared_ptr<std::byte> allocate(DType dtype, const Shape& shape) {
  static const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const int64_t size = checked_mul(element_count(shape), byte_size(dtype));
  refuse_unless(size <= memory, "a tensor {}{} needs more memory than this machine has", dtype,
                shape);
  return BufferPool::allocate(size);
}

}  // namespace

int64_t element_count(const Shape& shape) {
  int64_t nonzero = 1;  // Checked even for an empty tensor, so that no stride can overflow.
  for (const int64_t size : shape) {
    require(size >= 0, "shape {} has a negative size", shape);
    nonzero = checked_mul(nonzero, std::max<int64_t>(size, 1));
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : nonzero;
}

Ints strides_of(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (int64_t i = std::ssize(shape) - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(allocate(dtype, shape_)) {}

Tensor::Tensor(DType dtype, Shape shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(std::move(data)) {}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  std::memset(tensor.data_.get(), 0, tensor.bytes().size());
  return tensor;
}

Tensor Tensor::scalar(double value, DType dtype) { return of<double>({}, {value}).cast(dtype); }

Tensor Tensor::from_bytes(DType dtype, Shape shape, Bytes bytes) {
  require(dtype != DType::kString, "strings cannot be stored as raw bytes");
  const int64_t expected = checked_mul(element_count(shape), byte_size(dtype));
  require(expected == std::ssize(bytes), "a tensor {}{} needs {} bytes, but has {}", dtype, shape,
          expected, bytes.size());
  Tensor tensor(dtype, std::move(shape));
  std::copy(bytes.begin(), bytes.end(), tensor.data_.get());
  return tensor;
}

Tensor Tensor::from_strings(Shape shape, const std::vector<std::string>& strings) {
  require(element_count(shape) == std::ssize(strings), "a tensor of shape {} has {} strings", shape,
          strings.size());
  Tensor tensor(DType::kString, std::move(shape));
  std::transform(strings.begin(), strings.end(), tensor.mutable_data<const std::string*>(), intern);
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(element_count(shape) == size_, "cannot reshape {} to {}", shape_, shape);
  return {dtype_, std::move(shape), data_};
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_ || !data_) return *this;
  Tensor result(dtype, shape_);
  convert_elements(data_.get(), dtype_, result.data_.get(), dtype, size_);
  return result;
}

std::vector<std::string> Tensor::to_strings() const {
  require(dtype_ == DType::kString, "expects strings, got {}", dtype_);
  std::vector<std::string> strings;
  strings.reserve(size_);
  for (const std::string* text : std::span(data<const std::string*>(), size_)) {
    strings.push_back(text != nullptr ? *text : "");
  }
  return strings;
}

double Tensor::item() const {
  require(size_ == 1, "expects one value, got shape {}", shape_);
  return to_doubles().front();
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (size_ == 0 || std::memcmp(data_.get(), other.data_.get(), bytes().size()) == 0);
}

}  // namespace pippin
