#include "decoders/padded_text.h"

#include <algorithm>

#include "base/lists.h"
#include "decoders/chunking.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// Such an input tells the texts of a pair apart, by the rows of a very short table.
bool numbers_segments(const Port& port) {
  constexpr double kMostSegments = 16;
  return (port.means(Meaning::kTensor) || port.means(Meaning::kTokens)) &&
         is_integer(port.type.dtype()) && port.info.range.is_finite() &&
         port.info.range.highest < kMostSegments;
}

}  // namespace

void TextLengths::add(const Port& tokens) {
  for (const Shape& shape : tokens.shapes) add(shape[1], shape[1]);
  if (tokens.shapes.empty()) add(tokens.type.shape()[1].lowest(), tokens.type.shape()[1].highest());
}

int64_t TextLengths::longest() const {
  int64_t most = 0;
  for (const auto& [lowest, highest] : ranges_) most = std::max(most, highest);
  return most;
}

int64_t TextLengths::holding(int64_t count) const {
  int64_t shortest = longest();
  require(count <= shortest, "the text has {} tokens, and the model takes at most {}", count,
          shortest);
  for (const auto& [lowest, highest] : ranges_) {
    if (count <= highest) shortest = std::min(shortest, std::max(lowest, count));
  }
  return shortest;
}

const Port* text_input(const std::vector<Port>& inputs) {
  const auto holds_text = [](const Port& port) {
    return port.means(Meaning::kTokens) && port.type.is_ranked() && port.type.rank() == 2;
  };
  // Segments are looked up in a table too, but in a shorter one.
  const auto evidence = [](const Port& port) {
    return std::pair(port.info.origin, port.info.range.highest);
  };
  const Port* best = nullptr;
  for (const Port& port : inputs) {
    if (holds_text(port) && (best == nullptr || evidence(port) > evidence(*best))) best = &port;
  }
  return best;
}

Tensor padded_to(const Tensor& rows, int64_t length) {
  if (rows.rank() < 2 || rows.dim(1) >= length) return rows;
  Shape rest = rows.shape();
  rest[1] = length - rows.dim(1);
  return evaluate(Concat{1}, {rows, Tensor::zeros(rows.dtype(), rest)}).front();
}

Arrays padded_text(Arrays arrays, const std::vector<Port>& inputs, const TextLengths& lengths) {
  const Port* port = text_input(inputs);
  const Tensor* tokens = port != nullptr ? array_for(*port, arrays) : nullptr;
  if (tokens == nullptr || tokens->rank() != 2) return arrays;
  const Shape shape = tokens->shape();
  const int64_t length = lengths.holding(shape[1]);
  bool has_mask = false;
  for (const Port& other : inputs) {
    if (!other.type.is_ranked() || other.type.rank() != 2) continue;
    const bool is_mask = other.means(Meaning::kMask);
    has_mask = has_mask || is_mask;
    if (array_for(other, arrays) == nullptr && (is_mask || numbers_segments(other)))
      arrays.push_back(
          {other.name, Tensor::of(shape, Ints(element_count(shape), is_mask ? 1 : 0))});
  }
  require(has_mask || length == shape[1],
          "the text has {} tokens, and the model has no mask with which it could be padded to {}",
          shape[1], length);
  for (Array& array : arrays) {
    if (array.tensor.shape() == shape) array.tensor = padded_to(array.tensor, length);
  }
  return arrays;
}

}  // namespace pippin
