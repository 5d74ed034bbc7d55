#include "targets/neural_engine/long_axes.h"

#include <algorithm>

#include "base/hash_map.h"
#include "ir/builder.h"
#include "ir/rewriter.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linear.h"
#include "ops/quantize.h"
#include "ops/shape.h"
#include "runtime/evaluate.h"

namespace pippin {
namespace {

/// It never holds the other rows.
Constant rows_of(const Constant& whole, int64_t first, int64_t last) {
  const Shape shape = chain({last - first}, sublist(whole.shape(), 1));
  const int64_t skipped = first * (whole.byte_count() / whole.shape()[0]);
  const auto copy_rows = [=] {
    Tensor rows(whole.dtype(), shape);
    const std::span<std::byte> wanted = rows.mutable_bytes();
    int64_t start = -skipped;
    whole.stream([&](Bytes piece) {
      const int64_t from = std::clamp<int64_t>(-start, 0, std::ssize(piece));
      const int64_t to = std::clamp<int64_t>(std::ssize(wanted) - start, from, std::ssize(piece));
      if (from < to)
        std::copy(piece.begin() + from, piece.begin() + to, wanted.begin() + start + from);
      start += std::ssize(piece);
    });
    return rows;
  };
  return Constant::deferred(whole.dtype(), shape, copy_rows, {whole});
}

/// The constant that has one entry for each of the weights.
const Constant& elements_of(Value weights) {
  return *(weights.constant() != nullptr ? weights : weights.operand(0)).constant();
}

class Splitter {
 public:
  void note(const Node& node) {
    if (node.as<Linear>() != nullptr && is_weight(node.input(1)) &&
        node.input(1).dim(0).value() > kLongestSide)
      long_weights_.insert(elements_of(node.input(1)));
  }

  bool has_work() const { return !long_weights_.empty(); }

  Values split(const Node& node) {
    if (node.as<Linear>() != nullptr && is_long(node.input(1))) return {split_linear(node)};
    const auto* op = node.as<Gather>();
    if (op != nullptr && op->axis == 0 && is_long(node.input(0))) return {split_look_up(*op, node)};
    return {};
  }

 private:
  bool is_long(Value weights) const {
    return is_weight(weights) && long_weights_.contains(elements_of(weights));
  }

  /// Rows `first` on. What compressed weights hold for groups of rows is cut with them.
  Value part_of(Value weights, int64_t first) {
    const int64_t rows = weights.dim(0).value();
    const int64_t last = std::min(first + kLongestSide, rows);
    if (weights.constant() != nullptr) return cut(weights, first, last);
    Values inputs = weights.producer()->inputs;
    for (Value& input : inputs) {
      if (input.rank() < 2 || input.dim(0) == 1) continue;
      const int64_t group = rows / input.dim(0).value();
      refuse_unless(first % group == 0, "groups of {} rows cannot be split at {}", group, first);
      input = cut(input, first / group, last / group);
    }
    return weights.builder().add_node(weights.producer()->op, inputs).front();
  }

  Value cut(Value whole, int64_t first, int64_t last) {
    const Constant& constant = *whole.constant();
    std::map<int64_t, Constant>& parts = parts_[constant];
    return whole.builder().constant(
        parts.try_emplace(first, rows_of(constant, first, last)).first->second);
  }

  Value split_linear(const Node& node) {
    const Value bias = node.input(2);
    Values parts;
    for (int64_t first = 0; first < node.input(1).dim(0).value(); first += kLongestSide) {
      const Value own_bias = bias ? slice(bias, 0, first, first + kLongestSide) : bias;
      parts.push_back(linear(node.input(0), part_of(node.input(1), first), own_bias));
    }
    return concat(parts, -1);
  }

  /// Only the first part's indices may be too low and only the last's too high, so an index out of
  /// range is still one.
  Value split_look_up(const Gather& op, const Node& node) {
    const int64_t rows = node.input(0).dim(0).value();
    const Value given = node.input(1);
    const Value indices = op.wraps ? select(less(given, 0), given + rows, given) : given;
    Value found;
    for (int64_t first = 0; first < rows; first += kLongestSide) {
      Value own = first == 0 ? indices : maximum(indices - first, 0);
      if (first + kLongestSide < rows) own = minimum(own, kLongestSide - 1);
      const Value row = gather_in_range(part_of(node.input(0), first), own, 0);
      found = first == 0 ? row : select(unsqueeze(less(indices, first), {-1}), found, row);
    }
    return found;
  }

  HashSet<Constant> long_weights_;
  HashMap<Constant, std::map<int64_t, Constant>> parts_;
};

}  // namespace

void split_long_layers(Module& module) {
  Splitter splitter;
  for (const Model& model : module.functions)
    for_each_node(model.graph, [&](const Node& node) { splitter.note(node); });
  if (!splitter.has_work()) return;
  for (Model& model : module.functions)
    apply_rule(model.graph, folder(), [&](const Node& node) { return splitter.split(node); });
}

}  // namespace pippin
