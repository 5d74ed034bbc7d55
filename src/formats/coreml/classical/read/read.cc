#include "formats/coreml/classical/read/read.h"

#include <cmath>

#include "formats/coreml/classical/read/stage.h"
#include "formats/coreml/container/schema.h"
#include "ops/checks.h"
#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/shape.h"

namespace pippin::coreml {
namespace classical {
namespace {

using wire::Message;

Value as_row(Value x) {
  refuse_unless(x.type().is_tensor(), "a dictionary can be read only by a dictionary vectoriser");
  return reshape(x.dtype() == DType::kString ? x : cast(x, kReal), {1, x.size()});
}

Value text_scalar(Builder& b, const std::string& text) {
  return b.constant(Tensor::from_strings({}, {text}));
}

Value strings_or_integers(const Stage& stage, int strings_field, int integers_field) {
  const Tensor list = read_labels(stage.body, strings_field, integers_field);
  require(list, "has no categories");
  return stage.b.constant(list);
}

Outcome read_scaler(const Stage& stage) {
  const std::vector<double> shift = stage.body.doubles(pb::scaler::kShiftValue);
  const std::vector<double> scale = stage.body.doubles(pb::scaler::kScaleValue);
  const Value shifted = shift.empty() ? stage.row() : stage.row() + stage.reals(shift);
  return {scale.empty() ? shifted : shifted * stage.reals(scale)};
}

Outcome read_imputer(const Stage& stage) {
  namespace f = pb::imputer;
  const Message& body = stage.body;
  if (body.has(f::kImputedStringValue)) {
    const Value is_missing =
        equal(stage.input(), text_scalar(stage.b, body.string(f::kReplaceStringValue)));
    return {select(is_missing, text_scalar(stage.b, body.string(f::kImputedStringValue)),
                   stage.input())};
  }
  Tensor values =
      Tensor::vector(body.message(f::kImputedDoubleArray).doubles(pb::double_vector::kVector));
  if (body.has(f::kImputedDoubleValue))
    values = Tensor::vector<double>({body.float64(f::kImputedDoubleValue)});
  if (body.has(f::kImputedInt64Value))
    values = Tensor::vector<int64_t>({body.integer(f::kImputedInt64Value)});
  if (body.has(f::kImputedInt64Array))
    values =
        Tensor::vector(body.message(f::kImputedInt64Array).integers(pb::int64_vector::kVector));
  refuse_unless(values.size() > 0, "imputing the entries of a dictionary is not supported");
  const double missing = body.has(f::kReplaceInt64Value)
                             ? static_cast<double>(body.integer(f::kReplaceInt64Value))
                             : body.float64(f::kReplaceDoubleValue, NAN);
  return {stage.b.add(Impute{missing}, stage.row(), stage.b.constant(values.cast(kReal)))};
}

Outcome read_normalizer(const Stage& stage) {
  using enum Normalise::Norm;
  const auto norm =
      pick<Normalise::Norm>({kLargest, kL1, kL2}, {stage.body.integer(pb::normalizer::kNormType)});
  return {stage.b.add(Normalise{norm.front()}, stage.row())};
}

Outcome read_one_hot_encoder(const Stage& stage) {
  namespace f = pb::one_hot_encoder;
  const Value categories = strings_or_integers(stage, f::kStringCategories, f::kInt64Categories);
  return {stage.b.add(OneHotEncode{stage.body.integer(f::kHandleUnknown) == f::kIgnoreUnknown},
                      reshape(stage.input(), {1}), categories)};
}

Outcome read_categorical_mapping(const Stage& stage) {
  namespace f = pb::categorical_mapping;
  const bool takes_words = stage.body.has(f::kStringToInt64Map);
  std::vector<std::string> words;
  Ints numbers;
  for (const Message& entry :
       stage.body.message(takes_words ? f::kStringToInt64Map : f::kInt64ToStringMap)
           .messages(pb::string_to_int64_map::kMap)) {
    words.push_back(entry.string(takes_words ? pb::map_entry::kKey : pb::map_entry::kValue));
    numbers.push_back(entry.integer(takes_words ? pb::map_entry::kValue : pb::map_entry::kKey));
  }
  Value keys = stage.b.constant(Tensor::from_strings({std::ssize(words)}, words));
  Value values = stage.b.ints(numbers);
  if (!takes_words) std::swap(keys, values);
  Value fallback;
  if (stage.body.has(f::kStrValue))
    fallback = text_scalar(stage.b, stage.body.string(f::kStrValue));
  if (stage.body.has(f::kInt64Value))
    fallback = stage.b.constant(Tensor::of<int64_t>({}, {stage.body.integer(f::kInt64Value)}));
  return {stage.b.add(Lookup{}, stage.input(), keys, values, fallback)};
}

Outcome read_dict_vectorizer(const Stage& stage) {
  return {stage.b.add(Vectorise{}, stage.input(),
                      strings_or_integers(stage, pb::dict_vectorizer::kStringToIndex,
                                          pb::dict_vectorizer::kInt64ToIndex))};
}

/// A map from column numbers to values, as a dense row.
Value densified(Value map, int64_t width) {
  constexpr int64_t kWidest = 1 << 24;
  refuse_unless(width <= kWidest, "a map has {} columns; the limit is {}", width, kWidest);
  return map.builder().add(Vectorise{}, map, map.builder().ints(iota(0, width)));
}

Outcome read_feature_vectorizer(const Stage& stage) {
  Values parts;
  for (const Message& column : stage.body.messages(pb::feature_vectorizer::kInputList)) {
    const std::string name = column.string(pb::input_column::kInputColumn);
    const auto port = std::ranges::find(stage.signature.inputs, name, &Port::name);
    require(port != stage.signature.inputs.end(), "has no input '{}'", name);
    const int64_t width = column.integer(pb::input_column::kInputDimensions);
    require(0 < width && width < Dim::kUnbounded, "'{}' cannot have {} dimensions", name, width);
    const Value x = stage.inputs[port - stage.signature.inputs.begin()];
    parts.push_back(as_row(x.type().is_tensor() ? x : densified(x, width)));
    require_shape(parts.back(), {1, width}, name);
  }
  return {concat(parts, 1)};
}

Outcome read_array_feature_extractor(const Stage& stage) {
  const Ints indices = stage.body.integers(pb::array_feature_extractor::kExtractIndex);
  for (const int64_t index : indices)
    require(0 <= index && index < stage.row().dim(1).highest(), "has no feature {}", index);
  return {gather_in_range(stage.row(), stage.b.ints(indices), 1)};
}

struct Importer {
  int type;
  std::string_view name;
  Outcome (*read)(const Stage& stage);
};

namespace field = proto::model;

constexpr auto kImporters = std::to_array<Importer>({
    {field::kArrayFeatureExtractor, "arrayFeatureExtractor", read_array_feature_extractor},
    {field::kCategoricalMapping, "categoricalMapping", read_categorical_mapping},
    {field::kDictVectorizer, "dictVectorizer", read_dict_vectorizer},
    {field::kFeatureVectorizer, "featureVectorizer", read_feature_vectorizer},
    {field::kGlmClassifier, "glmClassifier", read_glm_classifier},
    {field::kGlmRegressor, "glmRegressor", read_glm_regressor},
    {field::kImputer, "imputer", read_imputer},
    {field::kNormalizer, "normalizer", read_normalizer},
    {field::kOneHotEncoder, "oneHotEncoder", read_one_hot_encoder},
    {field::kScaler, "scaler", read_scaler},
    {field::kSupportVectorClassifier, "supportVectorClassifier", read_support_vector_classifier},
    {field::kSupportVectorRegressor, "supportVectorRegressor", read_support_vector_regressor},
    {field::kTreeEnsembleClassifier, "treeEnsembleClassifier", read_tree_classifier},
    {field::kTreeEnsembleRegressor, "treeEnsembleRegressor", read_tree_regressor},
});

Value result_for(const Port& port, const Outcome& outcome) {
  if (outcome.labels && port.role == Port::Role::kLabel)
    return gather_in_range(outcome.choice.builder().constant(outcome.labels), outcome.choice, 0);
  require(outcome.values, "nothing gives the output '{}'", port.name);
  if (port.role == Port::Role::kScores) return outcome.values;
  return port.type.is_static() ? reshape(outcome.values, port.type.shape())
                               : flatten(outcome.values);
}

}  // namespace

Value Stage::input() const {
  require(inputs.size() == 1, "expects one input, got {}", inputs.size());
  return inputs.front();
}

Value Stage::row() const {
  Values parts;
  for (const Value x : inputs) parts.push_back(as_row(x));
  return concat(parts, 1);
}

Value Stage::matrix(const std::vector<Message>& rows, int field) const {
  std::vector<double> numbers;
  for (const Message& row : rows) {
    const std::vector<double> entries = row.doubles(field);
    require(entries.size() == rows.front().doubles(field).size(),
            "the rows of its weights differ in length");
    numbers.insert(numbers.end(), entries.begin(), entries.end());
  }
  require(!numbers.empty(), "has no weights");
  return b.constant(
      Tensor::of({std::ssize(rows), std::ssize(numbers) / std::ssize(rows)}, numbers));
}

}  // namespace classical

bool is_classical_type(int type) {
  return std::ranges::count(classical::kImporters, type, &classical::Importer::type) > 0;
}

Values read_classical(int type, const wire::Message& body, const Description& description,
                      const Values& inputs, ModelBuilder& model) {
  const classical::Importer& importer =
      *std::ranges::find(classical::kImporters, type, &classical::Importer::type);
  const std::string name(importer.name);
  ++model.model().op_counts[name];
  model.builder().set_source(
      std::make_shared<Source>(Source{name, description.signature.outputs.front().name}));
  return in_context(name, [&] {
    const classical::Outcome outcome =
        importer.read({body, description.signature, inputs, model.builder()});
    if (outcome.labels) model.model().signature.labels = outcome.labels;
    Values results;
    for (const Port& port : description.signature.outputs)
      results.push_back(classical::result_for(port, outcome));
    return results;
  });
}

}  // namespace pippin::coreml
