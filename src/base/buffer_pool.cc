#include "base/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>

namespace pippin {
namespace {

/// Below this, the system's allocator does as well.
constexpr int64_t kSmallest = 4096;
constexpr size_t kCacheLine = 64;

thread_local const BufferPool* in_use = nullptr;

struct Free {
  void operator()(std::byte* data) const { std::free(data); }
};
using Block = std::unique_ptr<std::byte, Free>;

/// Null if there is no memory. mimalloc's aligned `new` would abort.
Block new_block(int64_t capacity) {
  return Block(static_cast<std::byte*>(std::aligned_alloc(kCacheLine, capacity)));
}

/// Four sizes to each doubling. A tensor that keeps growing then seldom has to move.
int64_t rounded_up(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 4);
  return (bytes + step - 1) / step * step;
}

}  // namespace

struct BufferPool::Stock : std::enable_shared_from_this<Stock> {
  struct Loan {
    std::weak_ptr<std::byte> holders;
    int64_t capacity = 0;
  };

  std::shared_ptr<std::byte> lend(int64_t bytes) {
    auto [capacity, block] = take(rounded_up(bytes));
    const auto give_back = [owner = weak_from_this()](std::byte* data) {
      Block returned(data);
      if (const auto stock = owner.lock()) stock->put(std::move(returned));
    };
    std::shared_ptr<std::byte> buffer(block.release(), give_back);
    const std::scoped_lock lock(mutex);
    loans[buffer.get()] = {buffer, capacity};
    lent_bytes += capacity;
    most_lent_bytes = std::max(most_lent_bytes, lent_bytes);
    return buffer;
  }

  std::pair<int64_t, Block> take(int64_t capacity) {
    const std::scoped_lock lock(mutex);
    const auto fit = idle.lower_bound(capacity);
    if (fit != idle.end() && fit->first <= 2 * capacity) return withdraw(fit);
    const int64_t wanted = lent_bytes + capacity;
    while (idle_bytes + wanted > 2 * std::max(most_lent_bytes, wanted)) withdraw(idle.begin());
    Block block = new_block(capacity);
    while (!block && !idle.empty()) {
      withdraw(std::prev(idle.end()));
      block = new_block(capacity);
    }
    if (!block) throw std::bad_alloc();
    return {capacity, std::move(block)};
  }

  std::pair<int64_t, Block> withdraw(std::multimap<int64_t, Block>::iterator index) {
    auto entry = idle.extract(index);
    idle_bytes -= entry.key();
    return {entry.key(), std::move(entry.mapped())};
  }

  void put(Block block) {
    const std::scoped_lock lock(mutex);
    const int64_t capacity = loans[block.get()].capacity;
    loans.erase(block.get());
    lent_bytes -= capacity;
    idle_bytes += capacity;
    // Before its equals, so that the warmest is the next to be taken.
    idle.emplace_hint(idle.lower_bound(capacity), capacity, std::move(block));
  }

  std::mutex mutex;
  std::multimap<int64_t, Block> idle;  ///< By capacity.
  std::unordered_map<const std::byte*, Loan> loans;
  int64_t idle_bytes = 0;
  int64_t lent_bytes = 0;
  int64_t most_lent_bytes = 0;
};

BufferPool::Use::Use(const BufferPool& pool) : outer_(std::exchange(in_use, &pool)) {}

BufferPool::Use::~Use() { in_use = outer_; }

BufferPool::BufferPool() : stock_(std::make_shared<Stock>()) {}

std::shared_ptr<std::byte> BufferPool::allocate(int64_t bytes) {
  if (in_use != nullptr && bytes >= kSmallest) return in_use->stock_->lend(bytes);
  return {new std::byte[bytes], [](const std::byte* data) { delete[] data; }};
}

Tensor BufferPool::reuse(const Tensor& spent, const Shape& shape) const {
  if (std::ssize(spent.bytes()) < kSmallest) return {};
  const int64_t count = element_count(shape);
  const std::scoped_lock lock(stock_->mutex);
  const auto found = stock_->loans.find(spent.bytes().data());
  if (found == stock_->loans.end()) return {};
  const Stock::Loan& loan = found->second;
  if (loan.holders.use_count() != 1 || count > loan.capacity / byte_size(spent.dtype())) return {};
  return {spent.dtype(), shape, loan.holders.lock()};
}

}  // namespace pippin
