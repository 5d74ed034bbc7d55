#pragma once

#include <memory>

#include "data/arrays.h"
#include "runtime/executor.h"
#include "sources/model_file.h"

namespace pippin {

class Host;

/// What the functions of a model keep between calls.
struct State {
  std::map<std::string, Tensor> tensors;  ///< By the name of its input in the source.
  /// By the path of a model or of its part, another runtime's process, which keeps them itself.
  std::map<std::string, std::shared_ptr<Host>> hosts;
};

struct EngineOptions {
  /// Empty for Pippin's executor or, on a model that it runs, $PIPPIN_ENGINE.
  std::string name = {};
  std::string entry = {};                 ///< A signature or function.
  std::vector<std::string> outputs = {};  ///< Values to give in place of the model's outputs.
  bool strict = false;                    ///< Refuse what the format's own runtime would.
  RunHooks hooks = {};
  /// Pippin's executor keeps the weights between runs if they take no more than this.
  int64_t most_kept_bytes = INT64_MAX;
  /// Pippin's executor lets it change the tidy model, each time that it has read it.
  std::function<void(Model&)> prepare = {};
  /// Engines whose options are copies of each other share it.
  std::shared_ptr<State> state = std::make_shared<State>();
};

inline constexpr const char* kOwnEngine = "Pippin's executor";

/// Runs one model file.
class Engine {
 public:
  virtual ~Engine() = default;
  /// Inputs go by the model's names or its source's. Outputs come in the model's order. A
  /// model's state lasts from one call to the next.
  virtual Arrays predict(const Arrays& inputs) = 0;
  /// As a report names it: "checked by ...".
  virtual std::string description() const = 0;
  bool is_own() const { return description() == kOwnEngine; }
  /// Whether it takes a batch for a model that takes one example.
  virtual bool splits_batches() const { return false; }
  /// Whether it has state that is not that of its options.
  virtual bool keeps_own_state() const { return true; }
};

/// Fails unless an engine has this name.
void require_engine_name(const std::string& name);

/// If the entry names several functions, as a source's name can, each call goes to the one that
/// fits.
std::unique_ptr<Engine> open_engine(const ModelFile& file, const EngineOptions& options);

}  // namespace pippin
