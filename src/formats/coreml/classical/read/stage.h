// One classical model, as its importer sees it. It computes in doubles, on one example.
#pragma once

#include "formats/coreml/classical/schema.h"
#include "formats/coreml/container/description.h"

namespace pippin::coreml::classical {

inline constexpr DType kReal = DType::kFloat64;

struct Stage {
  const wire::Message& body;
  const Signature& signature;
  const Values& inputs;
  Builder& b;

  /// The only input.
  Value input() const;
  /// All the inputs side by side, as [1, features].
  Value row() const;
  Value reals(const std::vector<double>& numbers) const {
    return b.constant(Tensor::vector(numbers));
  }
  /// One row from this field of each message.
  Value matrix(const std::vector<wire::Message>& rows, int field) const;
};

/// What a model gives. One that is no classifier has only `values`.
struct Outcome {
  Value values;       ///< A classifier's scores, if it has them.
  Value choice = {};  ///< The number of the class.
  Tensor labels = {};
};

Outcome read_glm_classifier(const Stage& stage);
Outcome read_glm_regressor(const Stage& stage);
Outcome read_support_vector_classifier(const Stage& stage);
Outcome read_support_vector_regressor(const Stage& stage);
Outcome read_tree_classifier(const Stage& stage);
Outcome read_tree_regressor(const Stage& stage);

}  // namespace pippin::coreml::classical
