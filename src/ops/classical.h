// Classical machine learning. Unless an op says otherwise, x is [examples, features].
#pragma once

#include "ir/builder.h"

namespace pippin {

/// For each target, `base` plus the combined weights of the leaves that an example reaches.
struct TreeEnsemble {
  static constexpr std::string_view kName = "tree_ensemble";
  /// What a node asks of its feature and its threshold.
  enum Test : int64_t { kLessEqual, kLess, kGreaterEqual, kGreater, kEqual, kNotEqual, kLeaf };
  enum class Combine : uint8_t { kSum, kMin, kMax };
  Ints roots;
  // One entry a node. Nodes may share children.
  Ints tests;
  Ints features;
  std::vector<double> thresholds;
  Ints if_true;
  Ints if_false;
  Ints missing_is_true;  ///< How a NaN answers the test.
  // One entry for each weight of a leaf.
  Ints leaves;
  Ints targets;
  std::vector<double> weights;
  std::vector<double> base;
  Combine combine = Combine::kSum;
  static auto fields() {
    using T = TreeEnsemble;
    return std::tuple{Field{"roots", &T::roots},
                      Field{"tests", &T::tests},
                      Field{"features", &T::features},
                      Field{"thresholds", &T::thresholds},
                      Field{"if_true", &T::if_true},
                      Field{"if_false", &T::if_false},
                      Field{"missing_is_true", &T::missing_is_true},
                      Field{"leaves", &T::leaves},
                      Field{"targets", &T::targets},
                      Field{"weights", &T::weights},
                      Field{"base", &T::base},
                      Field{"combine", &T::combine}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  /// Walks all trees at once, a level at a time.
  Value decompose(Value x) const;

  /// Gives the new node's number.
  int64_t add_node(Test test, int64_t feature = 0, double threshold = 0, bool missing = false);
  void add_weight(int64_t leaf, int64_t target, double weight);
  /// Takes nodes that files name by a tree's number and one of their own: `names` for each node,
  /// and within its tree in `if_true` and `if_false`. Finds the roots, and gives each name's node.
  using NodeName = std::pair<int64_t, int64_t>;
  std::function<int64_t(NodeName)> link(const std::vector<NodeName>& names);
};

/// A Linear that is a model of its own.
struct LinearModel {
  static constexpr std::string_view kName = "linear_model";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value weight, Value bias) const;
  Value decompose(Value x, Value weight, Value bias) const;
};

/// A support vector machine as libsvm lays it out. The inputs after x are the vectors [V,
/// features], class by class; their coefficients [classes - 1, V]; and for each pair of classes an
/// offset, and for probabilities the slope and the intercept of its sigmoid. A regressor has no
/// `counts`, and one row of coefficients.
struct Svm {
  static constexpr std::string_view kName = "svm";
  enum Input { kX, kVectors, kCoefficients, kOffsets, kSlopes, kIntercepts };
  enum class Kernel : uint8_t { kLinear, kRbf, kPolynomial, kSigmoid };
  enum class Gives : uint8_t {
    kDecisions,      ///< [N, pairs], positive for the first class of a pair.
    kWinner,         ///< int64 [N]: the class that wins most pairs.
    kProbabilities,  ///< [N, classes]
  };
  Kernel kernel;
  double gamma = 0;
  double constant = 0;
  int64_t degree = 0;
  Ints counts = {};  ///< Of the vectors of each class.
  Gives gives = Gives::kDecisions;
  static auto fields() {
    return std::tuple{Field{"kernel", &Svm::kernel},     Field{"gamma", &Svm::gamma},
                      Field{"constant", &Svm::constant}, Field{"degree", &Svm::degree},
                      Field{"counts", &Svm::counts},     Field{"gives", &Svm::gives}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(const Node& node) const;
  Value decompose(const Node& node) const;
};

/// Class probabilities [N, classes] from those of each pair's first class [N, pairs], by the second
/// method of Wu, Lin and Weng (2004), stopped where libsvm stops it.
struct CouplePairs {
  static constexpr std::string_view kName = "couple_pairs";
  int64_t classes;
  static auto fields() { return std::tuple{Field{"classes", &CouplePairs::classes}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value pairs) const;
  Value decompose(Value pairs) const;
};

/// For x of any shape, the value beside its key. Without a `fallback`, an unknown key is an error.
struct Lookup {
  static constexpr std::string_view kName = "lookup";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value keys, Value values, Value fallback) const;
  Value decompose(Value x, Value keys, Value values, Value fallback) const;
};

/// For x of any shape, fp32 with a further axis: 1 at its category and 0 elsewhere.
struct OneHotEncode {
  static constexpr std::string_view kName = "one_hot_encode";
  bool allows_unknown = true;
  static auto fields() {
    return std::tuple{Field{"allows_unknown", &OneHotEncode::allows_unknown}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value categories) const;
  Value decompose(Value x, Value categories) const;
};

/// x, with `values` (one, or one a feature) in place of `missing`, which may be NaN.
struct Impute {
  static constexpr std::string_view kName = "impute";
  double missing;
  static auto fields() { return std::tuple{Field{"missing", &Impute::missing}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value values) const;
  Value decompose(Value x, Value values) const;
};

/// Each row divided by its norm, unless that is zero.
struct Normalise {
  static constexpr std::string_view kName = "normalise";
  enum class Norm : uint8_t { kLargest, kL1, kL2 };
  Norm norm;
  static auto fields() { return std::tuple{Field{"norm", &Normalise::norm}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
  Value decompose(Value x) const;
};

/// A map's keys or its values, as a vector.
struct MapColumn {
  static constexpr std::string_view kName = "map_column";
  bool is_values = false;
  static auto fields() { return std::tuple{Field{"is_values", &MapColumn::is_values}}; }
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value map) const;
};

/// A map's values as [1, words], in the order of the vocabulary, with zeros for those that it
/// lacks.
struct Vectorise {
  static constexpr std::string_view kName = "vectorise";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value map, Value vocabulary) const;
  Value decompose(Value map, Value vocabulary) const;
};

/// For each row of scores, a map from the labels to them. It is run as the scores themselves.
struct ZipMap {
  static constexpr std::string_view kName = "zip_map";
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value scores, Value labels) const;
  Value decompose(Value scores, Value /*labels*/) const { return scores; }
};

/// Whether the graph holds one of the models or feature encoders above.
bool is_classical(const Graph& graph);

}  // namespace pippin
