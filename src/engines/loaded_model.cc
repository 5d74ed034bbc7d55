#include "engines/loaded_model.h"

namespace pippin {

LoadedModel::LoadedModel(ModelFile file, EngineOptions options)
    : file_(std::move(file)), options_(std::move(options)) {
  engine_for("");
}

Engine& LoadedModel::engine_for(const std::string& function) {
  EngineOptions own = options_;
  if (!function.empty()) own.entry = function;
  std::unique_ptr<Engine>& engine = engines_[own.entry];
  if (!engine) engine = open_engine(file_, own);
  return *engine;
}

Arrays LoadedModel::predict(const Arrays& inputs, const std::string& function) {
  const std::scoped_lock lock(turn_);
  return engine_for(function).predict(inputs);
}

void LoadedModel::reset() {
  const std::scoped_lock lock(turn_);
  *options_.state = {};
  std::erase_if(engines_,
                [](const auto& entry) { return !entry.second || entry.second->keeps_own_state(); });
}

}  // namespace pippin
