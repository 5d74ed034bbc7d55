// A text imputer, which no target has, goes into the table of the encoder that follows it.
#include "base/lists.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "passes/fuse.h"

namespace pippin {
namespace {

/// x, with `fill` in place of the `missing` words.
struct Imputer {
  Value x;
  std::vector<std::string> missing;
  std::string fill;
};

std::optional<Imputer> imputer_of(Value y) {
  if (y.dtype() != DType::kString || y.produced_by<Select>() == nullptr) return {};
  const Value fill = y.operand(1);
  const Value x = y.operand(2);
  if (fill.constant() == nullptr || fill.size() != 1 || x.type() != y.type()) return {};
  if (y.operand(0).produced_by<Cast>() == nullptr) return {};
  const Value marks = y.operand(0).operand(0);
  if (marks.produced_by<Lookup>() == nullptr || marks.operand(0) != x) return {};
  const Values table = sublist(marks.producer()->inputs, 1);
  if (table.size() != 3 || !std::ranges::all_of(table, &Value::constant)) return {};
  if (!is_integer(marks.dtype()) || table[2].scalar() != 0.0 || contains(table[1].ints("marks"), 0))
    return {};
  return Imputer{x, table[0].tensor("keys").to_strings(), fill.tensor("fill").to_strings().front()};
}

/// A Lookup of the imputed words. `keys` is a constant.
Value look_up(const Imputer& imputer, Value keys, Value values, Value fallback) {
  const std::vector<std::string> known = keys.tensor("keys").to_strings();
  const int64_t filled = std::ranges::find(known, imputer.fill) - known.begin();
  std::vector<std::string> words;
  Ints indices;
  for (const int64_t index : iota(0, std::ssize(known))) {
    if (contains(imputer.missing, known[index])) continue;
    words.push_back(known[index]);
    indices.push_back(index);
  }
  if (filled < std::ssize(known)) {
    words = chain(words, imputer.missing);
    indices.resize(words.size(), filled);
  }
  Builder& b = keys.builder();
  return b.add(Lookup{}, imputer.x, b.constant(Tensor::from_strings({std::ssize(words)}, words)),
               gather(values, indices, 0), fallback);
}

}  // namespace

Value fold_text_imputer(const Node& node) {
  const bool looks_up = node.as<Lookup>() != nullptr;
  if (!looks_up && node.as<OneHotEncode>() == nullptr) return {};
  const Value keys = node.input(1);
  const std::optional<Imputer> imputer = imputer_of(node.input(0));
  if (!imputer || keys.constant() == nullptr) return {};
  if (looks_up) return look_up(*imputer, keys, node.input(2), node.input(3));
  Builder& b = node.builder();
  const Value codes = b.ints(iota(0, keys.size().value()));
  return b.add(node.op, look_up(*imputer, keys, codes, b.scalar(-1, DType::kInt64)), codes);
}

}  // namespace pippin
