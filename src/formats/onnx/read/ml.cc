// The ai.onnx.ml domain, but for its trees. Where the standard is silent, this follows onnxruntime.
#include "formats/onnx/read/ml.h"

#include <cmath>
#include <numbers>

#include "ops/classical.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/norm.h"
#include "ops/reduce.h"
#include "ops/shape.h"

namespace pippin::onnx {
namespace {

constexpr DType kFloat = DType::kFloat32;

Value reals(OnnxNode& n, std::string_view name, DType dtype = kFloat) {
  return n.builder().constant(Tensor::vector(n.reals(name)).cast(dtype));
}

Value texts(OnnxNode& n, std::string_view name) {
  const std::vector<std::string> words = n.texts(name);
  return n.builder().constant(Tensor::from_strings({std::ssize(words)}, words));
}

Value text_scalar(OnnxNode& n, std::string_view name) {
  return n.builder().constant(Tensor::from_strings({}, {n.text(name, "_Unused")}));
}

Value int_scalar(OnnxNode& n, std::string_view name) {
  return n.builder().constant(Tensor::of<int64_t>({}, {n.integer(name, -1)}));
}

Value as_rows(Value x) { return x.rank() < 2 ? with_rank(x, 2) : flatten_2d(x, 1); }

Value as_matrix(Value numbers, const Dim& rows) {
  require(rows != 0, "has no coefficients");
  return reshape(numbers, {rows, floor_div(numbers.size(), rows)});
}

Results scaler(OnnxNode& n) {
  Value x = n[0].dtype() == DType::kFloat64 ? n[0] : cast(n[0], kFloat);
  if (n.has("offset")) x = x - reals(n, "offset", x.dtype());
  return cast(n.has("scale") ? x * reals(n, "scale", x.dtype()) : x, kFloat);
}

Results imputer(OnnxNode& n) {
  n.ignore({"replaced_value_float", "replaced_value_int64"});
  const DType dtype = n[0].dtype();
  if (is_float(dtype))
    return n.builder().add(Impute{n.real("replaced_value_float", 0)}, n[0],
                           reals(n, "imputed_value_floats", dtype));
  const Value values = cast(n.builder().ints(n.ints("imputed_value_int64s")), dtype);
  return n.builder().add(Impute{static_cast<double>(n.integer("replaced_value_int64", 0))}, n[0],
                         values);
}

Results normalizer(OnnxNode& n) {
  using enum Normalise::Norm;
  return n.builder().add(Normalise{n.choice<Normalise::Norm>(
                             "norm", "MAX", {{"MAX", kLargest}, {"L1", kL1}, {"L2", kL2}})},
                         cast(n[0], kFloat));
}

Results binarizer(OnnxNode& n) {
  const Value x = is_float(n[0].dtype()) ? n[0] : cast(n[0], DType::kFloat64);
  return cast(greater(x, n.real("threshold", 0)), n[0].dtype());
}

Results one_hot_encoder(OnnxNode& n) {
  const Value categories = strings_or_ints(n, "cats_strings", "cats_int64s");
  const Value x = n[0].dtype() == DType::kString ? n[0] : cast(n[0], DType::kInt64);
  return n.builder().add(OneHotEncode{n.flag("zeros", true)}, x, categories);
}

/// Strings to integers or back, as the input asks.
Results either_way(OnnxNode& n, Value words, Value numbers) {
  const Value no_word = text_scalar(n, "default_string");
  const Value no_number = int_scalar(n, "default_int64");
  if (n[0].dtype() == DType::kString)
    return n.builder().add(Lookup{}, n[0], words, numbers, no_number);
  return n.builder().add(Lookup{}, n[0], numbers, words, no_word);
}

Results category_mapper(OnnxNode& n) {
  return either_way(n, texts(n, "cats_strings"), n.builder().ints(n.ints("cats_int64s")));
}

Results label_encoder_1(OnnxNode& n) {
  const Value words = texts(n, "classes_strings");
  return either_way(n, words, n.builder().ints(iota(0, words.dim(0).value())));
}

Value encoder_column(OnnxNode& n, const std::string& side) {
  if (n.has(side + "_tensor")) return flatten(n.tensor(side + "_tensor"));
  if (n.has(side + "_floats")) return reals(n, side + "_floats");
  return strings_or_ints(n, side + "_strings", side + "_int64s");
}

Results label_encoder_2(OnnxNode& n) {
  n.ignore({"default_string", "default_int64", "default_float"});
  const Value values = encoder_column(n, "values");
  Value fallback = values.dtype() == DType::kString ? text_scalar(n, "default_string")
                   : is_float(values.dtype())
                       ? n.builder().scalar(n.real("default_float", -0.0), values.dtype())
                       : cast(int_scalar(n, "default_int64"), values.dtype());
  if (n.has("default_tensor")) fallback = reshape(n.tensor("default_tensor"), {});
  return n.builder().add(Lookup{}, n[0], encoder_column(n, "keys"), values, fallback);
}

Results dict_vectorizer(OnnxNode& n) {
  return n.builder().add(Vectorise{}, n[0],
                         strings_or_ints(n, "string_vocabulary", "int64_vocabulary"));
}

/// Each input is cut or filled up to its width.
Results feature_vectorizer(OnnxNode& n) {
  const Ints widths = n.ints("inputdimensions");
  Values parts = n.inputs();
  require(widths.size() == parts.size(), "has {} widths for {} inputs", widths.size(),
          parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value rows = as_rows(cast(parts[i], kFloat));
    parts[i] = pad_axis(rows, 1, 0, widths[i] - rows.dim(1));
  }
  return concat(parts, 1);
}

Results array_feature_extractor(OnnxNode& n) {
  return with_rank(gather_in_range(n[0], flatten(n[1]), -1), 2);
}

Results zip_map(OnnxNode& n) {
  return n.builder().add(ZipMap{}, as_rows(n[0]),
                         strings_or_ints(n, "classlabels_strings", "classlabels_int64s"));
}

Value linear_scores(OnnxNode& n, const Dim& outputs) {
  const Value x = cast(feature_rows(n), kFloat);
  const Value bias = n.reals("intercepts").empty() ? full(n.builder(), {outputs}, 0, kFloat)
                                                   : reals(n, "intercepts");
  return n.builder().add(LinearModel{}, x, as_matrix(reals(n, "coefficients"), outputs), bias);
}

Results linear_regressor(OnnxNode& n) {
  return transformed(linear_scores(n, n.integer("targets", 1)), n.text("post_transform", "NONE"));
}

Results linear_classifier(OnnxNode& n) {
  n.ignore({"multi_class"});
  const Value labels = strings_or_ints(n, "classlabels_strings", "classlabels_ints");
  const int64_t intercepts = std::ssize(n.reals("intercepts"));
  const Value scores = linear_scores(n, intercepts > 0 ? intercepts : labels.dim(0));
  refuse_unless(scores.dim(1) == labels.dim(0), "runtimes disagree on {} scores for {} labels",
                scores.dim(1), labels.dim(0));
  return {gather_in_range(labels, arg_max(scores, 1), 0),
          transformed(scores, n.text("post_transform", "NONE"))};
}

Svm machine(OnnxNode& n) {
  using enum Svm::Kernel;
  std::vector<double> parameters = n.reals("kernel_params");
  parameters.resize(3);
  const auto kernel = n.choice<Svm::Kernel>(
      "kernel_type", "LINEAR",
      {{"LINEAR", kLinear}, {"RBF", kRbf}, {"POLY", kPolynomial}, {"SIGMOID", kSigmoid}});
  refuse_unless(kernel != kPolynomial || (parameters[2] == std::floor(parameters[2]) &&
                                          std::abs(parameters[2]) < INT32_MAX),
                "the degree {} is not whole", parameters[2]);
  return {kernel, parameters[0], parameters[1],
          kernel == kPolynomial ? static_cast<int64_t>(parameters[2]) : 0};
}

Results svm_regressor(OnnxNode& n) {
  const Svm op = machine(n);
  const Value x = cast(feature_rows(n), kFloat);
  const int64_t count = n.integer("n_supports", 0);
  const Value coefficients = as_matrix(reals(n, "coefficients"), 1);
  const Value y = count == 0 ? n.builder().add(LinearModel{}, x, coefficients, reals(n, "rho"))
                             : n.builder().add(op, x, as_matrix(reals(n, "support_vectors"), count),
                                               coefficients, reals(n, "rho"));
  refuse_unless(n.text("post_transform", "NONE") == "NONE",
                "runtimes disagree on a post_transform");
  return n.flag("one_class") ? select(greater(y, 0), n.builder().scalar(1, kFloat), -1) : y;
}

Results svm_classifier(OnnxNode& n) {
  Builder& b = n.builder();
  Svm op = machine(n);
  op.counts = n.ints("vectors_per_class", Ints());
  const Value labels = strings_or_ints(n, "classlabels_strings", "classlabels_ints");
  refuse_unless(!op.counts.empty(), "a classifier without support vectors is not supported");
  require(labels.dim(0) == std::ssize(op.counts), "has {} labels for {} classes", labels.dim(0),
          op.counts.size());
  const Value coefficients = as_matrix(reals(n, "coefficients"), labels.dim(0) - 1);
  const Values inputs{cast(feature_rows(n), kFloat),
                      as_matrix(reals(n, "support_vectors"), coefficients.dim(1)), coefficients,
                      reals(n, "rho")};
  const auto result = [&](Svm::Gives gives, const Values& further = {}) {
    op.gives = gives;
    return b.add_node(op, chain(inputs, further)).front();
  };
  const Values sigmoids{reals(n, "prob_a"), reals(n, "prob_b")};
  Value scores = sigmoids[0].size() == 0 ? result(Svm::Gives::kDecisions)
                                         : result(Svm::Gives::kProbabilities, sigmoids);
  const std::string transform = n.text("post_transform", "NONE");
  if (scores.dim(1) == 1) {
    refuse_unless(transform == "NONE", "runtimes disagree on a post_transform of one decision");
    scores = concat({-scores, scores}, 1);
  }
  return {gather_in_range(labels, result(Svm::Gives::kWinner), 0), transformed(scores, transform)};
}

/// With the approximation of the inverse error function by Winitzki that runtimes use.
Value probit(Value p) {
  constexpr double kA = 0.147;
  const Value x = p * 2 - 1;
  const Value logarithm = log((1 - x) * (1 + x));
  const Value v = 2 / (3.14159 * kA) + logarithm * 0.5;
  return sign(x) * sqrt(sqrt(square(v) - logarithm / kA) - v) * std::numbers::sqrt2;
}

}  // namespace

Value feature_rows(OnnxNode& n) {
  return as_rows(n[0].dtype() == DType::kFloat64 ? n[0] : cast(n[0], kFloat));
}

Value strings_or_ints(OnnxNode& n, std::string_view strings, std::string_view ints) {
  const Value words = texts(n, strings);
  const Ints numbers = n.ints(ints, Ints());
  require((words.dim(0) == 0) != numbers.empty(), "needs one of '{}' and '{}'", strings, ints);
  return numbers.empty() ? words : n.builder().ints(numbers);
}

Value transformed(Value scores, const std::string& transform) {
  if (transform == "NONE") return scores;
  if (transform == "SOFTMAX") return softmax(scores, 1);
  if (transform == "LOGISTIC") return sigmoid(scores);
  if (transform == "PROBIT") return probit(scores);
  refuse_unless(transform == "SOFTMAX_ZERO", "post_transform '{}' is not supported", transform);
  const Value powers =
      select(greater(abs(scores), 1e-7), exp(scores - reduce_max(scores, {1}, kKeepDims)), 0);
  return powers / reduce_sum(powers, {1}, kKeepDims);
}

Importers ml_importers() {
  const Importers others{
      {"ai.onnx.ml.ArrayFeatureExtractor", 1, array_feature_extractor},
      {"ai.onnx.ml.Binarizer", 1, binarizer},
      {"ai.onnx.ml.CategoryMapper", 1, category_mapper},
      {"ai.onnx.ml.DictVectorizer", 1, dict_vectorizer},
      {"ai.onnx.ml.FeatureVectorizer", 1, feature_vectorizer},
      {"ai.onnx.ml.Imputer", 1, imputer},
      {"ai.onnx.ml.LabelEncoder", 1, label_encoder_1},
      {"ai.onnx.ml.LabelEncoder", 2, label_encoder_2},
      {"ai.onnx.ml.LinearClassifier", 1, linear_classifier},
      {"ai.onnx.ml.LinearRegressor", 1, linear_regressor},
      {"ai.onnx.ml.Normalizer", 1, normalizer},
      {"ai.onnx.ml.OneHotEncoder", 1, one_hot_encoder},
      {"ai.onnx.ml.Scaler", 1, scaler},
      {"ai.onnx.ml.SVMClassifier", 1, svm_classifier},
      {"ai.onnx.ml.SVMRegressor", 1, svm_regressor},
      {"ai.onnx.ml.ZipMap", 1, zip_map},
  };
  return chain(others, tree_importers());
}

}  // namespace pippin::onnx
