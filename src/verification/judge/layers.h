// Where inside two models their values diverge.
#pragma once

#include <map>

#include "ir/interval.h"
#include "runtime/executor.h"

namespace pippin {

struct LayerCheck {
  std::string node;  ///< The source's.
  std::string value;
  double snr = 0;
  Interval source = {};
  Interval converted = {};
};

/// The node, its SNR and both ranges.
std::string to_string(const LayerCheck& layer);

/// Remembers a sample of each named value of a source, and compares those of a converted model with
/// it. Conversion keeps a value's name, as far as the format allows, wherever it keeps the value.
class LayerRecorder {
 public:
  /// For the two models' `RunHooks::observe`. The source must run first.
  std::function<void(Value, const Tensor&)> source_hook();
  std::function<void(Value, const Tensor&)> converted_hook();

  /// In the source's order.
  std::vector<LayerCheck> checks() const;

 private:
  struct Record {
    LayerCheck check;
    Shape shape;
    Tensor sample;
    bool is_ambiguous = false;
    bool is_compared = false;
  };

  std::vector<Record> records_;
  std::map<std::string, size_t> by_key_;
};

}  // namespace pippin
