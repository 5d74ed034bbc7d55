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
  Outline outline() const { return file_.outline(); }
  /// Sets the state back to zeros.
  void reset();

 private:
  Engine& engine_for(const std::string& function);

  ModelFile file_;
  EngineOptions options_;
  std::map<std::string, std::unique_ptr<Engine>> engines_;
  std::mutex turn_;
};

}  // namespace pippin
