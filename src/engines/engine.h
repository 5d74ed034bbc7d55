#pragma once

#include <memory>

#include "data/arrays.h"
#include "runtime/executor.h"
#include "sources/model_file.h"

namespace pippin {

struct EngineOptions {
  /// Empty for Pippin's executor or, on a model that it runs, $PIPPIN_ENGINE.
  std::string name = {};
  std::string entry = {};                 ///< A signature or function.
  std::vector<std::string> outputs = {};  ///< Values to give in place of the model's outputs.
  bool strict = false;                    ///< Refuse what the format's own runtime would.
  RunHooks hooks = {};
};

/// Runs one model file.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Inputs go by the model's names or its source's. Outputs come in the model's order. A
  /// model's state lasts from one call to the next.
  virtual Arrays predict(const Arrays& inputs) = 0;
  /// As a report names it: "checked by ...".
  virtual std::string description() const = 0;
  /// Whether it takes a batch for a model that takes one example.
  virtual bool splits_batches() const { return false; }
};

/// Fails unless an engine has this name.
void require_engine_name(const std::string& name);

std::unique_ptr<Engine> open_engine(const ModelFile& file, const EngineOptions& options);

}  // namespace pippin
