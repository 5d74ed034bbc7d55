// A threshold, a sigmoid, a softmax, a top-k or suppression can hide all that a model computes.
// This makes the dense values before them further outputs.
#pragma once

#include "data/arrays.h"
#include "ir/model.h"

namespace pippin {

struct Dense {
  enum class Kind : uint8_t {
    kSigmoid,    ///< Logits, each by itself.
    kSoftmax,    ///< Logits that compete along `axis`.
    kThreshold,  ///< Scores that are ranked, or compared with a number.
    kSelection,  ///< The boxes from which a few are picked.
  };
  Kind kind;
  int64_t axis = 0;
  Tensor tensor = {};
};

struct Hidden {
  Value value;
  Dense form;
};

/// The dense values between the last layers and an output that nothing else hides.
std::vector<Hidden> hidden_behind(Value y);

/// What a model gave for one output.
struct OutputValue {
  std::string name;
  Tensor tensor;
  Tensor scores = {};  ///< Those of which it names the best, or decodes the best.
  std::vector<Dense> dense = {};
};
using OutputValues = std::vector<OutputValue>;

class Exposure {
 public:
  Exposure() = default;
  /// Adds the outputs, after all others.
  explicit Exposure(Model& model);
  /// Takes them out again.
  void withdraw(Model& model) const;

  /// The model's own outputs, each with what is behind it.
  OutputValues gather(const Arrays& results) const;

 private:
  struct Behind {
    std::string scores;
    std::vector<std::pair<std::string, Dense>> dense;
  };

  std::map<std::string, Behind> by_output_;
  size_t added_ = 0;
};

}  // namespace pippin
