#pragma once

#include <mutex>

#include "engines/engine.h"

namespace pippin {

/// A loaded model. Its functions share their state. Threads may call it, and take turns.
class LoadedModel {
 public:
  LoadedModel(ModelFile file, EngineOptions options);

  /// An empty name is that of the function with which it was opened.
  Arrays predict(const Arrays& inputs, const std::string& function = {});

  /// A state beside the model's own, for one caller.
  struct OwnState {
    std::shared_ptr<State> state = std::make_shared<State>();
    /// Those that keep their state themselves, and so cannot be shared.
    std::map<std::string, std::unique_ptr<Engine>> engines = {};
  };
  Arrays predict(const Arrays& inputs, const std::string& function, OwnState& own);

  const ModelFile& file() const { return file_; }
  const std::string& entry() const { return options_.entry; }
  Outline outline() const { return file_.outline(); }
  /// Sets the state back to zeros.
  void reset();

 private:
  EngineOptions options_for(const std::string& function) const;
  Engine& engine_for(const std::string& function);

  ModelFile file_;
  EngineOptions options_;
  std::map<std::string, std::unique_ptr<Engine>> engines_;
  std::mutex turn_;
};

}  // namespace pippin
