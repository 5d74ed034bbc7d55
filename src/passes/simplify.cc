#include "passes/simplify.h"

#include "base/lists.h"
#include "ops/elementwise.h"
#include "ops/image.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "ops/sizes.h"

namespace pippin {
namespace {

constexpr int64_t kLargestInspected = 1 << 16;

bool only_reshapes(const Node* node) {
  return node != nullptr && node->op.has(kKeepsOrder) && node->op.has(kMovesFirstInput);
}

/// Whether a constant can spell the shape, with -1 for one free size.
bool is_plain(const Dims& shape) {
  const auto free =
      std::count_if(shape.begin(), shape.end(), [](const Dim& size) { return !size.is_static(); });
  return free == 0 || (free == 1 && !contains(shape, 0));
}

bool is_all(Value x, double value) {
  const Constant* constant = x.constant();
  return constant != nullptr && constant->size() <= kLargestInspected &&
         constant->dtype() != DType::kString && all_equal(constant->load().to_doubles(), value);
}

Value simplify_reshape(const Node& node) {
  const Value x = node.input(0);
  const Value source = only_reshapes(x.producer()) ? x.operand(0) : x;
  const Dims& shape = node.output().shape();
  if (source.type() == node.output().type()) return source;
  const bool is_reshape = node.as<Reshape>() != nullptr;
  if (is_plain(shape) && (source != x || (is_reshape && node.input(1).constant() == nullptr))) {
    return reshape(source, shape);
  }
  return is_reshape && source != x ? node.builder().add(Reshape{}, source, node.input(1)) : Value();
}

Value simplify_transpose(const Transpose& op, Value x) {
  if (const auto* earlier = x.produced_by<Transpose>())
    return transpose(x.operand(0), pick(earlier->perm, op.perm));
  Ints moved = op.perm;
  std::erase_if(moved, [&](int64_t axis) { return x.dim(axis) == 1; });
  const Dims shape = pick(x.shape(), op.perm);
  return moved == sorted(moved) && (is_plain(shape) || shape == x.shape()) ? reshape(x, shape)
                                                                           : Value();
}

Value simplify_cast(const Cast& op, Value x) {
  if (x.dtype() == op.to) return x;
  const bool fills = x.produced_by<Expand>() != nullptr && x.operand(0).scalar();
  if (fills) return x.builder().add(Expand{}, cast(x.operand(0), op.to), x.operand(1));
  const bool lossless =
      x.produced_by<Cast>() != nullptr && holds_all_of(x.dtype(), x.operand(0).dtype());
  return lossless && op.to != DType::kString ? cast(x.operand(0), op.to) : Value();
}

Value simplify_binary(const Binary& op, const Node& node) {
  using enum Binary::Kind;
  const bool commutes = op.kind == kAdd || op.kind == kMul || op.kind == kAnd || op.kind == kOr;
  if (!commutes && op.kind != kSub && op.kind != kDiv && op.kind != kPow) return {};
  const double neutral = op.kind == kAdd || op.kind == kSub || op.kind == kOr ? 0 : 1;
  const auto leaves = [&](Value x, Value other) {
    return x.type() == node.output().type() && is_all(other, neutral);
  };
  if (leaves(node.input(0), node.input(1))) return node.input(0);
  return commutes && leaves(node.input(1), node.input(0)) ? node.input(1) : Value();
}

Value simplify_select(const Node& node) {
  for (const int side : {1, 2}) {
    const Value x = node.input(side);
    if (x.type() == node.output().type() && is_all(node.input(0), side == 1 ? 1 : 0)) return x;
  }
  return {};
}

Value simplify_concat(const Concat& op, Values parts) {
  const size_t count = parts.size();
  std::erase_if(parts, [&](Value part) { return part.dim(op.axis) == 0; });
  return !parts.empty() && (parts.size() < count || count == 1) ? concat(parts, op.axis) : Value();
}

/// For ops that cannot keep the shape without keeping the elements.
bool changes_nothing(const Node& node) {
  if (node.results.size() != 1 || !node.input(0) || node.input(0).type() != node.output().type())
    return false;
  if (const auto* op = node.as<Slice>()) return all_equal(op->steps, 1);
  if (node.as<Pad>() != nullptr) return is_all(node.input(1), 0);
  if (const auto* op = node.as<Gather>()) {
    const Value indices = node.input(1);
    return indices.constant() != nullptr && indices.rank() == 1 && op->batch_dims == 0 &&
           indices.ints("indices") == iota(0, indices.dim(0).value());
  }
  return node.as<Expand>() != nullptr || node.as<Tile>() != nullptr || node.as<Split>() != nullptr;
}

/// What only moves or resamples one repeated number repeats it too. A large fill is not folded, but
/// a small one that is made from it then is.
Value simplify_fill(const Node& node) {
  const Value x = node.input(0);
  if (x.produced_by<Expand>() == nullptr || !x.operand(0).scalar() || node.results.size() != 1)
    return {};
  const auto* resize = node.as<Resize>();
  const bool keeps_values =
      node.op.only_moves() || (resize != nullptr && resize->grid != Resize::Grid::kCrop);
  const Value y = node.output();
  if (!keeps_values || !y.type().is_static() || node.as<Expand>() != nullptr) return {};
  return expand(cast(reshape(x.operand(0), {}), y.dtype()), y.shape());
}

Value simpler_value(const Node& node) {
  if (!node.output().type().is_ranked()) return {};
  if (const Value fill = simplify_fill(node)) return fill;
  if (only_reshapes(&node)) return simplify_reshape(node);
  if (const auto* op = node.as<Transpose>()) return simplify_transpose(*op, node.input(0));
  if (const auto* op = node.as<Cast>()) return simplify_cast(*op, node.input(0));
  if (const auto* op = node.as<Binary>()) return simplify_binary(*op, node);
  if (const auto* op = node.as<Concat>()) return simplify_concat(*op, node.inputs);
  if (node.as<Select>() != nullptr) return simplify_select(node);
  return changes_nothing(node) ? node.input(0) : Value();
}

}  // namespace

Values simplify(const Node& node) {
  const Value simpler = simpler_value(node);
  return simpler ? Values{simpler} : Values{};
}

}  // namespace pippin
