// What the user asks of a model's size, and what came of it.
#pragma once

#include <optional>
#include <vector>

#include "compression/rounding/form.h"
#include "data/arrays.h"

namespace pippin {

struct Compression {
  /// For every layer or, where forms are chosen, the narrowest to choose.
  WeightForm form = {};
  /// Each with a kind of op in the source, or a pattern for the names of nodes. The last that
  /// matches holds.
  std::vector<std::pair<std::string, WeightForm>> exceptions = {};
  /// Whether each layer gets the form that serves best: for a size, or else for an SNR.
  bool chooses_forms = false;
  std::optional<int64_t> max_bytes = {};
  bool quantises_activations = false;

  /// Every form that was named.
  std::vector<WeightForm> named_forms() const;
};

/// "auto", or else the narrowest form. Empty if no weights are compressed.
std::string to_string(const Compression& how);

/// What a language model has written, to be calibrated on.
struct OwnTexts {
  std::vector<Arrays> fitted = {};
  std::vector<Arrays> kept_back = {};
};

struct CompressionReport {
  struct Layer {
    std::string name;
    std::string form;
    int64_t bytes;
    std::optional<double> loss = {};  ///< Estimated, where forms were chosen.
  };
  struct Point {
    int64_t bytes;
    double loss;
  };

  std::vector<Layer> layers = {};
  /// The estimated loss at each size of the whole output, where forms were chosen.
  std::vector<Point> curve = {};
  bool is_calibrated = false;
  /// Of the layers' multiply-adds, where activations were quantised.
  std::optional<double> int8_share = {};
};

}  // namespace pippin
