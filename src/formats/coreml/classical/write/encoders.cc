#include "formats/coreml/classical/write/encoders.h"

#include "base/lists.h"
#include "formats/coreml/classical/schema.h"
#include "formats/coreml/classical/write/predictors.h"
#include "formats/coreml/container/description.h"
#include "formats/coreml/container/schema.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"
#include "wire/utf8.h"

namespace pippin::coreml::classical {
namespace {

using wire::Writer;
namespace type = proto::model;

/// One number for each of x's, from a constant with that many or with one.
std::vector<double> for_each_of(Value x, Value constant) {
  std::vector<double> numbers = constant.tensor("an encoder's numbers").to_doubles();
  numbers.resize(x.size().value(), numbers.front());
  return numbers;
}

/// The kind of a Binary that applies a constant to each of its first input's numbers.
std::optional<Binary::Kind> step_kind(Value y) {
  const auto* op = y.produced_by<Binary>();
  if (op == nullptr || op->kind > Binary::Kind::kDiv || !is_float(y.dtype()) ||
      y.operand(1).constant() == nullptr)
    return std::nullopt;
  const bool fits = y.operand(0).size() == y.size() &&
                    (y.operand(1).size() == 1 || y.operand(1).size() == y.size());
  return fits ? std::optional(op->kind) : std::nullopt;
}

Encoder scaler(Value y) {
  using enum Binary::Kind;
  std::vector<double> scale(y.size().value(), 1);
  std::vector<double> shift(scale.size(), 0);
  if (const auto kind = step_kind(y); kind == kMul || kind == kDiv) {
    scale = for_each_of(y, y.operand(1));
    if (kind == kDiv)
      std::ranges::transform(scale, scale.begin(), [](double divisor) { return 1 / divisor; });
    y = y.operand(0);
  }
  if (const auto kind = step_kind(y); kind == kAdd || kind == kSub) {
    shift = for_each_of(y, y.operand(1));
    if (kind == kSub) std::ranges::transform(shift, shift.begin(), std::negate());
    y = y.operand(0);
  }
  return {type::kScaler,
          doubles(pb::scaler::kShiftValue, shift).fields(doubles(pb::scaler::kScaleValue, scale)),
          y};
}

Encoder imputer(const Impute& op, const Node& node) {
  Writer body;
  body.message(pb::imputer::kImputedDoubleArray,
               doubles(pb::double_vector::kVector, for_each_of(node.input(0), node.input(1))));
  return {type::kImputer, body.float64(pb::imputer::kReplaceDoubleValue, op.missing),
          node.input(0)};
}

Encoder normalizer(const Normalise& op, const Node& node) {
  namespace f = pb::normalizer;
  const int norm = op.norm == Normalise::Norm::kLargest ? f::kLMax
                   : op.norm == Normalise::Norm::kL1    ? f::kL1
                                                        : f::kL2;
  return {type::kNormalizer, Writer().integer(f::kNormType, norm), node.input(0)};
}

Encoder one_hot_encoder(const OneHotEncode& op, const Node& node) {
  namespace f = pb::one_hot_encoder;
  Writer body;
  write_labels(body, node.input(1).tensor("the categories"), f::kStringCategories,
               f::kInt64Categories);
  body.integer(f::kHandleUnknown, op.allows_unknown ? f::kIgnoreUnknown : f::kErrorOnUnknown);
  return {type::kOneHotEncoder, body, node.input(0), Type(DType::kFloat64, node.input(1).shape())};
}

std::optional<Encoder> categorical_mapping(const Node& node) {
  namespace f = pb::categorical_mapping;
  const bool takes_words = node.input(0).dtype() == DType::kString;
  const Tensor words = node.input(takes_words ? 1 : 2).tensor("the categories");
  const Tensor numbers = node.input(takes_words ? 2 : 1).tensor("the categories");
  if (words.dtype() != DType::kString || !is_integer(numbers.dtype())) return std::nullopt;
  const Ints codes = numbers.to_ints();
  Writer map;
  for (size_t i = 0; const std::string& word : words.to_strings()) {
    Writer entry;
    entry.string(takes_words ? pb::map_entry::kKey : pb::map_entry::kValue, wire::exact_utf8(word));
    map.message(
        pb::string_to_int64_map::kMap,
        entry.integer(takes_words ? pb::map_entry::kValue : pb::map_entry::kKey, codes[i++]));
  }
  Writer body;
  body.message(takes_words ? f::kStringToInt64Map : f::kInt64ToStringMap, map);
  if (node.input(3) && takes_words)
    body.integer(f::kInt64Value, node.input(3).ints("the default").front());
  if (node.input(3) && !takes_words)
    body.string(f::kStrValue,
                wire::exact_utf8(node.input(3).tensor("the default").to_strings().front()));
  return Encoder{type::kCategoricalMapping, body, node.input(0),
                 Type(takes_words ? DType::kInt64 : DType::kString, {})};
}

/// The positions that a Gather or a Slice takes from a vector, if they are fixed.
std::optional<Ints> positions_taken(const Node& node) {
  const Value x = node.input(0);
  if (x.constant() != nullptr || !is_number(x.dtype()) ||
      !std::ranges::all_of(sublist(node.inputs, 1), &Value::constant))
    return std::nullopt;
  const int64_t size = x.size().value();
  if (const auto* op = node.as<Gather>()) {
    return x.dim(op->axis) == size
               ? std::optional(resolve_axes(node.input(1).ints("the indices"), size))
               : std::nullopt;
  }
  const Slice& op = *node.as<Slice>();
  if (op.axes.size() != 1 || x.dim(op.axes[0]) != size) return std::nullopt;
  const auto span = Slice::span(node.input(1).ints("the start").front(),
                                node.input(2).ints("the end").front(), op.steps[0], size);
  Ints indices;
  for (int64_t i = 0; span && i < span->count.value(); ++i)
    indices.push_back(span->first.value() + i * op.steps[0]);
  return indices;
}

}  // namespace

Writer extractor(const Ints& indices) {
  return Writer().integers(pb::array_feature_extractor::kExtractIndex, indices);
}

std::optional<Encoder> encoder_of(const Node& node) {
  if (step_kind(node.output())) return scaler(node.output());
  if (const auto* op = node.as<Impute>()) return imputer(*op, node);
  if (const auto* op = node.as<Normalise>();
      op != nullptr && node.output().dim(-1) == node.output().size())
    return normalizer(*op, node);
  if (const auto* op = node.as<OneHotEncode>()) return one_hot_encoder(*op, node);
  if (node.as<Lookup>() != nullptr) return categorical_mapping(node);
  if (node.as<Gather>() == nullptr && node.as<Slice>() == nullptr) return std::nullopt;
  const std::optional<Ints> indices = positions_taken(node);
  return indices ? std::optional(
                       Encoder{type::kArrayFeatureExtractor, extractor(*indices), node.input(0)})
                 : std::nullopt;
}

}  // namespace pippin::coreml::classical
